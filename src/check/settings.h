// What the command line tells the checker in each process.
#pragma once

#include <fnmatch.h>

#include <string>
#include <vector>

namespace softwarp::check {

// Each line is an option without its dashes: "nan", "only=PATTERN" or "skip=PATTERN".
inline constexpr const char* kSettingsVariable = "SOFTWARP_CHECKER_SETTINGS";

struct Settings {
  static Settings from_environment();
  bool watches(const std::string& kernel) const;

  bool finds_nans = false;
  std::vector<std::string> only, skip;
};

// A pattern is a shell's.
inline bool fits(const std::string& pattern, const std::string& text) {
  return !text.empty() && fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// A template is also known by its name alone.
inline bool fits_function(const std::string& pattern, const std::string& name) {
  return fits(pattern, name) || fits(pattern, name.substr(0, name.find('<')));
}

}  // namespace softwarp::check
