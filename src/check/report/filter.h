// Which findings the user wants to hear of.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "check/finding.h"

namespace softwarp::check {

// A line of a suppression file: KIND:PATTERN, where KIND may be `*`.
struct Suppression {
  std::optional<Kind> kind;
  std::string pattern;

  // The pattern is a shell's, and must match a kernel, a host function, a file or FILE:LINE.
  bool matches(const Finding& finding) const;
};

// Throws std::runtime_error, which names `path` and the line.
std::vector<Suppression> parse_suppressions(std::string_view text, const std::string& path);

// Throws std::runtime_error, which lists the kinds.
Kind parse_kind(std::string_view name);

inline constexpr size_t kMostSuppressionsMiB = 16;

struct Filter {
  std::vector<Kind> only_kinds;  // all, if empty
  std::vector<Kind> ignored_kinds;
  std::vector<std::string> only_kernels;  // patterns; all findings, if empty
  std::vector<Suppression> suppressions;

  // Adds the lines of a suppression file.
  void suppress(const std::string& path);
  // To ask for some kinds or kernels hides no gap in the check: that must be named to be hidden.
  bool admits(const Finding& finding) const;
  bool admits_kernel(const std::string& name) const;
};

}  // namespace softwarp::check
