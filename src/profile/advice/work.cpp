// Advice on what the threads compute, and on how often they fetch the same data for it.
#include <fmt/core.h>

#include <algorithm>

#include "profile/advice/case.h"

namespace softwarp::profile {
namespace {

// These ask for another design, so they must promise more than a small change has to.
constexpr double kLeastGain = 0.1;
// Data that is loaded this many times over is worth keeping close.
constexpr double kLeastReuse = 8;

void divergence(Case& launch) {
  if (launch.totals[Counter::DivergentBranches] == 0) return;
  const LineCounts& worst = *std::ranges::max_element(
      launch.measurement.lines, {}, [](auto& at) { return at.counts[Counter::DivergentBranches]; });
  const double lanes =
      1.0 * launch.totals[Counter::ThreadInstructions] / launch.totals[Counter::Instructions];
  const double efficiency = lanes / 32 / launch.warp_fill();
  if (efficiency > 0.85) return;
  Workload work = launch.with_instructions_scaled(efficiency);
  work.mean_block_latency *= efficiency;
  work.longest_block_latency *= efficiency;
  launch.advice.push_back(
      {"divergence",
       fmt::format("{} splits the warp in {} of {} branches: the kernel's instructions run with "
                   "{} of 32 lanes",
                   launch.line(worst.place), worst.counts[Counter::DivergentBranches],
                   worst.counts[Counter::Branches], figure(lanes)),
       "Arrange the work so that the lanes of a warp take the same path.", worst.place,
       std::nullopt, launch.gain_of(work)});
}

void double_precision(Case& launch) {
  if (launch.before.bound != Resource::Fp64 ||
      launch.machine.fp32_lanes < 8 * launch.machine.fp64_lanes)
    return;
  const uint32_t place = launch.busiest_place(Counter::Fp64Slots);
  Workload work = launch.work;
  work.fp32 += work.fp64;
  work.fp64 = 0;
  launch.add_if_worthwhile(
      {"fp64",
       fmt::format("{} computes in double, which this GPU does at 1/{} of the rate "
                   "of float",
                   launch.line(place),
                   figure(launch.machine.fp32_lanes / launch.machine.fp64_lanes)),
       "Use float where it is accurate enough; a literal such as 0.5 is a double.", place,
       std::nullopt, launch.gain_of(work)});
}

void division(Case& launch) {
  const double share = launch.totals[Counter::DivisionSlots] / std::max(launch.work.issue, 1.0);
  if (share < 0.25) return;
  const double left = 1 - 0.8 * share;
  Workload work = launch.with_instructions_scaled(left);
  work.special = launch.work.special * 0.2;
  const uint32_t place = launch.busiest_place(Counter::DivisionSlots);
  launch.add_if_worthwhile(
      {"division",
       fmt::format("{} divides or takes a root, for which the GPU has no instruction: that makes "
                   "~{:.0f}% of all that the kernel issues",
                   launch.line(place), 100 * share),
       "Make an integer divisor a compile-time constant, or divide outside the loop. For floats, a "
       "reciprocal, __fdividef or rsqrtf is quicker, but rounds differently.",
       place, std::nullopt, launch.gain_of(work)},
      kLeastGain);
}

// The loads into registers, from any memory.
struct Loads {
  explicit Loads(const Measurement& measurement) {
    for (uint32_t i = 0; i < measurement.sites.size(); ++i) {
      const Site& site = measurement.sites[i];
      if (site.operation != Operation::Load || site.memory == Memory::Local || is_bulk(site.form))
        continue;
      traffic.add(site.traffic);
      if (!busiest || site.traffic.cycles > measurement.sites[*busiest].traffic.cycles) busiest = i;
    }
    reuse = traffic.bytes / std::max(1.0 * measurement.caches.dram_read_bytes, 1.0);
  }

