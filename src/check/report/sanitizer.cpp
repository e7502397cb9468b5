// Scripts look for compute-sanitizer's summary lines. CTest counts a defect for each line that has
// a capital letter right after the prefix, so only a finding's first line may have one.
#include <fmt/core.h>

#include <cctype>

#include "check/report/formats.h"
#include "support/text.h"

namespace softwarp::check {
namespace {

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// CTest files a defect under this.
std::string heading_of(const Finding& finding) {
  if (finding.kind == Kind::Leak) return fmt::format("Leaked {} bytes at exit", finding.bytes);
  if (finding.kind == Kind::Race) return "Error: Race reported";
  std::string name(name_of(finding.kind));
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

std::string leak_summary(const Report& report) {
  uint64_t bytes = 0;
  uint64_t allocations = 0;
  for (const Finding& finding : report.findings) {
    bytes += finding.bytes;
    if (finding.kind == Kind::Leak) allocations += finding.count;
  }
  return fmt::format("LEAK SUMMARY: {} bytes leaked in {} allocations", bytes, allocations);
}

}  // namespace

std::string as_sanitizer_text(const Report& report, const SanitizerStyle& style) {
  std::string text;
  const auto add = [&](const std::string& line) { text += style.prefix + " " + line + '\n'; };
  if (report.processes == 0 && style.needs_cuda) {
    add("Error: Target application terminated before first instrumented API call");
    return text;
  }
  const size_t count = report.findings.size();
  const size_t printed = style.most_printed == 0 ? count : std::min(count, style.most_printed);
  for (size_t i = 0; i < printed; ++i) {
    add(heading_of(report.findings[i]));
    for (const std::string& line : split(describe_without_source(report.findings[i]), '\n'))
      add("    " + line);
    add("");
  }
  if (report.exit_status != 0 && style.minds_exit_status)
    add("Target application returned an error");
  if (style.is_quiet && count == 0) return text;
  if (report.hidden != 0) {
    add(fmt::format("note: `softwarp check` has {} more, suppressed or of other tools",
                    counted(report.hidden, "finding")));
  }
  if (report.kernels == 0) add("note: no kernel was checked");
  if (style.counts_leaks && style.tool == "memcheck") add(leak_summary(report));
  if (style.tool == "racecheck") {
    add(fmt::format("RACECHECK SUMMARY: {} displayed ({}, 0 warnings)", counted(printed, "hazard"),
                    counted(count, "error")));
  } else {
    add("ERROR SUMMARY: " + counted(count, "error"));
  }
  return text;
}

}  // namespace softwarp::check
