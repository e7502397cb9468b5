// The reports: for people, for scripts, and for code review tools.
#pragma once

#include <string>
#include "check/report/report.h"

namespace softwarp::check {

std::string as_text(const Report& report, bool has_colour);
std::string as_json(const Report& report);
std::string as_sarif(const Report& report);

struct SanitizerStyle {
  std::string tool;
  std::string prefix;
  size_t most_printed = 0;  // 0: all
  bool counts_leaks = false;
  bool is_quiet = false;
  bool minds_exit_status = true;
  bool needs_cuda = true;
};

// As compute-sanitizer's readers expect it.
std::string as_sanitizer_text(const Report& report, const SanitizerStyle& style);
std::string describe_without_source(const Finding& finding);

// Relative to the working directory, if the file is under it.
std::string short_path(const std::string& path);

}  // namespace softwarp::check
