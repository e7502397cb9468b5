// The reports: for people, for scripts, and for code review tools.
#pragma once

#include <string>
#include "check/report/report.h"

namespace softwarp::check {

std::string as_text(const Report& report, bool has_colour);
std::string as_json(const Report& report);
std::string as_sarif(const Report& report);

// Relative to the working directory, if the file is under it.
std::string short_path(const std::string& path);

}  // namespace softwarp::check
