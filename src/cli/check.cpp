#include <cstdio>
#include <stdexcept>

#include "check/report/filter.h"
#include "check/report/formats.h"
#include "check/report/gather.h"
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/terminal.h"
#include "support/file.h"
#include "support/scratch_folder.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

std::vector<check::Kind> kinds_in(const Arguments& arguments, const std::string& option) {
  std::vector<check::Kind> kinds;
  for (const std::string& list : arguments.all(option)) {
    for (const std::string& name : split(list, ',')) kinds.push_back(check::parse_kind(name));
  }
  return kinds;
}

check::Filter filter_of(const Arguments& arguments) {
  check::Filter filter{kinds_in(arguments, "--kind"), kinds_in(arguments, "--ignore"),
                       arguments.all("--kernel")};
  for (const std::string& path : arguments.all("--suppressions")) {
    const auto more = check::parse_suppressions(read_file(path), path);
    filter.suppressions.insert(filter.suppressions.end(), more.begin(), more.end());
  }
  return filter;
}

void write_reports(const Arguments& arguments, const check::Report* report) {
  if (const auto path = arguments.text("--json")) write_file(*path, report ? as_json(*report) : "");
  if (const auto path = arguments.text("--sarif")) {
    write_file(*path, report ? as_sarif(*report) : "");
  }
}

int run_check(const Arguments& arguments) {
  const check::Filter filter = filter_of(arguments);
  const auto status = arguments.integer("--exit-status", 0, 255).value_or(kFoundProblem);
  // A path that cannot be written fails before the run, and no old report passes for a new one.
  write_reports(arguments, nullptr);

  ProgramEnd end;
  check::Gathered gathered;
  {
    const ScratchFolder journals("softwarp-check");
    end = wait_for_program(
        arguments, {{"-g"}, {std::string(check::kJournalVariable) + "=" + journals.path()}});
    gathered = check::gather(journals.path());
  }
  const size_t hidden = std::erase_if(
      gathered.findings, [&](const check::Finding& finding) { return !filter.admits(finding); });
  const check::Report report{std::move(gathered.findings), hidden, gathered.processes,
                             end.exit_status};
  std::fputs(as_text(report, takes_colour(stderr)).c_str(), stderr);
  write_reports(arguments, &report);
  if (gathered.is_incomplete) {
    throw std::runtime_error("the report is incomplete: make room in TMPDIR, and check again");
  }
  const bool fails = !report.findings.empty() && status != 0 && end.signal == 0;
  return fails ? static_cast<int>(status) : end_like(end);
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
