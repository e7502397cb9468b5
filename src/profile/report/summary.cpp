// The report for a terminal.
#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "profile/model/advice.h"
#include "profile/names.h"
#include "profile/report/report.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::profile {
namespace {

constexpr size_t kKernelsListed = 50;
constexpr size_t kKernelsInDetail = 5;
constexpr size_t kAdviceInDetail = 3;
constexpr size_t kLongestListedName = 40;
constexpr size_t kLongestHeading = 100;

std::string dimensions(const std::array<uint32_t, 3>& size) {
  if (size[2] > 1) return fmt::format("{}x{}x{}", size[0], size[1], size[2]);
  return size[1] > 1 ? fmt::format("{}x{}", size[0], size[1]) : std::to_string(size[0]);
}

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

std::string table(const Report& report) {
  const std::span listed(report.kernels.data(), std::min(report.kernels.size(), kKernelsListed));
  size_t width = 6;
  for (const KernelTotal& total : listed) width = std::max(width, total.kernel->name.size());
  width = std::min(width, kLongestListedName);
  constexpr std::string_view kRow = "  {:<{}}  {:>8}  {:>9}  {:>9}  {:>7}  {:>10}  {:>5}  {}\n";
  std::string text = fmt::format(kRow, "kernel", width, "launches", "~time", "occupancy", "sectors",
                                 "wavefronts", "lanes", "~bound by");
  for (const KernelTotal& total : listed) {
    const Analysis analysis = report.analyse(*total.outcomes.front());
    const Measurement& measurement = analysis.measurement;
    text += fmt::format(
        kRow, name_of(total, width), width, total.launches, format_time(total.ns),
        fmt::format("{}{:.0f}%", measurement.shape.registers_estimated ? "~" : "",
                    100.0 * analysis.occupancy.warps / report.gpu.architecture->warps_per_sm),
        waste(measurement.traffic(Memory::Global)), waste(measurement.traffic(Memory::Shared)),
        fmt::format("{:.1f}", active_lanes(measurement.totals())), analysis.estimate.bound_name());
  }
  if (listed.size() < report.kernels.size()) {
    text += fmt::format("  and {} more; --json lists all\n", report.kernels.size() - listed.size());
  }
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
  return text + "  These are estimated from their arithmetic and bytes alone.\n";
}

std::string memory_lines(const Measurement& measurement) {
  std::string text;
  for (const Memory memory : {Memory::Global, Memory::Shared, Memory::Local}) {
    const Traffic traffic = measurement.traffic(memory);
    if (traffic.requests == 0) continue;
    text += fmt::format("  {:<10} {}, {} {} (ideal {})\n", profile::name_of(memory),
                        counted(traffic.requests, "request", "requests"), traffic.units,
                        memory == Memory::Shared ? "wavefronts" : "sectors", traffic.ideal_units);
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

std::string launching_line(const KernelTotal& total) {
  const auto& lines = total.launched_at;
  if (lines.empty()) return "";
  const std::string_view most =
      std::ranges::max_element(lines, {}, [](const auto& line) { return line.second; })->first;
  return fmt::format(
      "  launched   at {}{}\n", printable(most.substr(most.rfind('/') + 1)),
      lines.size() > 1 ? " and " + counted(lines.size() - 1, "other line", "other lines") : "");
}

std::string details(const Report& report, const KernelTotal& total) {
  const Outcome& outcome = *total.outcomes.front();
  const Analysis analysis = report.analyse(outcome);
  const Shape& shape = analysis.measurement.shape;
  std::string text =
      fmt::format("\n{} <<<{}, {}>>>  ~{}", name_of(total, kLongestHeading), dimensions(shape.grid),
                  dimensions(shape.block), format_time(outcome.ns));
  if (total.launches > 1)
    text += fmt::format(", {} of {} launches", outcome.launches, total.launches);
  text += analysis.measurement.failed ? ", cut short by a fault\n" : "\n";
  text += launching_line(total);
  text +=
      fmt::format("  occupancy  {} warps an SM, limited by {}; {}{} registers; {:.2f} waves\n",
                  analysis.occupancy.warps, occupancy_limiter(analysis.occupancy),
                  shape.registers_estimated ? "~" : "", shape.resources.registers,
                  1.0 * shape.blocks() / std::max(analysis.occupancy.blocks, 1) / report.gpu.sms);
  text += memory_lines(analysis.measurement);
  if (const Counts totals = analysis.measurement.totals(); totals[Counter::TensorMemoryWork] != 0) {
    text +=
        fmt::format("  tcgen05    {} operations; their time is uncalibrated, from the peak rate\n",
                    totals[Counter::TensorOperations]);
  }

  const KernelInfo& kernel = outcome.kernel->info;
  const std::vector<Advice> all = advise(kernel, analysis.measurement, report.machine);
  for (size_t i = 0; i < std::min(all.size(), kAdviceInDetail); ++i) {
    const Advice& advice = all[i];
    std::string file = advice.place ? kernel.places[*advice.place].file : "";
    if (!file.empty()) file = printable(file.substr(file.rfind('/') + 1)) + ": ";
    text += fmt::format("  {}. {}{}", i + 1, file, advice.message);
    if (advice.gain >= 0.005) text += fmt::format(" (~{:.0f}% of the time)", 100 * advice.gain);
    text += fmt::format("\n     {}\n", advice.remedy);
  }
  return text;
}

}  // namespace

std::string summary_text(const Report& report) {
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
  text += table(report) + library_table(report);
  for (size_t i = 0; i < std::min(report.kernels.size(), kKernelsInDetail); ++i) {
    text += details(report, report.kernels[i]);
  }
  const auto lacks_lines = [](const KernelTotal& total) {
    return std::ranges::all_of(total.kernel->info.places, &std::string::empty, &Place::file);
  };
  if (std::ranges::any_of(report.kernels, lacks_lines)) {
    text += "\nBuild with -lineinfo to see source lines instead of PTX lines.\n";
  }
  return text;
}

}  // namespace softwarp::profile
