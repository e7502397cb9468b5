#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "check/report/formats.h"
#include "check/report/gather.h"
#include "check/report/source_lines.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::check {
namespace {

constexpr size_t kWidth = 100;
constexpr size_t kMostPrinted = 50;
constexpr size_t kMostCallers = 3;

std::string source_text(const Frame& frame) {
  const std::vector<std::string> lines = lines_up_to(frame);
  if (lines.empty()) return {};
  std::string text = lines.back();
  std::ranges::replace(text, '\t', ' ');
  return printable(shortened(trimmed(without_byte_order_mark(text)), 2 * kWidth));
}

// Goes on from `column`, and indents the later lines.
std::string wrapped(const std::string& text, size_t column) {
  std::string out;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(' ', start), text.size());
    const bool breaks = start > 0 && column + 1 + end - start > kWidth;
    if (start > 0) out += breaks ? "\n  " : " ";
    column = (breaks ? 2 : column + 1) + end - start;
    out += printable(text.substr(start, end - start));
    start = end + 1;
  }
  return out + '\n';
}

std::string name_of(const Frame& frame) {
  if (frame.line != 0) return fmt::format("{}:{}", short_path(frame.file), frame.line);
  const std::string module = std::filesystem::path(frame.module).filename();
  return fmt::format("{}+{:#x}", module, frame.address);
}

bool is_whole_kernel(const Place& place) {
  return !place.kernel.empty() && place.ptx_line == 0 && place.frames.empty();
}

std::string describe(const Place& place, bool has_source) {
  if (is_whole_kernel(place))
    return printable(
               fmt::format("  {} in {}", place.role, shortened_function(place.kernel, kWidth))) +
           '\n';
  const std::vector<Frame> frames = own_frames(place);
  std::string where = "an unknown place";
  if (!frames.empty()) {
    where = name_of(frames[0]);
  } else if (!place.kernel.empty()) {
    where = fmt::format("PTX line {}", place.ptx_line);
  }
  const std::string function =
      place.kernel.empty() && !frames.empty() ? frames[0].function : place.kernel;
  if (!function.empty()) where += ", in " + shortened_function(function, kWidth);
  std::string text = printable(fmt::format("  {} at {}", place.role, where)) + '\n';
  for (size_t i = 0; i < std::min(frames.size(), kMostCallers + 1); ++i) {
    if (i > 0) text += printable("    called from " + name_of(frames[i])) + '\n';
    const std::string source = i == 0 && has_source ? source_text(frames[i]) : "";
    if (!source.empty()) text += fmt::format("  {:>6} | {}\n", frames[i].line, source);
  }
  return text;
}

// Its first line goes on from `column`.
std::string describe(const Finding& finding, size_t column, bool has_source) {
  const std::string times = finding.count > 1 ? fmt::format(" ({} times)", finding.count) : "";
  std::string text = wrapped(finding.message + times, column);
  for (const Place& place : finding.places) text += describe(place, has_source);
  if (!finding.fix.empty()) text += "  " + wrapped("Fix: " + finding.fix, 2);
  return text;
}

bool lacks_lines(const Report& report, bool in_kernels) {
  return std::ranges::any_of(report.findings, [&](const Finding& finding) {
    return std::ranges::any_of(finding.places, [&](const Place& place) {
      return place.kernel.empty() != in_kernels && !is_whole_kernel(place) &&
             std::ranges::none_of(place.frames, [](const Frame& f) { return f.line != 0; });
    });
  });
}

std::string summary(const Report& report) {
  const size_t count = report.findings.size();
  std::string text = count == 0 ? "no findings" : fmt::format("{} finding", count);
  if (count > 1) text += 's';
  std::string kinds;
  for (const KindInfo& info : all_kinds()) {
    if (const auto found = std::ranges::count(report.findings, info.kind, &Finding::kind)) {
      kinds += fmt::format("{}{} {}", kinds.empty() ? "" : ", ", found, info.name);
    }
  }
  if (count > 1) text += fmt::format(" ({})", kinds);
  if (report.kernels == 0) text += "; no kernel was checked";
  if (report.skipped != 0)
    text += fmt::format("; {} kernel{} not watched", report.skipped, report.skipped > 1 ? "s" : "");
  if (report.operators != 0) {
    text += fmt::format("; of {} PyTorch operator{}, only the reads and writes were seen",
                        report.operators, report.operators > 1 ? "s" : "");
  }
  if (report.hidden != 0)
    text += fmt::format("; {} hidden by filters or suppressions", report.hidden);
  if (report.exit_status != 0)
    text += fmt::format("; the program's exit status was {}", report.exit_status);
  if (count > kMostPrinted) text += fmt::format("; {} are shown, and --json has all", kMostPrinted);
  return text;
}

}  // namespace

std::string short_path(const std::string& path) {
  std::error_code ignored;
  const std::string folder = std::filesystem::current_path(ignored).string() + '/';
  return folder.size() > 1 && path.starts_with(folder) ? path.substr(folder.size()) : path;
}

std::string describe_without_source(const Finding& finding) { return describe(finding, 0, false); }

std::string as_text(const Report& report, bool has_colour) {
  std::string text;
  for (size_t i = 0; i < std::min(report.findings.size(), kMostPrinted); ++i) {
    const Finding& finding = report.findings[i];
    const std::string_view kind = name_of(finding.kind);
    text += has_colour ? fmt::format("\n\033[1;31m{}:\033[0m ", kind) : fmt::format("\n{}: ", kind);
    text += describe(finding, kind.size() + 2, true);
  }
  if (!report.findings.empty()) text += '\n';
  if (lacks_lines(report, true)) {
    text += "softwarp check: compile with -lineinfo to see the source lines of kernels\n";
  }
  if (lacks_lines(report, false)) {
    text += "softwarp check: compile with -g to see the source lines of host code\n";
  }
  return text + fmt::format("softwarp check: {}\n", summary(report));
}

}  // namespace softwarp::check
