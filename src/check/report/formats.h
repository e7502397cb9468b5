// The reports: for people, for scripts, and for code review tools.
#pragma once

#include <string>
#include <vector>

#include "check/finding.h"

namespace softwarp::check {

struct Report {
  std::vector<Finding> findings;
  size_t hidden = 0;     // by filters and suppressions
  size_t processes = 0;  // that used the virtual GPU
  int exit_status = 0;   // the program's
};

std::string as_text(const Report& report, bool has_colour);
std::string as_json(const Report& report);
std::string as_sarif(const Report& report);

// Relative to the working directory, if the file is under it.
std::string short_path(const std::string& path);

}  // namespace softwarp::check
