#include "profile/report/baseline.h"

#include <fmt/core.h>

#include <cmath>

#include "profile/model/metrics.h"
#include "profile/report/json.h"
#include "support/file.h"
#include "support/text.h"

namespace softwarp::profile {

Baseline::Baseline(const std::string& path, const arch::Gpu& gpu) : path_(path) {
  std::string product;
  try {
    const auto skip_launches = [](int depth, Json::parse_event_t event, const Json& parsed) {
      return depth != 1 || event != Json::parse_event_t::key || parsed != "launches";
    };
    const Json old = Json::parse(read_file(path), skip_launches);
    product = old.at("gpu").at("product");
    for (const Json& kernel : old.at("kernels")) {
      Sums& sums = kernels_[kernel.at("kernel")];
      for (const auto& [name, value] : kernel.at("metrics").items())
        sums[name] += value.get<double>();
    }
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

  std::map<std::string, Sums> current;
  for (const KernelTotal& total : report.kernels) {
    for (const auto& [name, value] : total.gated)
      current[total.kernel->name][std::string(name)] += value;
  }
  for (const auto& [kernel, sums] : current) {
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
    if (!current.contains(kernel)) result.text += fmt::format("  gone   {}\n", printable(kernel));
    const auto time = sums.find(kDuration);
    if (time != sums.end()) old_ns += time->second;
  }
  judge("all kernels", kDuration, old_ns, report.ns);
  if (current.empty() && !kernels_.empty()) {
    result.text += "  WORSE  no kernel ran, so there is nothing to compare\n";
    result.passed = false;
  }
  if (result.text.size() == heading_size) result.text += "  no change\n";
  return result;
}

}  // namespace softwarp::profile
