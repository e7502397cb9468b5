#include "profile/model/time_model.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace softwarp::profile {
namespace {

// Fitted to an H100's times for throughput.cu and resources.cu of tests/conformance/counters, and
// used for every GPU.
constexpr double kBlockTurnover = 700;      // cycles to start a block and to drain its stores
constexpr double kBlockLaunchCycles = 160;  // between the blocks that one SM is given
constexpr double kLoneReadBytes = 24;       // what half a line costs beyond its own bytes
constexpr double kLoneWriteBytes = 24;
constexpr double kPartialWriteBytes = 100;
constexpr double kL2SectorsPerSm = 1.05;  // a cycle, while all SMs ask
constexpr double kL2ReadsPerSm = 0.5;
constexpr double kL2WritesPerSm = 0.25;
constexpr double kSectorsOfOneSm = 2;  // a cycle, while the others are quiet

constexpr double kWarpTensorProducts = 1280;  // a cycle; more takes instructions of several warps
constexpr double kSmEfficiency = 0.92;
constexpr double kLatencyPerDoubling = 0.1;  // of the lines that a trip waits for
// The resources work side by side, but not perfectly. The higher, the better they overlap.
constexpr double kOverlap = 3;

// The share of the peak rate that a tuned library reaches.
constexpr double kLibraryEfficiency = 0.75;

// The pipe that does such multiply-adds on this GPU, and how many one SM does in a cycle.
std::pair<Resource, double> pipe_for(device::Unit unit, const Machine& machine) {
  using enum device::Unit;
  const arch::Capability capability = machine.architecture->capability;
  const double tensor = machine.tensor_products;
  if (unit == Int8Tensor && capability >= 75) return {Resource::Tensor, 2 * tensor};
  if (unit == Fp16Tensor && tensor > 0) return {Resource::Tensor, tensor};
  if (unit == Tf32Tensor && capability >= 80) return {Resource::Tensor, tensor / 2};
  if (unit == Fp64Tensor && (capability == 80 || capability == 90)) {
    return {Resource::Tensor, 2 * machine.fp64_lanes};
  }
  if (unit == Fp64 || unit == Fp64Tensor) return {Resource::Fp64, machine.fp64_lanes};
  if (unit == Integer || unit == Int8Tensor) return {Resource::Integer, machine.integer_lanes};
  return {Resource::Fp32, machine.fp32_lanes};
}

double ratio(double part, double whole) { return whole > 0 ? std::min(part / whole, 1.0) : 0; }

// A trip to memory lasts as long as the slowest of its loads.
double trip_latency(const Measurement& measurement, const Machine& machine) {
  Traffic loads = measurement.traffic(Memory::Global, Operation::Load);
  loads.add(measurement.traffic(Memory::Global, Operation::Copy));
  loads.add(measurement.traffic(Memory::Global, Operation::Atomic));
  loads.add(measurement.traffic(Memory::Local, Operation::Load));
  const double trips = 1.0 * measurement.all_blocks.trips * measurement.shape.warps_per_block();
  if (trips == 0 || loads.requests == 0) return machine.l2_latency;
  const CacheTraffic& caches = measurement.caches;
  const double lines_per_trip = std::max(loads.cycles / trips, 1.0);
  const auto any_of_trip = [&](double share) { return 1 - std::pow(1 - share, lines_per_trip); };
  const double of_one = machine.l1_latency +
                        any_of_trip(1 - ratio(caches.l1_load_hits, loads.units)) *
                            (machine.l2_latency - machine.l1_latency) +
                        any_of_trip(ratio(caches.l2_misses, loads.units)) *
                            (machine.dram_latency - machine.l2_latency);
  return of_one * (1 + kLatencyPerDoubling * std::log2(lines_per_trip));
}

}  // namespace

std::string_view name_of(Resource resource) {
  constexpr std::array<std::string_view, kResources> kNames = {"instruction issue",
                                                               "fp32 arithmetic",
                                                               "fp64 arithmetic",
                                                               "integer arithmetic",
                                                               "special functions",
                                                               "tensor cores",
                                                               "L1 and shared memory",
                                                               "L2",
                                                               "DRAM",
                                                               "atomics",
                                                               "block launch",
                                                               "latency"};
  return kNames[static_cast<size_t>(resource)];
}

Workload::Workload(const Measurement& measurement, const Machine& machine) {
  const Shape& shape = measurement.shape;
  blocks = shape.blocks();
  warps_per_block = shape.warps_per_block();
  blocks_per_sm = std::max(arch::occupancy(*machine.architecture, shape.resources).blocks, 1);

  const Counts totals = measurement.totals();
  issue = totals[Counter::IssueSlots];
  fp32 = totals[Counter::Fp32Slots];
  fp64 = totals[Counter::Fp64Slots];
  integer = totals[Counter::IntegerSlots];
  special = totals[Counter::SpecialSlots];
  const double warp_slowdown = std::max(machine.tensor_products / kWarpTensorProducts, 1.0);
  tensor = totals[Counter::TensorWork] + (warp_slowdown - 1) * totals[Counter::WarpTensorWork];
  l1_cycles = totals[Counter::ExchangeCycles];
  for (const Site& site : measurement.sites) l1_cycles += site.traffic.cycles;

  const CacheTraffic& caches = measurement.caches;
  l2_read_sectors = caches.l2_read_sectors;
  l2_write_sectors = caches.l2_write_sectors;
  l2_read_requests = caches.l2_read_requests;
  l2_write_requests = caches.l2_write_requests;
  dram_bytes = caches.dram_read_bytes + caches.dram_write_bytes;
  lone_reads = caches.lone_reads;
  lone_writes = caches.lone_writes;
  partial_writes = caches.partial_writes;
  atomic_cycles = measurement.atomic_cycles;

  const double trip = trip_latency(measurement, machine);
  const auto cycles = [&](Path path) { return path.cycles + path.trips * trip; };
  mean_block_latency = cycles(measurement.all_blocks) / blocks;
  longest_block_latency = cycles(measurement.longest_block);
}

