#include "check/settings.h"

#include <algorithm>
#include <cstdlib>

#include "support/text.h"

namespace softwarp::check {

Settings Settings::from_environment() {
  Settings settings;
  const char* lines = std::getenv(kSettingsVariable);
  for (const std::string& line : split(lines != nullptr ? lines : "", '\n')) {
    const std::string pattern = line.substr(line.find('=') + 1);
    if (line == "nan") settings.finds_nans = true;
    if (line.starts_with("only=")) settings.only.push_back(pattern);
    if (line.starts_with("skip=")) settings.skip.push_back(pattern);
  }
  return settings;
}

bool Settings::watches(const std::string& kernel) const {
  const auto names_it = [&](const std::string& pattern) { return fits_function(pattern, kernel); };
  return (only.empty() || std::any_of(only.begin(), only.end(), names_it)) &&
         std::none_of(skip.begin(), skip.end(), names_it);
}

}  // namespace softwarp::check
