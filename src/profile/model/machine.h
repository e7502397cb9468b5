// The rates and latencies of a GPU, as the time model sees them.
#pragma once

#include <cstdint>

#include "arch/gpu.h"
#include "arch/occupancy.h"

namespace softwarp::profile {

struct Machine {
  explicit Machine(const arch::Gpu& gpu);

  // What is left for L1 beside the shared memory of this many resident blocks.
  [[nodiscard]] uint64_t l1_bytes(const arch::Occupancy& occupancy) const;
  [[nodiscard]] double per_second(double per_cycle_and_sm) const {
    return per_cycle_and_sm * sms * clock_ghz * 1e9;
  }

  const arch::Architecture* architecture;
  int sms;
  double clock_ghz;
  double dram_bytes_per_ns;  // the published peak
  double dram_sustained_bytes_per_ns;
  uint64_t l2_bytes;  // as much as holds distinct data

  // In cycles. These are an H100's, unless `softwarp probe` has measured the GPU.
  double l1_latency = 32;
  double l2_latency = 271;
  double dram_latency = 675;

  // Of one SM. Rates are per cycle.
  uint64_t unified_bytes;  // L1 and shared memory together, or L1 alone before Volta
  double issue_slots;
  double fp32_lanes;
  double fp64_lanes;
  double integer_lanes;
  double special_lanes;
  double tensor_products;  // multiply-adds of 16-bit floats
};

// The same, with the figures that `softwarp probe` saved in the GPU's description file.
Machine measured_machine(const arch::Gpu& gpu);

}  // namespace softwarp::profile