  Traffic traffic;
  std::optional<uint32_t> busiest;
  double reuse = 0;  // how often a byte from DRAM is loaded
};

// With a tile of 4 by 4 results in a thread, each loaded number serves four multiply-adds.
void scalar_tiles(Case& launch, const Loads& loads) {
  const double products = launch.totals[Counter::ProductSlots];
  if (products < 0.1 * launch.work.issue || loads.traffic.ideal_cycles < 0.75 * products) return;
  // A bad pattern is to be mended first.
  if (loads.traffic.cycles > 2 * loads.traffic.ideal_cycles) return;
  const Site& site = launch.measurement.sites[*loads.busiest];
  const bool is_staged = site.memory == Memory::Shared;
  Workload work = launch.work;
  work.l1_cycles -= 0.75 * loads.traffic.cycles;
  work.issue = products + (work.issue - products) / 4;
  work.integer /= 4;
  for (double* cost : {&work.mean_block_latency, &work.longest_block_latency}) *cost /= 4;
  for (double* cost : {&work.l2_read_sectors, &work.l2_read_requests}) *cost /= 2;
  launch.add_if_worthwhile(
      {is_staged ? "register-tiling" : "tiling",
       fmt::format("{} waits for {} memory: the kernel makes {} loads for each multiply-add",
                   launch.line(site.place), is_staged ? "shared" : "global",
                   figure(loads.traffic.requests / products)),
       is_staged ? "Let each thread compute a tile of results, such as 4 by 4, in registers, so "
                   "that each number that it loads is used several times."
                 : "Copy tiles of the inputs to shared memory, and let each thread compute several "
                   "results, such as 4 by 4, in registers.",
       site.place, loads.busiest, launch.gain_of(work)},
      kLeastGain);
}

void matrix_tiles(Case& launch, const Loads& loads) {
  const Site& site = launch.measurement.sites[*loads.busiest];
  if (launch.totals[Counter::WarpTensorWork] == 0 || launch.before.bound != Resource::L1) return;
  if (site.form == Form::Plain || loads.traffic.cycles > kLeastWaste * loads.traffic.ideal_cycles)
    return;
  Workload work = launch.work;
  work.l1_cycles -= 0.5 * loads.traffic.cycles;
  launch.add_if_worthwhile(
      {"register-tiling",
       fmt::format("{} keeps the tensor cores waiting: the kernel loads {} bytes for each of their "
                   "instructions",
                   launch.line(site.place),
                   loads.traffic.bytes / launch.totals[Counter::TensorInstructions]),
       "Let each warp compute a larger and squarer tile, such as 64 by 32, so that each fragment "
       "that it loads is used in more products.",
       site.place, loads.busiest, launch.gain_of(work)},
      kLeastGain);
}

void block_tiles(Case& launch) {
  const double reuse = launch.work.l2_read_sectors * kSectorBytes /
                       std::max(1.0 * launch.measurement.caches.dram_read_bytes, 1.0);
  const Traffic global = launch.measurement.traffic(Memory::Global);
  if (launch.before.bound != Resource::L2 || reuse < kLeastReuse / 2) return;
  if (global.units > kLeastWaste * global.ideal_units) return;
  Workload work = launch.work;
  for (double* cost : {&work.l2_read_sectors, &work.l2_read_requests}) *cost /= 2;
  launch.add_if_worthwhile(
      {"block-tiling",
       fmt::format(
           "blocks read the same data again and again: L2 hands each byte out ~{:.0f} times",
           reuse),
       "Give each block a larger tile of the result, so that fewer blocks need the same input.",
       std::nullopt, std::nullopt, launch.gain_of(work)},
      kLeastGain);
}

void tensor_cores(Case& launch) {
  const double products = launch.totals[Counter::ProductSlots];
  const bool has_tf32 = launch.machine.architecture->capability >= 80;
  if (launch.machine.tensor_products == 0 || products < 0.4 * launch.work.issue ||
      launch.work.fp32 < products) {
    return;
  }
  Workload work = launch.work;
  work.fp32 -= products;
  work.issue -= 0.9 * products;
  work.tensor += products * 32 * (has_tf32 ? 4 : 2);  // at half of their peak
  work.l1_cycles /= 2;
  const uint32_t place = launch.busiest_place(Counter::ProductSlots);
  launch.add_if_worthwhile(
      {"tensor-cores", fmt::format("{} sums products without the tensor cores", launch.line(place)),
       fmt::format("If this is a product of matrices, and factors with 11 significant bits will "
                   "do, use wmma or cuBLAS with {}.",
                   has_tf32 ? "TF32 or half" : "half"),
       place, std::nullopt, launch.gain_of(work)},
      kLeastGain);
}

void warpgroups(Case& launch) {
  if (launch.machine.architecture->capability != 90 || launch.before.bound != Resource::Tensor ||
      launch.totals[Counter::WarpTensorWork] == 0) {
    return;
  }
  Workload work = launch.work;
  work.tensor = launch.totals[Counter::TensorWork];
  const uint32_t place = launch.busiest_place(Counter::WarpTensorWork);
  launch.add_if_worthwhile(
      {"warpgroup",
       fmt::format("{} multiplies warp by warp, which reaches only part of this GPU's peak",
                   launch.line(place)),
       "For 8-bit, 16-bit and TF32 factors, use wgmma, as cuBLAS, CUTLASS and Triton do. It needs "
       "sm_90a.",
       place, std::nullopt, launch.gain_of(work)},
      kLeastGain);
}

void latency(Case& launch) {
  const Path path = launch.measurement.all_blocks;
  const double trips = path.trips / launch.work.blocks;
  if (launch.before.bound != Resource::Latency || trips < 8) return;
  const double waiting = launch.work.mean_block_latency - path.cycles / launch.work.blocks;
  Workload work = launch.work;
  work.longest_block_latency *= 1 - waiting / 2 / work.mean_block_latency;
  work.mean_block_latency -= waiting / 2;
  launch.add_if_worthwhile(
      {"memory-latency",
       fmt::format("a warp waits for memory {:.0f} times, one after another, with too little else "
                   "to do",
                   trips),
       "Where loads do not depend on each other, start several before using the first: unroll the "
       "loop, mark pointers __restrict__, or fetch the next tile while working on this one.",
       std::nullopt, std::nullopt, launch.gain_of(work)},
      kLeastGain);
}

}  // namespace

void advise_on_work(Case& launch) {
  divergence(launch);
  double_precision(launch);
  division(launch);
  const Loads loads(launch.measurement);
  if (loads.busiest && loads.reuse >= kLeastReuse) {
    scalar_tiles(launch, loads);
    tensor_cores(launch);
  }
  if (loads.busiest) matrix_tiles(launch, loads);
  block_tiles(launch);
  warpgroups(launch);
  latency(launch);
}

}  // namespace softwarp::profile
