#include <cstdio>
#include <stdexcept>

#include "check/report/filter.h"
#include "check/report/formats.h"
#include "check/report/gather.h"
#include "check/settings.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

std::vector<check::Kind> kinds_in(const Arguments& arguments, const std::string& option) {
  std::vector<check::Kind> kinds;
  for (const std::string& list : arguments.all(option)) {
    for (const std::string& name : split(list, ','))
      kinds.push_back(check::parse_kind(trimmed(name)));
  }
  return kinds;
}

check::Filter filter_of(const Arguments& arguments) {
  check::Filter filter{kinds_in(arguments, "--kind"), kinds_in(arguments, "--ignore"),
                       arguments.all("--kernel")};
  for (const std::string& path : arguments.all("--suppressions")) filter.suppress(path);
  return filter;
}

int run_check(const Arguments& arguments) {
  const check::Filter filter = filter_of(arguments);
  const auto status = arguments.integer("--exit-status", 0, 255).value_or(kFoundProblem);
  const Outputs outputs(arguments, {"--json", "--sarif"});

  const check::Settings settings{arguments.has("--nan"), arguments.all("--only"),
                                 arguments.all("--skip")};
  const ObservedRun run(arguments, check::kJournalVariable, settings.environment(),
                        check::kPreload);
  const check::Gathered gathered = check::gather(run.folder());
  const check::Report report = check::make_report(gathered, filter, run.end().exit_status);
  std::fputs(as_text(report, takes_colour(stderr)).c_str(), stderr);
  outputs.write("--json", [&] { return as_json(report); });
  outputs.write("--sarif", [&] { return as_sarif(report); });
  if (gathered.is_incomplete) {
    throw std::runtime_error("the report is incomplete: make room in TMPDIR, and check again");
  }
  if (report.findings.empty() || status == 0 || run.end().signal != 0) throw Stopped{run.end()};
  // A program that failed before its first kernel has said more by its own status.
  const bool has_failed_early =
      report.findings[0].kind == check::Kind::NothingChecked && report.exit_status != 0;
  return has_failed_early ? report.exit_status : static_cast<int>(status);
}

}  // namespace

Command check_command() {
  return {
      .name = "check",
      .summary = "Run a program, and find races, bad accesses and other mistakes",
      .operands = Operands::program,
      .operand_name = kProgramOperands,
      .options = launch_options({
          {"--json", "FILE", "Write the findings as JSON", "SOFTWARP_CHECK_JSON"},
          {"--sarif", "FILE", "Write them as SARIF, for code review tools", "SOFTWARP_CHECK_SARIF"},
          {"--kind", "KINDS", "Report only these, such as race,leak", "SOFTWARP_CHECK_KIND"},
          {"--ignore", "KINDS", "Report all but these", "SOFTWARP_CHECK_IGNORE"},
          {"--kernel", "PATTERN", "Report only on these kernels", "SOFTWARP_CHECK_KERNEL"},
          {"--only", "PATTERN", "Watch only these kernels; the others run at full speed",
           "SOFTWARP_CHECK_ONLY"},
          {"--skip", "PATTERN", "Watch all but these", "SOFTWARP_CHECK_SKIP"},
          {"--nan", "", "Find where NaNs and infinities are made", "SOFTWARP_CHECK_NAN"},
          {"--suppressions", "FILE", "Hide what its KIND:PATTERN lines match",
           "SOFTWARP_CHECK_SUPPRESSIONS"},
          {"--exit-status", "N", "With findings, exit with N (1); 0 keeps the program's",
           "SOFTWARP_CHECK_EXIT_STATUS"},
      }),
      .examples = {"softwarp check kernel.cu",
                   "softwarp check --kind race --kernel 'scan*' ./a.out",
                   "softwarp check --sarif check.sarif --suppressions check.supp -- ctest"},
      .run = run_check};
}

}  // namespace softwarp::cli
