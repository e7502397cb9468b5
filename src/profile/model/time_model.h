// Estimates how long a launch takes on a GPU. Each resource needs some time for its share of the
// work; the estimate is a little more than the longest of these times.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "device/stream/cost.h"
#include "profile/measurement.h"
#include "profile/model/machine.h"

namespace softwarp::profile {

inline constexpr double kLaunchNs = 1900;  // fitted, like the constants of time_model.cpp

enum class Resource : uint8_t {
  Issue,
  Fp32,
  Fp64,
  Integer,
  Special,
  Tensor,
  L1,
  L2,
  Dram,
  Atomics,
  BlockLaunch,
  Latency,
  Count
};

inline constexpr size_t kResources = static_cast<size_t>(Resource::Count);

std::string_view name_of(Resource resource);

// All that the estimate depends on. Advice asks what a smaller workload would take.
struct Workload {
  Workload(const Measurement& measurement, const Machine& machine);

  double blocks = 0;
  double warps_per_block = 0;
  double blocks_per_sm = 0;

  // In warp instructions, but for the tensor cores' multiply-adds.
  double issue = 0, fp32 = 0, fp64 = 0, integer = 0, special = 0, tensor = 0;
  double l1_cycles = 0;
  double l2_read_sectors = 0, l2_write_sectors = 0, l2_read_requests = 0, l2_write_requests = 0;
  double dram_bytes = 0, lone_reads = 0, lone_writes = 0, partial_writes = 0;
  double atomic_cycles = 0;

  // In cycles, on an idle GPU.
  double mean_block_latency = 0;
  double longest_block_latency = 0;
};

struct Estimate {
  double ns = 0;
  std::array<double, kResources> busy_ns{};
  Resource bound = Resource::Latency;
  bool is_mostly_overhead = false;  // starting and ending the launch takes longer than its work
  double achieved_occupancy = 0;    // from 0 to 1

  [[nodiscard]] std::string_view bound_name() const {
    return is_mostly_overhead ? "launch overhead" : name_of(bound);
  }
};

Estimate estimate(const Workload& work, const Machine& machine);
// For a library call, whose kernels are not known: a roofline, from its arithmetic and its bytes.
Estimate estimate(const device::Cost& cost, const Machine& machine);

}  // namespace softwarp::profile
