#include "check/settings.h"

#include <fmt/core.h>
#include <regex.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "support/environment.h"
#include "support/paths.h"
#include "support/text.h"

namespace softwarp::check {
namespace {

constexpr std::pair<std::string_view, std::vector<std::string> Settings::*> kLists[] = {
    {"only=", &Settings::only},
    {"skip=", &Settings::skip},
    {"only-symbol=", &Settings::only_symbols},
    {"skip-symbol=", &Settings::skip_symbols}};
constexpr std::pair<std::string_view, uint64_t Settings::*> kNumbers[] = {
    {"first-launch=", &Settings::first_launch}, {"launches=", &Settings::launches}};

// Nothing if it is no expression.
std::optional<bool> is_found(const std::string& expression, const std::string& text) {
  regex_t compiled;
  if (regcomp(&compiled, expression.c_str(), REG_EXTENDED | REG_NOSUB) != 0) return std::nullopt;
  const bool found = regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  regfree(&compiled);
  return found;
}

template <class Test>
bool is_chosen(const std::vector<std::string>& only, const std::vector<std::string>& skip,
               Test names_it) {
  return (only.empty() || std::ranges::any_of(only, names_it)) &&
         std::ranges::none_of(skip, names_it);
}

}  // namespace

bool is_expression(const std::string& text) { return is_found(text, "").has_value(); }

Settings Settings::from_environment() {
  Settings settings;
  for (const std::string& line : split(variable(kSettingsVariable), '\n')) {
    const std::string value = line.substr(line.find('=') + 1);
    if (line == "nan") settings.finds_nans = true;
    for (const auto& [key, list] : kLists) {
      if (line.starts_with(key)) (settings.*list).push_back(value);
    }
    for (const auto& [key, number] : kNumbers) {
      if (line.starts_with(key)) settings.*number = std::strtoull(value.c_str(), nullptr, 10);
    }
  }
  return settings;
}

std::vector<std::string> Settings::environment() const {
  std::string lines = finds_nans ? "nan\n" : "";
  for (const auto& [key, list] : kLists) {
    for (const std::string& value : this->*list) lines += fmt::format("{}{}\n", key, value);
  }
  for (const auto& [key, number] : kNumbers) lines += fmt::format("{}{}\n", key, this->*number);
  return {fmt::format("{}={}", kSettingsVariable, lines),
          "NVTX_INJECTION64_PATH=" + install_root() + "/lib/softwarp/libsoftwarp_pools.so"};
}

bool Settings::watches(const std::string& kernel, const std::string& symbol) const {
  const auto names_kernel = [&](const std::string& one) { return fits_function(one, kernel); };
  const auto names_symbol = [&](const std::string& one) { return is_found(one, symbol) == true; };
  return is_chosen(only, skip, names_kernel) && is_chosen(only_symbols, skip_symbols, names_symbol);
}

}  // namespace softwarp::check
