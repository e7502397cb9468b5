#include "check/report/filter.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "check/settings.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::check {
namespace {

bool fits_path(const std::string& pattern, const std::string& path) {
  return fits(pattern, path) || fits("*/" + pattern, path);
}

// A '#' within a word is part of it, as in a path or in a lambda's name.
std::string_view without_comment(std::string_view line) {
  return line.substr(0, line.starts_with('#') ? 0 : std::min(line.find(" #"), line.find("\t#")));
}

Suppression parse_suppression(std::string_view line) {
  const size_t colon = line.find(':');
  const std::string_view pattern = colon == line.npos ? "" : trimmed(line.substr(colon + 1));
  if (pattern.empty()) throw std::runtime_error("expected KIND:PATTERN, such as race:my_kernel");
  const std::string_view kind = trimmed(line.substr(0, colon));
  return {kind == "*" ? std::nullopt : std::optional(parse_kind(kind)), std::string(pattern)};
}

}  // namespace

Kind parse_kind(std::string_view name) {
  if (const auto kind = kind_named(lower_case(name))) return *kind;
  std::string names;
  for (const KindInfo& info : all_kinds()) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", info.name);
  }
  throw std::runtime_error(
      fmt::format("'{}' is no kind of finding; the kinds are {}", printable(name), names));
}

std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& path) {
  std::vector<Suppression> suppressions;
  int number = 0;
  const char line_end = contains(text, "\n") ? '\n' : '\r';
  for (const std::string& whole_line : split(without_byte_order_mark(text), line_end)) {
    ++number;
    const std::string_view line = trimmed(without_comment(whole_line));
    if (line.empty()) continue;
    try {
      suppressions.push_back(parse_suppression(line));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("{}:{}: {}", path, number, error.what()));
    }
  }
  return suppressions;
}

bool Suppression::matches(const Finding& finding) const {
  const auto fits_frame = [&](const Frame& frame) {
    return fits_function(pattern, frame.function) || fits_path(pattern, frame.file) ||
           fits_path(pattern, frame.module) ||
           fits_path(pattern, fmt::format("{}:{}", frame.file, frame.line));
  };
  return kind.value_or(finding.kind) == finding.kind &&
         std::ranges::any_of(finding.places, [&](const Place& place) {
           return !place.is_context && (fits_function(pattern, place.kernel) ||
                                        std::ranges::any_of(place.frames, fits_frame));
         });
}

void Filter::suppress(const std::string& path) {
  const auto more = parse_suppressions(read_text_file(path, kMostSuppressionsMiB), path);
  suppressions.insert(suppressions.end(), more.begin(), more.end());
}

bool Filter::admits_kernel(const std::string& name) const {
  const auto fits_name = [&](const std::string& pattern) { return fits_function(pattern, name); };
  return only_kernels.empty() || std::ranges::any_of(only_kernels, fits_name);
}

bool Filter::admits(const Finding& finding) const {
  const auto is_in_kernel = [&](const Place& place) { return admits_kernel(place.kernel); };
  const auto suppresses = [&](const Suppression& rule) { return rule.matches(finding); };
  const bool is_asked_for =
      (only_kinds.empty() || std::ranges::count(only_kinds, finding.kind) != 0) &&
      (only_kernels.empty() || std::ranges::any_of(finding.places, is_in_kernel));
  return (is_asked_for || is_gap(finding.kind)) &&
         std::ranges::count(ignored_kinds, finding.kind) == 0 &&
         std::ranges::none_of(suppressions, suppresses);
}

}  // namespace softwarp::check
