// A file that is written piece by piece. Failures throw std::system_error.
#pragma once

#include <fmt/compile.h>

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

namespace softwarp::profile {

class OutputFile {
 public:
  explicit OutputFile(std::string path);

  OutputFile& operator<<(std::string_view text);
  // For text that is written for every event. `format` is an FMT_COMPILE.
  void print(const auto& format, const auto&... values) {
    fmt::format_to(fmt::appender(buffer_), format, values...);
  }
  void finish();

  [[nodiscard]] size_t size() const { return written_ + buffer_.size(); }

 private:
  void write_buffer();
  void check(bool succeeded) const;

  std::string path_;
  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  fmt::memory_buffer buffer_;
  size_t written_ = 0;
};

}  // namespace softwarp::profile
