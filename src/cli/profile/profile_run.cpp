#include "cli/profile/profile_run.h"

#include <fmt/core.h>

#include <filesystem>
#include <stdexcept>

#include "support/environment.h"
#include "support/process.h"

namespace softwarp::cli {
namespace {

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
  // A stand-in for one of NVIDIA's tools has no --gpu, but the `softwarp run` around it may.
  if (ids.empty() && !arguments.has("--gpu") && !variable("SOFTWARP_GPU").empty())
    ids = {variable("SOFTWARP_GPU")};
  return ids.empty() ? chosen_gpu(arguments) : arch::find_gpu(ids[0]);
}

}  // namespace

ProfileRun::ProfileRun(const Arguments& arguments, const profile::Settings& settings)
    : run(arguments, profile::kSpoolVariable, settings.environment()),
      report(std::make_unique<profile::Report>(gpu_of_run(arguments, run.folder()),
                                               quote_command(arguments.operands))) {
  report->sample = settings.sample;
  report->read_folder(run.folder());
}

profile::Settings settings_from_variables() {
  const std::string sample = variable("SOFTWARP_PROFILE_SAMPLE");
  return {profile::sample_mode_named(sample.empty() ? "auto" : sample)};
}

void require_complete(const profile::Report& report) {
  if (report.is_incomplete)
    throw std::runtime_error("the report is incomplete: make room in TMPDIR, and profile again");
}

}  // namespace softwarp::cli
