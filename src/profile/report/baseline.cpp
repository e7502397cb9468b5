#include "profile/report/baseline.h"

#include <fmt/core.h>

#include <cmath>

#include "profile/model/metrics.h"
#include "profile/report/json.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::profile {

Baseline::Baseline(const std::string& path, const arch::Gpu& gpu) : path_(path) {
  constexpr size_t kMostMiB = 4096;
  std::string product;
  try {
    const auto skip_launches = [](int depth, Json::parse_event_t event, const Json& parsed) {
      return depth != 1 || event != Json::parse_event_t::key || parsed != "launches";
    };
    const Json old = Json::parse(read_text_file(path, kMostMiB), skip_launches);
    product = old.at("gpu").at("product");
    refused_launches_ = old.value("refused_launches", uint64_t{0});
    for (const Json& kernel : old.at("kernels")) {
      Sums& sums = kernels_[kernel.at("kernel")];
      for (const auto& [name, value] : kernel.at("metrics").items())
        sums[name] += value.get<double>();
    }
    for (const Json& calls : old.value("library_calls", Json::array()))
      kernels_[calls.at("function")][std::string(kDuration)] +=
          calls.at("estimated_ns").get<double>();
  } catch (const Json::exception& error) {
    throw std::runtime_error(fmt::format(
        "the baseline {} is not a report of `softwarp profile --json`: {}", path, error.what()));
  }
  if (product != gpu.product) {
    throw std::runtime_error(fmt::format(
        "the baseline {} is for the {}, not the {}: give the same --gpu, or record it again", path,
        printable(product), gpu.product));
  }
}

Comparison Baseline::compare(const Report& report, double threshold_percent) const {
  Comparison result{
      fmt::format("\nAgainst {}, with a threshold of {}%:\n", path_, threshold_percent)};
  const size_t heading_size = result.text.size();
  const auto judge = [&](std::string_view kernel, std::string_view metric, double old, double now) {
    if (now == old) return;
    const bool is_worse = now > old * (1 + threshold_percent / 100);
    result.passed = result.passed && !is_worse;
    result.text += fmt::format("  {:<5}  {}: {} {:.0f} -> {:.0f}{}\n", is_worse ? "WORSE" : "ok",
                               printable(kernel), metric, old, now,
                               old > 0 ? fmt::format(" ({:+.1f}%)", 100 * (now / old - 1)) : "");
  };

  const auto fail = [&](std::string_view why) {
    result.text += fmt::format("  WORSE  {}\n", printable(why));
    result.passed = false;
  };

  std::map<std::string, Sums> current;
  std::map<std::string, uint64_t> failed;
  for (const KernelTotal& total : report.kernels) {
    if (total.failed_launches != 0) failed[total.kernel->name] += total.failed_launches;
    for (const auto& [name, value] : total.gated)
      current[total.kernel->name][std::string(name)] += value;
  }
  double ns = report.ns;
  for (const LibraryTotal& total : report.library_calls) {
    current[std::string(total.name)][std::string(kDuration)] += total.ns;
    ns += total.ns;
  }
  for (const auto& [kernel, sums] : current) {
    if (failed.contains(kernel)) {
      fail(fmt::format("{}: {} of its launches did not run to the end", kernel, failed[kernel]));
      continue;
    }
    const auto old = kernels_.find(kernel);
    if (old == kernels_.end()) {
      result.text += fmt::format("  new    {}\n", printable(kernel));
      continue;
    }
    for (const auto& [name, value] : sums) {
      const auto before = old->second.find(name);
      if (before != old->second.end()) judge(kernel, name, before->second, value);
    }
  }
  double old_ns = 0;
  for (const auto& [kernel, sums] : kernels_) {
    if (!current.contains(kernel))
      fail(kernel + " is gone; if that is meant, record the baseline again");
    const auto time = sums.find(kDuration);
    if (time != sums.end()) old_ns += time->second;
  }
  if (report.refused_launches > refused_launches_)
    fail(fmt::format("refused launches {} -> {}", refused_launches_, report.refused_launches));
  if (report.failed_operations != 0) fail("a library call or a copy faulted");
  if (current.empty()) fail("no kernel ran, so there is nothing to compare");
  // Work that was left undone is no gain.
  if (result.passed || ns > old_ns) judge("all kernels", kDuration, old_ns, ns);
  if (result.text.size() == heading_size) result.text += "  no change\n";
  return result;
}

}  // namespace softwarp::profile
