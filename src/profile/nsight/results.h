// What `ncu` has collected, in the form that it prints and that `-o` saves.
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <string>
#include <vector>

#include "profile/nsight/metrics.h"
#include "profile/report/report.h"

namespace softwarp::profile::nsight {

struct Hint {
  std::string kind;
  std::string text;
  double gain = 0;
};

// Launches that counted the same share one.
struct Result {
  std::string symbol;
  std::array<uint32_t, 3> grid{};
  std::array<uint32_t, 3> block{};
  std::string caveat;  // about a sample or a fault
  Values values;
  std::vector<Hint> hints;
};

struct Launch {
  uint32_t process = 0;
  std::string program;
  uint32_t device = 0;
  uint64_t stream = 0;
  size_t result = 0;
};

struct Results {
  std::string command;
  std::string capability;
  std::vector<std::string> sections;  // as were asked for
  std::vector<std::string> metrics;
  std::vector<Result> results;
  std::vector<Launch> launches;
};

// Of the launches on the report's timeline that `filter` admits.
Results collect(const Report& report, LaunchFilter filter);

std::string as_json(const Results& results);
// Throws std::runtime_error unless as_json() wrote the file.
Results read_results(const std::string& path);

struct Style {
  bool is_csv = false;
  bool is_raw = false;  // every metric under its name, without sections
  bool has_base_units = false;
  bool has_decimals = false;  // for whole numbers too
  bool has_names = false;     // in place of labels
  bool has_hints = true;
  bool is_summary = false;  // a kernel's least, greatest and mean values
  LaunchFilter::Base kernel_names = LaunchFilter::Base::Demangled;
};

void print(const Results& results, const Style& style, std::FILE* file);

}  // namespace softwarp::profile::nsight
