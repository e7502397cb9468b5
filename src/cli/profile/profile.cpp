#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>

#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/profile/profile_run.h"
#include "profile/report/baseline.h"
#include "profile/report/comparison.h"
#include "support/message.h"
#include "support/text_file.h"

namespace softwarp::cli {
namespace {

using profile::SavedReport;

constexpr double kDefaultThreshold = 5;
constexpr size_t kKernelsCompared = 8;

void add_reports(std::vector<SavedReport>& reports, const std::string& path) {
  for (SavedReport& report : profile::read_reports(path)) reports.push_back(std::move(report));
}

void print(std::FILE* file, const profile::Comparison& comparison, const Arguments& arguments) {
  fmt::print(file, "{}", comparison.text(arguments.has("--all") ? SIZE_MAX : kKernelsCompared));
}

// The operands are reports, and nothing runs.
int compare_saved(const Arguments& arguments, std::vector<SavedReport> reports) {
  for (const char* option : {"--json", "--trace", "--baseline"}) {
    if (arguments.has(option))
      throw std::runtime_error(fmt::format("{} needs a program to run, not a report", option));
  }
  const Outputs outputs(arguments, {"--html"});
  for (const std::string& path : arguments.operands) add_reports(reports, path);
  const profile::Comparison comparison(reports);
  print(stdout, comparison, arguments);
  const ScratchFolder folder("softwarp");
  const std::string draft = folder.path() + "/report";
  outputs.write("--html", draft, [&] { profile::write_page({}, &comparison, draft); });
  return 0;
}

// The arguments of each run: one for each GPU.
std::vector<Arguments> runs_of(const Arguments& arguments) {
  std::vector<Arguments> runs;
  for (const std::string& gpu : arguments.all("--gpu")) {
    const auto names_it = [&](const Arguments& run) { return run.text("--gpu") == gpu; };
    if (std::ranges::any_of(runs, names_it)) continue;
    runs.emplace_back(arguments).options["--gpu"] = {gpu};
    chosen_gpu(runs.back());
  }
  if (runs.size() > 1 && arguments.has("--trace"))
    throw std::runtime_error("--trace shows one run, so it takes one --gpu");
  return runs.empty() ? std::vector{arguments} : runs;
}

profile::Settings settings_of(const Arguments& run, const std::vector<SavedReport>& baselines) {
  profile::Settings settings{profile::sample_mode_named(run.text("--sample").value_or("auto"))};
  if (baselines.empty()) return settings;
  // A sample could miss what has got worse. Caches are modelled as they were for the baseline.
  // With no --gpu, the program chooses its own.
  return {
      (run.has("--gpu") ? profile::baseline_for(chosen_gpu(run), baselines) : baselines[0]).sample,
      true};
}

int run_profile(const Arguments& arguments) {
  std::vector<SavedReport> compared;
  for (const std::string& path : arguments.all("--compare")) add_reports(compared, path);
  if (has_ending(arguments.operands[0], {".json"})) return compare_saved(arguments, compared);

  const double threshold = arguments.real("--threshold", 0, 1e6).value_or(kDefaultThreshold);
  std::vector<SavedReport> baselines;
  if (const auto path = arguments.text("--baseline")) {
    baselines = profile::read_reports(*path);
  } else if (arguments.has("--threshold")) {
    throw std::runtime_error("--threshold needs --baseline OLD.json");
  }
  const std::vector<Arguments> runs = runs_of(arguments);
  for (const Arguments& run : runs) settings_of(run, baselines);
  const Outputs outputs(arguments, {"--json", "--trace", "--html"});
  if (arguments.has("--schedule-seed"))
    say("--schedule-seed splits warps at random, so the counts are not a GPU's");

  profile::Reports reports;
  std::optional<ProfileRun> last;
  std::optional<host::ProcessEnd> failure;
  for (const Arguments& run : runs) {
    last.emplace(run, settings_of(run, baselines));
    const profile::Report& report = *reports.emplace_back(std::move(last->report));
    const host::ProcessEnd& end = last->run.end();
    if (end.exit_status == 0 || report.launches != 0) {
      fmt::print(stderr, "{}{}", reports.size() > 1 ? "\n" : "",
                 profile::summary_text(report, arguments.has("--all")));
    }
    if (end.exit_status != 0 && !failure) failure = end;
    if (end.exit_status == 128 + SIGINT || end.exit_status == 128 + SIGTERM) break;
  }

  const std::string draft = last->draft();
  std::optional<profile::Comparison> comparison;
  if (compared.size() + reports.size() > 1) {
    profile::write_json(reports, draft);
    add_reports(compared, draft);
    for (SavedReport& report : compared) {
      if (report.path == draft) report.path.clear();
    }
    fmt::print(stderr, "\n");
    print(stderr, comparison.emplace(compared), arguments);
  }
  outputs.write("--json", draft, [&] { profile::write_json(reports, draft); });
  outputs.write("--trace", draft, [&] { profile::write_trace(*reports[0], draft); });
  outputs.write("--html", draft,
                [&] { profile::write_page(reports, comparison ? &*comparison : nullptr, draft); });
  for (const auto& report : reports) require_complete(*report);
  if (failure) throw Stopped{*failure};
  if (baselines.empty()) return 0;

  bool passed = true;
  for (const auto& report : reports) {
    const profile::Verdict verdict =
        profile::judge(*report, profile::baseline_for(report->gpu, baselines), threshold);
    if (reports.size() > 1) fmt::print(stderr, "\nOn the {}:", report->gpu.product);
    fmt::print(stderr, "{}", verdict.text);
    passed = passed && verdict.passed;
  }
  return passed ? 0 : kFoundProblem;
}

}  // namespace

Command profile_command() {
  return {
      .name = "profile",
      .summary = "Show why each kernel is slow, line by line",
      .operands = Operands::program,
      .operand_name = kProgramOperands,
      .options = launch_options({
          {"--json", "FILE", "Write every launch's metrics", "SOFTWARP_PROFILE_JSON"},
          {"--html", "FILE", "Write a page that needs no network", "SOFTWARP_PROFILE_HTML"},
          {"--trace", "FILE", "Write a timeline for Perfetto", "SOFTWARP_PROFILE_TRACE"},
          {"--all", "", "Show every kernel and all advice", "SOFTWARP_PROFILE_ALL"},
          {"--sample", "WHEN", "Count only some blocks of a launch; auto does for large ones",
           "SOFTWARP_PROFILE_SAMPLE", profile::sample_mode_names()},
          {"--compare", "OLD.json", "Show this report beside the run, as a second --gpu is shown"},
          {"--baseline", "OLD.json", "Fail if a kernel has got worse since this report",
           "SOFTWARP_PROFILE_BASELINE"},
          {"--threshold", "PERCENT", "The growth that --baseline allows (5)",
           "SOFTWARP_PROFILE_THRESHOLD"},
      }),
      .examples = {"softwarp profile ./a.out",
                   "softwarp profile --gpu t4 --html report.html kernel.cu",
                   "softwarp profile --gpu a100 --gpu h100 kernel.cu",
                   "softwarp profile --html both.html old.json new.json",
                   "softwarp profile --baseline old.json --threshold 2 -- ./benchmark 1024"},
      .run = run_profile};
}

}  // namespace softwarp::cli
