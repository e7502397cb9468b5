#include "profile/settings.h"

#include <fmt/core.h>
#include <regex.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "support/environment.h"
#include "support/paths.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::profile {
namespace {

constexpr const char* kVariable = "SOFTWARP_PROFILE_SETTINGS";
constexpr std::string_view kRegex = "regex:";

}  // namespace

const std::vector<std::string>& sample_mode_names() {
  static const std::vector<std::string> names = {"auto", "always", "never"};
  return names;
}

SampleMode sample_mode_named(std::string_view name) {
  const std::vector<std::string>& names = sample_mode_names();
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw std::runtime_error(
        fmt::format("sampling is one of {}, not '{}'", join(names, ", "), printable(name)));
  }
  return static_cast<SampleMode>(found - names.begin());
}

std::string name_in(LaunchFilter::Base base, const std::string& symbol) {
  if (base == LaunchFilter::Base::Mangled) return symbol;
  if (base == LaunchFilter::Base::Demangled) return demangled(symbol);
  std::string name = function_name(symbol);
  name.erase(std::min(name.find('<'), name.size()));
  return name.substr(name.rfind(':') + 1);
}

std::optional<bool> search(const std::string& expression, const std::string& text) {
  // POSIX has no name for the digits, which people's expressions often use.
  std::string posix = expression;
  for (size_t at = 0; (at = posix.find("\\d", at)) != std::string::npos;)
    posix.replace(at, 2, "[0-9]");
  regex_t compiled;
  if (regcomp(&compiled, posix.c_str(), REG_EXTENDED | REG_NOSUB) != 0) return std::nullopt;
  const bool found = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

void LaunchFilter::check() const {
  if (name.starts_with(kRegex) && !search(name.substr(kRegex.size()), ""))
    throw std::runtime_error(fmt::format("'{}' is no regular expression", printable(name)));
}

bool LaunchFilter::admits(const std::string& symbol) {
  const auto spend = [](uint64_t& left) { return left > 0 && left-- > 0; };
  if (spend(skip_before_match)) return false;
  if (!name.empty()) {
    const auto [match, is_new] = matches.try_emplace(symbol);
    if (is_new) {
      const std::string own = name_in(base, symbol);
      match->second =
          name.starts_with(kRegex) ? search(name.substr(kRegex.size()), own) == true : own == name;
    }
    if (!match->second) return false;
  }
  return !spend(skip) && spend(count);
}

Settings Settings::from_environment() {
  Settings settings;
  LaunchFilter& filter = settings.filter;
  std::istringstream words(variable(kVariable));
  int sample = 0;
  int base = 0;
  if (words >> sample >> settings.counts_all >> settings.times_queueing >> base >>
      filter.skip_before_match >> filter.skip >> filter.count) {
    std::getline(words.ignore(), filter.name, '\0');
  }
  settings.sample = static_cast<SampleMode>(sample);
  filter.base = static_cast<LaunchFilter::Base>(base);
  return settings;
}

std::vector<std::string> Settings::environment() const {
  return {fmt::format("{}={} {:d} {:d} {} {} {} {} {}", kVariable, static_cast<int>(sample),
                      counts_all, times_queueing, static_cast<int>(filter.base),
                      filter.skip_before_match, filter.skip, filter.count, filter.name),
          "NVTX_INJECTION64_PATH=" + install_root() + "/lib/softwarp/libsoftwarp_nvtx.so"};
}

}  // namespace softwarp::profile
