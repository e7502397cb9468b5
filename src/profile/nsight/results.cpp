#include "profile/nsight/results.h"

#include <fmt/core.h>

#include <stdexcept>
#include <unordered_map>

#include "profile/advice/advice.h"
#include "profile/report/json.h"
#include "support/file.h"
#include "support/text.h"

namespace softwarp::profile::nsight {

// These are the keys of a saved file.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Value, number, is_estimate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Hint, kind, text, gain)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Result, symbol, grid, block, caveat, values, hints)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, process, program, device, stream, result)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Results, command, capability, sections, metrics, results,
                                   launches)

namespace {

std::string caveat_of(const Measurement& measurement) {
  if (measurement.failed) return "A fault cut this launch short.";
  if (!measurement.is_sampled()) return "";
  const Sampling& sampling = measurement.sampling;
  return fmt::format(
      "Counts are scaled up from a sample of {} of {} blocks, within about {:.1f}%.{} "
      "SOFTWARP_PROFILE_SAMPLE=never counts all.",
      sampling.blocks, measurement.shape.blocks(), std::max(sampling.error / 1e4, 0.1),
      sampling.depends_on_data
          ? " The kernel branches on its data, so a rare block may have been missed."
          : "");
}

Result result_of(const Report& report, const Outcome& outcome) {
  const KernelInfo& kernel = outcome.kernel->info;
  const Analysis analysis = report.analyse(outcome);
  const Measurement& measurement = analysis.measurement;
  Result result{kernel.name, measurement.shape.grid, measurement.shape.block,
                caveat_of(measurement), values_of(measurement, report.machine, analysis.estimate)};
  for (const Advice& advice : advise(kernel, measurement, report.machine, outcome.repeats)) {
    const std::string file = advice.place ? kernel.places[*advice.place].file : "";
    result.hints.push_back(
        {advice.kind,
         fmt::format("{}{}. {}", file.empty() ? "" : file.substr(file.rfind('/') + 1) + ": ",
                     advice.message, advice.remedy),
         advice.gain});
  }
  return result;
}

}  // namespace

Results collect(const Report& report, LaunchFilter filter) {
  Results all{report.command, arch::capability_name(report.gpu.capability())};
  std::unordered_map<const Outcome*, size_t> numbers;
  for (const TimedEvent& timed : report.events) {
    if (timed.outcome == nullptr || !filter.admits(timed.outcome->kernel->info.name)) continue;
    const auto [number, is_new] = numbers.try_emplace(timed.outcome, all.results.size());
    if (is_new) all.results.push_back(result_of(report, *timed.outcome));
    all.launches.push_back({timed.process, report.programs.at(timed.process), timed.event.device,
                            timed.event.track, number->second});
  }
  return all;
}

std::string as_json(const Results& results) {
  const std::string text =
      nlohmann::json(results).dump(-1, ' ', false, Json::error_handler_t::replace);
  return R"({"format":"Softwarp's ncu",)" + text.substr(1) + "\n";
}

Results read_results(const std::string& path) {
  try {
    auto results = nlohmann::json::parse(read_file(path)).get<Results>();
    const auto is_whole = [&](const Launch& launch) {
      return launch.result < results.results.size() &&
             results.results[launch.result].values.contains("launch__sm_count");
    };
    if (std::ranges::all_of(results.launches, is_whole)) return results;
  } catch (const Json::exception&) {  // the same is said of any other file
  }
  throw std::runtime_error(
      fmt::format("Softwarp's ncu did not write {}, and cannot read Nsight Compute's own reports",
                  printable(path)));
}

}  // namespace softwarp::profile::nsight
