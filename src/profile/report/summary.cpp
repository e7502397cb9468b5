// The report for a terminal.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "profile/advice/advice.h"
#include "profile/model/metrics.h"
#include "profile/names.h"
#include "profile/report/report.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::profile {
namespace {

constexpr size_t kMostAdviceCounted = 1000;  // configurations; the others are not looked at
constexpr size_t kLongestListedName = 40;
constexpr size_t kLongestHeading = 100;

std::string counted(uint64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string waste(const Traffic& traffic) {
  if (traffic.requests == 0) return "-";
  return fmt::format("{:.1f}x", 1.0 * traffic.units / traffic.ideal_units);
}

double active_lanes(const Counts& totals) {
  return totals[Counter::ThreadInstructions] / std::max(1.0 * totals[Counter::Instructions], 1.0);
}

std::string name_of(const KernelTotal& total, size_t most) {
  return printable(shortened_function(total.kernel->name, most));
}

struct Limits {
  size_t kernels = 50;
  size_t configurations = 6;  // of one kernel
  size_t details = 5;
  size_t details_of_kernel = 3;
  size_t advice = 3;  // in each detail
};

constexpr std::string_view kRow = "  {:<{}}  {:>8}  {:>9}  {:>9}  {:>7}  {:>10}  {:>5}  {}{}\n";

std::string row(const Report& report, std::string_view title, size_t width, const Total& total) {
  const Analysis analysis = report.analyse(*total.outcomes.front());
  const Measurement& measurement = analysis.measurement;
  return fmt::format(
      kRow, title, width, total.launches, format_time(total.ns),
      fmt::format("{}{:.0f}%", measurement.shape.registers_estimated ? "~" : "",
                  100.0 * analysis.occupancy.warps / report.gpu.architecture->warps_per_sm),
      waste(measurement.traffic(Memory::Global)), waste(measurement.traffic(Memory::Shared)),
      fmt::format("{:.1f}", active_lanes(measurement.totals())), analysis.estimate.bound_name(),
      total.sampled_launches != 0 ? " (sampled)" : "");
}

// A kernel with several configurations has its sums first, and then a row for each.
std::string table(const Report& report, const Limits& limits) {
  const std::span listed(report.kernels.data(), std::min(report.kernels.size(), limits.kernels));
  const auto parts_of = [&](const KernelTotal& total) {
    const size_t count = total.configurations.size();
    return std::span(total.configurations)
        .first(count > 1 ? std::min(count, limits.configurations) : 0);
  };
  size_t width = 6;
  for (const KernelTotal& total : listed) {
    width = std::max(width, std::min(total.kernel->name.size(), kLongestListedName));
    for (const ConfigurationTotal& part : parts_of(total))
      width = std::max(width, 2 + part.configuration.text().size());
  }
  std::string text = fmt::format(kRow, "kernel", width, "launches", "~time", "occupancy", "sectors",
                                 "wavefronts", "lanes", "~bound by", "");
  for (const KernelTotal& total : listed) {
    const auto parts = parts_of(total);
    if (parts.empty()) {
      text += row(report, name_of(total, width), width, total);
      continue;
    }
    text += fmt::format("  {:<{}}  {:>8}  {:>9}\n", name_of(total, width), width, total.launches,
                        format_time(total.ns));
    for (const ConfigurationTotal& part : parts)
      text += row(report, "  " + part.configuration.text(), width, part);
    if (const size_t more = total.configurations.size() - parts.size())
      text += fmt::format("    and {} more; --all lists them\n", more);
  }
  if (const size_t more = report.kernels.size() - listed.size())
    text += fmt::format("  and {} more; --all lists them\n", more);
  return text + "  ~ marks an estimate. Sectors and wavefronts are multiples of the ideal.\n";
}

std::string library_table(const Report& report) {
  if (report.library_calls.empty()) return "";
  size_t width = 12;
  for (const LibraryTotal& total : report.library_calls) width = std::max(width, total.name.size());
  constexpr std::string_view kRow = "  {:<{}}  {:>8}  {:>9}  {:>10}  {:>9}  {}\n";
  std::string text = "\n" + fmt::format(kRow, "library call", width, "calls", "~time", "operations",
                                        "memory", "~bound by");
  for (const LibraryTotal& total : report.library_calls) {
    text += fmt::format(kRow, printable(total.name), width, total.calls, format_time(total.ns),
                        fmt::format("{:.3g}", 1.0 * total.operations), format_bytes(total.bytes),
                        total.longest.bound_name());
  }
  text += "  These are estimated from their arithmetic and bytes alone.\n";
  const auto is_operator = [](const LibraryTotal& total) { return contains(total.name, "::"); };
  if (std::ranges::none_of(report.library_calls, is_operator)) return text;
  return text + "  PyTorch's operators ran on the CPU, so its own kernels were not examined.\n";
}

std::string memory_lines(const Measurement& measurement) {
  std::string text;
  for (const Memory memory : {Memory::Global, Memory::Shared, Memory::Local}) {
    const Traffic traffic = measurement.traffic(memory);
    if (traffic.requests == 0) continue;
    text += fmt::format("  {:<10} {}{}, {} {} (ideal {})\n", profile::name_of(memory),
                        measurement.is_sampled() ? "~" : "",
                        counted(traffic.requests, "request", "requests"), traffic.units,
                        memory == Memory::Shared ? "wavefronts" : "sectors", traffic.ideal_units);
  }
  const BulkBytes bulk = bulk_bytes(measurement);
  if (bulk.loaded + bulk.stored + bulk.reduced != 0) {
    text += fmt::format("  bulk       {} copied from global memory, and {} to it\n",
                        format_bytes(bulk.loaded), format_bytes(bulk.stored + bulk.reduced));
  }
  const CacheTraffic& caches = measurement.caches;
  const double l2_sectors = caches.l2_read_sectors + caches.l2_write_sectors;
  if (l2_sectors == 0) return text;
  return text + fmt::format("  caches     ~{:.0f}% hits in L1, ~{:.0f}% in L2, ~{} of DRAM{}\n",
                            100.0 * (caches.l1_load_hits + caches.l1_store_hits) /
                                (l2_sectors + caches.l1_load_hits),
                            100 * (1 - caches.l2_misses / l2_sectors),
                            format_bytes(caches.dram_read_bytes + caches.dram_write_bytes),
                            std::max(caches.l1_sampling, caches.l2_sampling) > 1
                                ? " (from a sample of the accesses)"
                                : "");
}

std::string launching_line(const Total& total) {
  const auto& lines = total.launched_at;
  if (lines.empty()) return "";
  const std::string_view most = usual_line(total);
  return fmt::format(
      "  launched   at {}{}\n", printable(most.substr(most.rfind('/') + 1)),
      lines.size() > 1 ? " and " + counted(lines.size() - 1, "other line", "other lines") : "");
}

std::string sample_line(const Measurement& measurement) {
  if (!measurement.is_sampled()) return "";
  const Sampling& sampling = measurement.sampling;
  return fmt::format(
      "  sampled    {} of {} blocks, {}; --sample never counts all\n{}", sampling.blocks,
      measurement.shape.blocks(),
      sampling.error == 0
          ? "which all counted the same"
          : fmt::format("for sums within ~{:.1f}%", std::max(sampling.error / 1e4, 0.1)),
      sampling.depends_on_data
          ? "             its branches depend on data, so a rare block may have been missed\n"
          : "");
}

std::string speed_line(const Report& report, const Analysis& analysis) {
  const Roofline roofline = roofline_of(analysis.measurement.totals(), report.machine);
  const CacheTraffic& caches = analysis.measurement.caches;
  const double ns = analysis.estimate.ns;
  if (roofline.operations == 0) return "";
  return fmt::format("  speed      ~{}FLOP/s, {:.0f}% of the {} peak; {:.0f}% of DRAM's\n",
                     format_rate(1e9 * roofline.operations / ns),
                     1e11 * roofline.operations / ns / roofline.peak_per_second, roofline.precision,
                     100 * (caches.dram_read_bytes + caches.dram_write_bytes) / ns /
                         report.machine.dram_bytes_per_ns);
}

std::string advice_lines(const KernelInfo& kernel, const std::vector<Advice>& all, size_t most) {
  std::string text;
  for (size_t i = 0; i < std::min(all.size(), most); ++i) {
    const Advice& advice = all[i];
    std::string file = advice.place ? kernel.places[*advice.place].file : "";
    if (!file.empty()) file = printable(file.substr(file.rfind('/') + 1)) + ": ";
    text += fmt::format("  {}. {}{}", i + 1, file, advice.message);
    if (advice.gain >= 0.005) text += fmt::format(" (~{:.0f}% of the time)", 100 * advice.gain);
    text += fmt::format("\n     {}\n", advice.remedy);
  }
  if (all.size() > most) {
    text += fmt::format("  and {} of advice; --all shows everything\n",
                        counted(all.size() - most, "more piece", "more pieces"));
  }
  return text;
}

std::string details(const Report& report, const KernelTotal& total, const ConfigurationTotal& part,
                    const Limits& limits) {
  const Outcome& outcome = *part.outcomes.front();
  const Analysis analysis = report.analyse(outcome);
  const Shape& shape = analysis.measurement.shape;
  std::string text = fmt::format("\n{} {}  ~{}", name_of(total, kLongestHeading),
                                 part.configuration.text(), format_time(outcome.ns));
  if (total.launches > 1)
    text += fmt::format(", {} of {} launches", outcome.launches, total.launches);
  text += analysis.measurement.failed ? ", cut short by a fault\n" : "\n";
  text += launching_line(part) + sample_line(analysis.measurement);
  text +=
      fmt::format("  occupancy  {} warps an SM, limited by {}; {}{} registers; {:.2f} waves\n",
                  analysis.occupancy.warps, occupancy_limiter(analysis.occupancy),
                  shape.registers_estimated ? "~" : "", shape.resources.registers,
                  1.0 * shape.blocks() / std::max(analysis.occupancy.blocks, 1) / report.gpu.sms);
  text += memory_lines(analysis.measurement) + speed_line(report, analysis);
  if (const Counts totals = analysis.measurement.totals(); totals[Counter::TensorMemoryWork] != 0) {
    text +=
        fmt::format("  tcgen05    {} operations; their time is uncalibrated, from the peak rate\n",
                    totals[Counter::TensorOperations]);
  }

  const KernelInfo& kernel = outcome.kernel->info;
  return text + advice_lines(kernel,
                             advise(kernel, analysis.measurement, report.machine, outcome.repeats),
                             limits.advice);
}

// For the configurations that take the most time.
std::string all_details(const Report& report, const Limits& limits) {
  std::vector<std::pair<const KernelTotal*, const ConfigurationTotal*>> parts;
  for (const KernelTotal& total : report.kernels) {
    for (const ConfigurationTotal& part : total.configurations) parts.emplace_back(&total, &part);
  }
  std::ranges::sort(parts, {}, [](const auto& one) {
    return std::pair(-one.second->ns, one.second->outcomes.front()->first_launch);
  });
  std::string text;
  size_t shown = 0;
  size_t examined = 0;
  size_t advised = 0;
  for (const auto& [total, part] : parts) {
    const size_t rank = part - total->configurations.data();
    if (shown < limits.details && rank < limits.details_of_kernel) {
      text += details(report, *total, *part, limits);
      ++shown;
    } else if (examined++ < kMostAdviceCounted) {
      const Outcome& outcome = *part->outcomes.front();
      const Measurement measurement = decode_measurement(outcome.encoded);
      advised += advise(outcome.kernel->info, measurement, report.machine, outcome.repeats).empty()
                     ? 0
                     : 1;
    }
  }
  if (advised == 0) return text;
  return text + fmt::format("\nThere is more advice, for {}{}; --all shows everything.\n",
                            examined > kMostAdviceCounted ? "at least " : "",
                            counted(advised, "other kernel or configuration",
                                    "other kernels and configurations"));
}

}  // namespace

std::string summary_text(const Report& report, bool shows_all) {
  const Limits limits =
      shows_all ? Limits{SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX, SIZE_MAX} : Limits{};
  std::string text;
  if (report.refused_launches != 0)
    text = fmt::format("softwarp profile: {} refused\n",
                       counted(report.refused_launches, "launch was", "launches were"));
  if (report.launches == 0 && report.library_calls.empty()) {
    return text + "softwarp profile: the program ran no kernel\n";
  }
  if (report.launches == 0) {
    return text + fmt::format("softwarp profile: library calls on the {}, and no launch\n{}",
                              printable(report.gpu.product), library_table(report));
  }
  text += fmt::format("softwarp profile: {} of {}, an estimated {} on the {}\n\n",
                      counted(report.launches, "launch", "launches"),
                      counted(report.kernels.size(), "kernel", "kernels"), format_time(report.ns),
                      printable(report.gpu.product));
  text += table(report, limits) + library_table(report) + all_details(report, limits);
  const auto lacks_lines = [](const KernelTotal& total) {
    return std::ranges::all_of(total.kernel->info.places, &std::string::empty, &Place::file);
  };
  if (std::ranges::any_of(report.kernels, lacks_lines)) {
    text += "\nBuild with -lineinfo to see source lines instead of PTX lines.\n";
  }
  return text;
}

}  // namespace softwarp::profile
