#include "profile/advice/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "profile/advice/case.h"

namespace softwarp::profile {

std::string figure(double value) {
  const bool is_whole = std::abs(value - std::round(value)) < 0.05;
  return is_whole ? fmt::format("{:.0f}", value) : fmt::format("{:.1f}", value);
}

Case::Case(const KernelInfo& kernel, const Measurement& measurement, const Machine& machine)
    : kernel(kernel),
      measurement(measurement),
      shape(measurement.shape),
      machine(machine),
      totals(measurement.totals()),
      work(measurement, machine),
      before(estimate(work, machine)) {}

double Case::gain_of(const Workload& less) const {
  return std::max(0.0, 1 - estimate(less, machine).ns / before.ns);
}

Workload Case::with_instructions_scaled(double factor) const {
  Workload less = work;
  for (double* slots : {&less.issue, &less.fp32, &less.fp64, &less.integer, &less.special}) {
    *slots *= factor;
  }
  return less;
}

double Case::warp_fill() const { return shape.resources.threads / (32 * work.warps_per_block); }

uint32_t Case::busiest_place(Counter counter) const {
  const auto count = [&](const LineCounts& at) { return at.counts[counter]; };
  return std::ranges::max_element(measurement.lines, {}, count)->place;
}

std::string Case::line(uint32_t place) const {
  const Place& at = kernel.places[place];
  return fmt::format("{} {}", at.file.empty() ? "PTX line" : "line", at.line);
}

void Case::add_if_worthwhile(Advice item, double least_gain) {
  if (item.gain >= least_gain) advice.push_back(std::move(item));
}

std::vector<Advice> advise(const KernelInfo& kernel, const Measurement& measurement,
                           const Machine& machine, uint64_t repeats) {
  Case launch(kernel, measurement, machine);
  advise_on_accesses(launch);
  advise_on_work(launch);
  advise_on_shape(launch, repeats);
  std::ranges::sort(launch.advice, {},
                    [](const Advice& a) { return std::tuple(-a.gain, a.site, a.kind); });
  return std::move(launch.advice);
}

std::string occupancy_limiter(const arch::Occupancy& occupancy) {
  const std::pair<int, const char*> limits[] = {{occupancy.limit_warps, "warps"},
                                                {occupancy.limit_registers, "registers"},
                                                {occupancy.limit_shared, "shared memory"},
                                                {occupancy.limit_blocks, "blocks"},
                                                {occupancy.limit_barriers, "barriers"}};
  std::string names;
  for (const auto& [limit, name] : limits) {
    if (limit == occupancy.blocks) names += (names.empty() ? "" : " and ") + std::string(name);
  }
  return names;
}

}  // namespace softwarp::profile
