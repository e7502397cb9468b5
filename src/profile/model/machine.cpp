#include "profile/model/machine.h"

#include <algorithm>

namespace softwarp::profile {
namespace {

// A row holds from its capability up to the next row's.
struct Row {
  arch::Capability from;
  int unified_kib, issue_slots, integer_lanes, special_lanes, tensor_products, l2_partitions;
};

// clang-format off
constexpr Row kRows[] = {
    {  0,  16, 1,  32,  4,    0, 1},
    { 30,  16, 6, 160, 32,    0, 1},
    { 50,  24, 4, 128, 32,    0, 1},
    { 60,  24, 2,  64, 16,    0, 1},
    { 61,  48, 4, 128, 32,    0, 1},
    { 70, 128, 4,  64, 16,  512, 1},
    { 75,  96, 4,  64, 16,  512, 1},
    { 80, 192, 4,  64, 16, 1024, 2},
    { 86, 128, 4,  64, 16,  512, 1},
    { 87, 192, 4,  64, 16, 1024, 1},
    { 88, 128, 4,  64, 16,  512, 1},
    { 90, 256, 4,  64, 16, 2048, 2},
    {100, 256, 4,  64, 16, 4096, 2},
    {110, 256, 4,  64, 16, 4096, 1},
    {120, 128, 4,  64, 16,  512, 1},
};
// clang-format on

constexpr double kDramEfficiency = 0.9;
constexpr arch::Capability kFirstUnifiedCache = 70;

}  // namespace

Machine::Machine(const arch::Gpu& gpu)
    : architecture(gpu.architecture),
      sms(gpu.sms),
      clock_ghz(gpu.clock_mhz / 1e3),
      dram_bytes_per_ns(gpu.bandwidth_gbs),
      dram_sustained_bytes_per_ns(kDramEfficiency * gpu.bandwidth_gbs) {
  const Row& row = *(std::ranges::upper_bound(kRows, gpu.capability(), {}, &Row::from) - 1);
  // A partition keeps a copy of what its SMs read from the other one.
  l2_bytes = gpu.l2_bytes / (gpu.mig_profile.empty() ? row.l2_partitions : 1);
  unified_bytes = uint64_t{1024} * row.unified_kib;
  issue_slots = row.issue_slots;
  fp32_lanes = architecture->fp32_lanes != 0 ? architecture->fp32_lanes : 128;
  fp64_lanes = architecture->fp64_lanes != 0 ? architecture->fp64_lanes : 2;
  integer_lanes = row.integer_lanes;
  special_lanes = row.special_lanes;
  tensor_products = row.tensor_products;
}

uint64_t Machine::l1_bytes(const arch::Occupancy& occupancy) const {
  if (architecture->capability < kFirstUnifiedCache) return unified_bytes;
  const auto& choices = architecture->shared_carveouts;
  const auto needed = static_cast<int>(occupancy.shared_per_block * occupancy.blocks);
  const auto chosen = std::ranges::lower_bound(choices, needed);
  return unified_bytes - (chosen != choices.end() ? *chosen : choices.back());
}

}  // namespace softwarp::profile
