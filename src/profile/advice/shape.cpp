// Advice on the grid and its blocks.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "profile/advice/case.h"

namespace softwarp::profile {
namespace {

// A thread that runs fewer instructions than this has no work worth dividing.
constexpr double kLeastThreadWork = 256;
constexpr uint64_t kManyLaunches = 100;

void partial_warps(Case& launch) {
  if (launch.warp_fill() == 1 || launch.work.blocks == 1) return;
  Workload work = launch.with_instructions_scaled(launch.warp_fill());
  work.blocks = std::ceil(work.blocks * launch.warp_fill());
  launch.add_if_worthwhile(
      {"partial-warps",
       fmt::format("blocks of {} threads leave {:.0f}% of their warps' lanes empty",
                   launch.shape.resources.threads, 100 * (1 - launch.warp_fill())),
       "Make the block size a multiple of 32.", std::nullopt, std::nullopt, launch.gain_of(work)});
}

void occupancy(Case& launch) {
  const arch::Architecture& architecture = *launch.machine.architecture;
  const double share =
      launch.work.blocks_per_sm * launch.work.warps_per_block / architecture.warps_per_sm;
  if (share > 0.75 || launch.work.blocks <= launch.work.blocks_per_sm * launch.machine.sms) return;
  const arch::Occupancy occupancy = arch::occupancy(architecture, launch.shape.resources);
  Workload work = launch.work;
  work.blocks_per_sm = architecture.warps_per_sm / work.warps_per_block;
  std::string remedy = "Choose another block size: `softwarp occupancy` compares them.";
  if (occupancy.blocks == occupancy.limit_registers) {
    remedy = fmt::format("Use fewer than {} registers a thread, as with __launch_bounds__.",
                         launch.shape.resources.registers);
  } else if (occupancy.blocks == occupancy.limit_shared) {
    remedy =
        fmt::format("Use less than {} bytes of shared memory a block.",
                    launch.shape.resources.static_shared + launch.shape.resources.dynamic_shared);
  }
  launch.add_if_worthwhile(
      {"occupancy",
       fmt::format("occupancy is {:.0f}%, limited by {}: {} of {} warps an SM are "
                   "there to hide latency",
                   100 * share, occupancy_limiter(occupancy), occupancy.warps,
                   architecture.warps_per_sm),
       remedy, std::nullopt, std::nullopt, launch.gain_of(work)});
}

void small_grid(Case& launch) {
  const double slots = launch.work.blocks_per_sm * launch.machine.sms;
  const double thread_work =
      launch.totals[Counter::Instructions] / launch.work.blocks / launch.work.warps_per_block;
  const double parts =
      std::floor(std::min(slots / launch.work.blocks, thread_work / kLeastThreadWork));
  if (parts < 2) return;
  Workload work = launch.work;
  work.blocks *= parts;
  work.mean_block_latency /= parts;
  work.longest_block_latency /= parts;
  launch.add_if_worthwhile({"small-grid",
                            fmt::format("the grid fills {} of the {} places for blocks on {} SMs",
                                        launch.work.blocks, slots, launch.machine.sms),
                            "Launch more blocks, each with less to do.", std::nullopt, std::nullopt,
                            launch.gain_of(work)});
}

void tail(Case& launch) {
  const double slots = launch.work.blocks_per_sm * launch.machine.sms;
  const double full_waves = std::floor(launch.work.blocks / slots);
  const double rest = launch.work.blocks - full_waves * slots;
  if (full_waves == 0 || rest == 0 || rest > slots / 2) return;
  Workload work = launch.work;
  work.blocks = full_waves * slots;
  work.mean_block_latency *= launch.work.blocks / work.blocks;
  launch.add_if_worthwhile(
      {"tail",
       fmt::format("the last of {} waves has {} blocks where {} would fit", full_waves + 1, rest,
                   slots),
       fmt::format("Share the work among {} blocks, with a grid-stride loop.", work.blocks),
       std::nullopt, std::nullopt, launch.gain_of(work)});
}

void short_blocks(Case& launch) {
  if (launch.before.bound != Resource::BlockLaunch || launch.before.is_mostly_overhead) return;
  Workload work = launch.work;
  work.blocks = std::ceil(work.blocks / 4);
  work.mean_block_latency *= 2;
  launch.add_if_worthwhile(
      {"short-blocks",
       fmt::format("the {} blocks end sooner than the GPU can start new ones",
                   launch.shape.blocks()),
       "Use fewer blocks, each with more to do: make them larger, or use a grid-stride loop.",
       std::nullopt, std::nullopt, launch.gain_of(work)},
      0.25);
}

void launch_overhead(Case& launch, uint64_t repeats) {
  if (!launch.before.is_mostly_overhead || repeats < kManyLaunches) return;
  launch.add_if_worthwhile(
      {"launch-overhead",
       fmt::format("each of these {} launches takes longer to start than to do its work", repeats),
       "Do more in each launch: move the loop into the kernel, or join small kernels.",
       std::nullopt, std::nullopt, kLaunchNs / launch.before.ns});
}

}  // namespace

void advise_on_shape(Case& launch, uint64_t repeats) {
  partial_warps(launch);
  occupancy(launch);
  small_grid(launch);
  tail(launch);
  short_blocks(launch);
  launch_overhead(launch, repeats);
}

}  // namespace softwarp::profile
