#include <fmt/core.h>

#include <algorithm>

#include "cli/advice/json.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

void print(const Finding& finding) {
  constexpr Colour kColours[] = {Colour::green, Colour::yellow, Colour::red};
  const std::string severity = fmt::format("{:<9}", severity_name(finding.severity));
  fmt::print("{}{:<10}{}\n", coloured(severity, kColours[static_cast<int>(finding.severity)]),
             finding.topic, printable(finding.message));
  if (!finding.fix.empty()) fmt::print("{:<19}Fix: {}\n", "", printable(finding.fix));
}

int doctor(const Arguments& arguments) {
  const std::vector<Finding> findings = diagnose(survey_machine());
  if (arguments.has("--json"))
    fmt::print("{}\n", to_json(findings));
  else
    std::ranges::for_each(findings, print);
  return std::ranges::count(findings, Severity::problem, &Finding::severity) ? kFoundProblem : 0;
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Report this machine's driver, toolkits, compiler and GPUs, with fixes",
          .options = {{"--json", "", "Print JSON"}},
          .examples = {"softwarp doctor", "softwarp doctor --json"},
          .run = doctor};
}

}  // namespace softwarp::cli
