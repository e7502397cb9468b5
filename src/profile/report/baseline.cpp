#include "profile/report/baseline.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "profile/model/metrics.h"
#include "support/text.h"

namespace softwarp::profile {
namespace {

struct Current {
  Sums sums;
  uint64_t launches = 0;
  uint64_t failed_launches = 0;

  void add(const Total& total) {
    for (const auto& [name, value] : total.gated) sums[std::string(name)] += value;
    launches += total.launches;
    failed_launches += total.failed_launches;
  }
};

struct CurrentKernel : Current {
  std::map<std::string, Current> configurations;
};

// How far too high the baseline's figures may be. Nothing unless they are from a sample.
std::optional<double> error_of(const SavedKernel& kernel) {
  std::optional<double> error;
  for (const auto& [text, launches] : kernel.configurations) {
    if (launches.is_sampled) error = std::max(error.value_or(0), launches.error);
  }
  return error;
}

class Judge {
 public:
  explicit Judge(double threshold_percent) : allowed_(1 + threshold_percent / 100) {}

  void fail(std::string_view why) {
    verdict.text += fmt::format("  WORSE  {}\n", printable(why));
    verdict.passed = false;
  }

  void compare(std::string_view what, std::string_view metric, double old, double now,
               std::optional<double> error, bool only_if_worse = false) {
    const bool is_worse = now != old && now > old * (1 - error.value_or(0)) * allowed_;
    if (now == old || (only_if_worse && !is_worse)) return;
    verdict.passed = verdict.passed && !is_worse;
    blames_sample = blames_sample || (is_worse && error);
    verdict.text += fmt::format("  {:<5}  {}: {} {}{:.0f} -> {:.0f}{}\n", is_worse ? "WORSE" : "ok",
                                printable(what), metric, error ? "~" : "", old, now,
                                old > 0 ? fmt::format(" ({:+.1f}%)", 100 * (now / old - 1)) : "");
  }

  void compare(std::string_view what, const Sums& old, const Sums& now, std::optional<double> error,
               bool only_if_worse = false) {
    for (const auto& [name, value] : now) {
      if (old.contains(name)) compare(what, name, old.at(name), value, error, only_if_worse);
    }
  }

  // A large launch must not hide what has become of a small one.
  void compare(const std::string& name, const SavedKernel& old, const CurrentKernel& now) {
    compare(name, old.sums, now.sums, error_of(old));
    if (now.configurations.size() == 1) return;
    for (const auto& [text, current] : now.configurations) {
      const auto found = old.configurations.find(text);
      if (found == old.configurations.end() || found->second.launches != current.launches) continue;
      const SavedLaunches& before = found->second;
      // A report of an earlier release lacks some metrics, and those read as 0 in a launch.
      Sums sums = before.sums;
      std::erase_if(sums, [&](const auto& sum) { return !old.sums.contains(sum.first); });
      compare(name + " " + text, sums, current.sums,
              before.is_sampled ? std::optional(before.error) : std::nullopt, true);
    }
  }

  Verdict verdict;
  bool blames_sample = false;

 private:
  double allowed_;
};

}  // namespace

const SavedReport& baseline_for(const arch::Gpu& gpu, const std::vector<SavedReport>& reports) {
  const auto found = std::ranges::find(reports, gpu.product, &SavedReport::product);
  if (found != reports.end()) return *found;
  throw std::runtime_error(fmt::format(
      "the baseline {} is for the {}, not the {}: give the same --gpu, or record it again",
      reports[0].path, printable(reports[0].product), gpu.product));
}

Verdict judge(const Report& report, const SavedReport& baseline, double threshold_percent) {
  std::map<std::string, CurrentKernel> current;
  for (const KernelTotal& total : report.kernels) {
    CurrentKernel& kernel = current[total.kernel->name];
    kernel.add(total);
    for (const ConfigurationTotal& part : total.configurations)
      kernel.configurations[part.configuration.text()].add(part);
  }
  double ns = report.ns;
  for (const LibraryTotal& total : report.library_calls) {
    current[std::string(total.name)].sums[std::string(kDuration)] += total.ns;
    ns += total.ns;
  }

  Judge judge(threshold_percent);
  for (const auto& [name, kernel] : current) {
    if (kernel.failed_launches != 0) {
      judge.fail(fmt::format("{}: {} of its launches did not run to the end", name,
                             kernel.failed_launches));
    } else if (baseline.kernels.contains(name)) {
      judge.compare(name, baseline.kernels.at(name), kernel);
    } else {
      judge.verdict.text += fmt::format("  new    {}\n", printable(name));
    }
  }
  double old_ns = 0;
  std::optional<double> doubtful_ns;
  for (const auto& [name, kernel] : baseline.kernels) {
    if (!current.contains(name))
      judge.fail(name + " is gone; if that is meant, record the baseline again");
    const auto time = kernel.sums.find(kDuration);
    if (time == kernel.sums.end()) continue;
    old_ns += time->second;
    if (const auto error = error_of(kernel))
      doubtful_ns = doubtful_ns.value_or(0) + *error * time->second;
  }
  if (report.refused_launches > baseline.refused_launches) {
    judge.fail(fmt::format("refused launches {} -> {}", baseline.refused_launches,
                           report.refused_launches));
  }
  if (report.failed_operations != 0) judge.fail("a library call or a copy faulted");
  if (current.empty()) judge.fail("no kernel ran, so there is nothing to compare");
  // Work that was left undone is no gain.
  if (judge.verdict.passed || ns > old_ns) {
    judge.compare("all kernels", kDuration, old_ns, ns,
                  doubtful_ns ? std::optional(*doubtful_ns / old_ns) : std::nullopt);
  }

  Verdict verdict = judge.verdict;
  if (verdict.text.empty()) verdict.text = "  no change\n";
  if (judge.blames_sample) {
    verdict.text +=
        "  ~ marks a figure from a sample of blocks, which is taken at the low end of its error.\n"
        "  For an exact one, record the baseline with --sample never.\n";
  }
  verdict.text.insert(
      0, fmt::format("\nAgainst {}, with a threshold of {}%:\n", baseline.path, threshold_percent));
  return verdict;
}

}  // namespace softwarp::profile
