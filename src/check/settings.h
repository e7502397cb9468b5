// What the command line tells the checker in each process.
#pragma once

#include <fnmatch.h>

#include <cstdint>
#include <string>
#include <vector>

namespace softwarp::check {

// Each line is "nan" or NAME=VALUE, such as "only=PATTERN".
inline constexpr const char* kSettingsVariable = "SOFTWARP_CHECKER_SETTINGS";
// The library that a checked program must preload.
inline constexpr const char* kPreload = "libsoftwarp_io.so";

struct Settings {
  static Settings from_environment();
  // "NAME=value" for each variable that a checked program needs, but for the journals' folder.
  std::vector<std::string> environment() const;

  bool watches(const std::string& kernel, const std::string& symbol) const;
  // The launches of the kernels that it watches are counted from 0.
  bool watches_launch(uint64_t number) const {
    return number >= first_launch && (launches == 0 || number - first_launch < launches);
  }
  bool watches_all() const {
    return only.empty() && skip.empty() && only_symbols.empty() && skip_symbols.empty() &&
           first_launch == 0 && launches == 0;
  }

  bool finds_nans = false;
  std::vector<std::string> only, skip;                  // patterns
  std::vector<std::string> only_symbols, skip_symbols;  // POSIX's extended expressions
  uint64_t first_launch = 0;
  uint64_t launches = 0;  // 0: all
};

bool is_expression(const std::string& text);

// A pattern is a shell's.
inline bool fits(const std::string& pattern, const std::string& text) {
  return !text.empty() && fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

// A template is also known by its name alone.
inline bool fits_function(const std::string& pattern, const std::string& name) {
  return fits(pattern, name) || fits(pattern, name.substr(0, name.find('<')));
}

}  // namespace softwarp::check
