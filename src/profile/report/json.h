// What the JSON report, the trace and the page share.
#pragma once

#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "profile/report/report.h"

namespace softwarp::profile {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& json);

Json describe_gpu(const Report& report);
Json describe_total(const KernelTotal& total);
Json describe_launch(const Report& report, const Outcome& outcome);

// "Stream 7", "Thread 4242"
std::string track_name(const Event& event);
std::string_view name_of(EventKind kind);

// A file that is written piece by piece. Failures throw std::system_error.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  OutputFile& operator<<(std::string_view text);
  void finish();

 private:
  void check(bool succeeded) const;

  std::string path_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
};

}  // namespace softwarp::profile
