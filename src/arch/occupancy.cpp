#include "arch/occupancy.h"

#include <algorithm>
#include <climits>

namespace softwarp::arch {
namespace {

// A block must fit as if the register file had four parts, even on sm_60, which has two: what
// launches on one Pascal chip launches on all.
constexpr int kAssumedPartitions = 4;
constexpr Capability kFirstWithCarveouts = 70;
constexpr Capability kFirstWithBarrierLimit = 90;

template <typename T>
T round_up(T value, T unit) {
  return (value + unit - 1) / unit * unit;
}

int registers_per_warp(const Architecture& a, int registers) {
  return round_up(std::min(registers, a.regs_per_sm) * kWarpSize, a.reg_alloc_unit);
}

int register_limit(const Architecture& a, int registers, int warps) {
  const int per_warp = registers_per_warp(a, registers);
  if (per_warp <= 0) return INT_MAX;
  const int assumed_warps = round_up(warps, a.major() == 2 ? a.reg_partitions : kAssumedPartitions);
  if (registers > a.regs_per_thread || assumed_warps > a.regs_per_block / per_warp) return 0;
  return a.regs_per_sm / a.reg_partitions / per_warp * a.reg_partitions / warps;
}

// The smallest carve-out that honours the preference and holds one block.
std::size_t carveout(const Architecture& a, int percent, std::size_t one_block) {
  if (percent < 0) return a.shared_per_sm;
  const std::size_t preferred = std::size_t{1} * a.shared_per_sm * percent / 100;
  for (const std::size_t size : a.shared_carveouts) {
    if (size < preferred) continue;
    if (size >= one_block) return size;
    if (a.capability < kFirstWithCarveouts) break;
  }
  return a.shared_per_sm;
}

int barrier_limit(const Architecture& a, int barriers) {
  if (a.capability < kFirstWithBarrierLimit || barriers <= 0) return INT_MAX;
  const int per_block_slot = a.warps_per_sm == 64 ? 2 : 1;
  return a.blocks_per_sm * per_block_slot / barriers;
}

}  // namespace

Occupancy occupancy(const Architecture& a, const BlockResources& block) {
  const int warps = (block.threads - 1) / kWarpSize + 1;
  const std::size_t ceiling = INT_MAX;
  const std::size_t shared =
      std::min(block.static_shared, ceiling) + std::min(block.dynamic_shared, ceiling);
  const std::size_t allowed = block.shared_opt_in ? a.shared_per_block_optin : kSharedPerBlock;

  Occupancy result;
  result.registers_per_block = registers_per_warp(a, block.registers) * std::min(warps, 64);
  result.shared_per_block = round_up<std::size_t>(shared + a.shared_reserved, a.shared_alloc_unit);
  result.shared_per_sm = carveout(a, block.carveout_percent, result.shared_per_block);

  result.limit_warps = block.threads > kMaxThreadsPerBlock ? 0 : a.warps_per_sm / warps;
  result.limit_registers = register_limit(a, block.registers, warps);
  result.limit_blocks = a.blocks_per_sm;
  result.limit_barriers = barrier_limit(a, block.barriers);
  if (shared > allowed)
    result.limit_shared = 0;
  else if (result.shared_per_block == 0)
    result.limit_shared = INT_MAX;
  else
    result.limit_shared = static_cast<int>(result.shared_per_sm / result.shared_per_block);

  result.blocks = std::min({result.limit_warps, result.limit_registers, result.limit_shared,
                            result.limit_blocks, result.limit_barriers});
  result.warps = result.blocks * warps;
  return result;
}

int max_threads_per_block(const Architecture& architecture, int registers) {
  int warps = kMaxThreadsPerBlock / kWarpSize;
  while (warps > 0 && register_limit(architecture, registers, warps) == 0) --warps;
  return warps * kWarpSize;
}

}  // namespace softwarp::arch