Estimate estimate(const Workload& work, const Machine& machine) {
  Estimate result;
  const auto set_cycles = [&](Resource resource, double cycles) {
    result.busy_ns[static_cast<size_t>(resource)] = cycles / machine.clock_ghz;
  };
  const double sms = machine.sms;
  const double blocks_of_sm = std::ceil(work.blocks / sms);
  const double waves = std::ceil(blocks_of_sm / work.blocks_per_sm);
  // The share of the work that falls to the busiest SM.
  const double share = std::min(
      1.0, std::max(blocks_of_sm, ratio(1, work.mean_block_latency) * work.longest_block_latency) /
               work.blocks);
  // A warp stays on one quarter of its SM.
  const double resident_warps = std::min(blocks_of_sm, work.blocks_per_sm) * work.warps_per_block;
  const double pipe_share = share * 4 / std::min(resident_warps, 4.0) / kSmEfficiency;

  set_cycles(Resource::Issue, pipe_share * work.issue / machine.issue_slots);
  set_cycles(Resource::Fp32, pipe_share * work.fp32 * 32 / machine.fp32_lanes);
  set_cycles(Resource::Fp64, pipe_share * work.fp64 * 32 / machine.fp64_lanes);
  set_cycles(Resource::Integer, pipe_share * work.integer * 32 / machine.integer_lanes);
  set_cycles(Resource::Special, pipe_share * work.special * 32 / machine.special_lanes);
  set_cycles(Resource::Tensor, pipe_share * work.tensor / std::max(machine.tensor_products, 1.0));
  set_cycles(Resource::L1, share * work.l1_cycles / kSmEfficiency);
  const double l2_sectors = work.l2_read_sectors + work.l2_write_sectors;
  set_cycles(
      Resource::L2,
      std::max({l2_sectors / (kL2SectorsPerSm * sms), share * l2_sectors / kSectorsOfOneSm,
                (work.l2_read_requests / kL2ReadsPerSm + work.l2_write_requests / kL2WritesPerSm) /
                    sms}));
  const double dram_bytes = work.dram_bytes + work.lone_reads * kLoneReadBytes +
                            work.lone_writes * kLoneWriteBytes +
                            work.partial_writes * kPartialWriteBytes;
  set_cycles(Resource::Dram, dram_bytes / machine.dram_sustained_bytes_per_ns * machine.clock_ghz);
  set_cycles(Resource::Atomics, work.atomic_cycles);
  set_cycles(Resource::BlockLaunch, blocks_of_sm * kBlockLaunchCycles);
  set_cycles(Resource::Latency, std::max(waves * (work.mean_block_latency + kBlockTurnover),
                                         work.longest_block_latency + kBlockTurnover));

  const auto& busy = result.busy_ns;
  const auto* const first_memory = &busy[static_cast<size_t>(Resource::L1)];
  // The pipes share the issue slots, so the busiest of them stands for all.
  double sum = std::pow(*std::max_element(busy.data(), first_memory), kOverlap);
  for (const double* time = first_memory; time != busy.data() + busy.size(); ++time) {
    sum += std::pow(*time, kOverlap);
  }
  const double work_ns = std::pow(sum, 1 / kOverlap);
  result.ns = kLaunchNs + work_ns;
  // Issue is at least as busy as any pipe that runs at its full rate, which tells the user more.
  result.bound = static_cast<Resource>(std::ranges::max_element(busy) - busy.begin());
  if (result.bound == Resource::Issue &&
      busy[static_cast<size_t>(Resource::Fp32)] > 0.8 * busy[0]) {
    result.bound = Resource::Fp32;
  }
  result.is_mostly_overhead = work_ns < kLaunchNs;

  // A block's place stands empty between blocks, and for long if blocks are dealt too slowly.
  const double turnover = ratio(kBlockTurnover / machine.clock_ghz, work_ns / waves);
  const double dealing = busy[static_cast<size_t>(Resource::BlockLaunch)];
  const double staying = std::pow(std::max(sum - std::pow(dealing, kOverlap), 0.0), 1 / kOverlap);
  const double filled = waves > 1 ? (1 - 0.5 * turnover) * staying / work_ns : 1;
  result.achieved_occupancy = work.blocks / std::min(work.blocks, sms) / waves *
                              work.warps_per_block / machine.architecture->warps_per_sm * filled;
  return result;
}

Estimate estimate(const device::Cost& cost, const Machine& machine) {
  const auto [pipe, products] = pipe_for(cost.unit, machine);
  const double arithmetic =
      1e9 * cost.operations / (2 * kLibraryEfficiency * machine.per_second(products));
  const double memory = cost.bytes / machine.dram_sustained_bytes_per_ns;
  const double work_ns =
      std::pow(std::pow(arithmetic, kOverlap) + std::pow(memory, kOverlap), 1 / kOverlap);
  Estimate result{.ns = kLaunchNs + work_ns,
                  .bound = arithmetic > memory ? pipe : Resource::Dram,
                  .is_mostly_overhead = work_ns < kLaunchNs};
  result.busy_ns[static_cast<size_t>(pipe)] = arithmetic;
  result.busy_ns[static_cast<size_t>(Resource::Dram)] = memory;
  return result;
}

}  // namespace softwarp::profile
