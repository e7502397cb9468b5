#include <fmt/core.h>

#include <filesystem>

#include <stdexcept>

#include "cli/command.h"
#include "cli/launch.h"
#include "cli/outputs.h"
#include "profile/report/baseline.h"
#include "profile/report/report.h"
#include "support/message.h"
#include "support/paths.h"
#include "support/process.h"

namespace softwarp::cli {
namespace {

constexpr double kDefaultThreshold = 5;

struct Form {
  const char* option;
  void (*write)(const profile::Report&, const std::string&);
};

constexpr Form kForms[] = {{"--json", profile::write_json},
                           {"--trace", profile::write_trace},
                           {"--html", profile::write_page}};

// With no --gpu, a process takes the GPU that its code needs, and leaves the mark ID.gpu.
arch::Gpu gpu_of_run(const Arguments& arguments, const std::string& spool) {
  std::vector<std::string> ids;
  for (const auto& entry : std::filesystem::directory_iterator(spool)) {
    if (entry.path().extension() == ".gpu") ids.push_back(entry.path().stem());
  }
  if (ids.size() > 1) {
    throw std::runtime_error(fmt::format(
        "the processes ran as both {} and {}; name one GPU with --gpu", ids[0], ids[1]));
  }
  return ids.empty() ? chosen_gpu(arguments) : arch::find_gpu(ids[0]);
}

int run_profile(const Arguments& arguments) {
  const double threshold = arguments.real("--threshold", 0, 1e6).value_or(kDefaultThreshold);
  std::optional<profile::Baseline> baseline;
  if (const auto path = arguments.text("--baseline")) {
    baseline.emplace(*path, chosen_gpu(arguments));
  } else if (arguments.has("--threshold")) {
    throw std::runtime_error("--threshold needs --baseline OLD.json");
  }
  const Outputs outputs(arguments, {"--json", "--trace", "--html"});

  if (arguments.has("--schedule-seed"))
    say("--schedule-seed splits warps at random, so the counts are not a GPU's");
  const ObservedRun run(
      arguments, profile::kSpoolVariable,
      {"NVTX_INJECTION64_PATH=" + install_root() + "/lib/softwarp/libsoftwarp_nvtx.so"});
  profile::Report report(gpu_of_run(arguments, run.folder()), quote_command(arguments.operands));
  report.read_folder(run.folder());
  const bool succeeded = run.end().exit_status == 0;
  if (succeeded || report.launches != 0) fmt::print(stderr, "{}", profile::summary_text(report));
  const std::string draft = run.folder() + "/report";
  for (const Form& form : kForms)
    outputs.write(form.option, draft, [&] { form.write(report, draft); });
  if (report.is_incomplete) {
    throw std::runtime_error("the report is incomplete: make room in TMPDIR, and profile again");
  }
  if (!succeeded) throw Stopped{run.end()};
  if (!baseline) return 0;
  if (report.gpu.id != chosen_gpu(arguments).id)
    baseline.emplace(*arguments.text("--baseline"), report.gpu);
  const profile::Comparison comparison = baseline->compare(report, threshold);
  fmt::print(stderr, "{}", comparison.text);
  return comparison.passed ? 0 : kFoundProblem;
}

}  // namespace

Command profile_command() {
  return {.name = "profile",
          .summary = "Show why each kernel is slow, line by line",
          .operands = Operands::program,
          .operand_name = kProgramOperands,
          .options = launch_options({
              {"--json", "FILE", "Write every launch's metrics", "SOFTWARP_PROFILE_JSON"},
              {"--html", "FILE", "Write a page that needs no network", "SOFTWARP_PROFILE_HTML"},
              {"--trace", "FILE", "Write a timeline for Perfetto", "SOFTWARP_PROFILE_TRACE"},
              {"--baseline", "OLD.json", "Fail if a kernel has got worse since this report",
               "SOFTWARP_PROFILE_BASELINE"},
              {"--threshold", "PERCENT", "The growth that --baseline allows (5)",
               "SOFTWARP_PROFILE_THRESHOLD"},
          }),
          .examples = {"softwarp profile ./a.out",
                       "softwarp profile --gpu t4 --html report.html kernel.cu",
                       "softwarp profile --baseline old.json --threshold 2 -- ./benchmark 1024"},
          .run = run_profile};
}

}  // namespace softwarp::cli
