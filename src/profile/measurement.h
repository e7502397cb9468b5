// What is known about a launch once it has run. The program's process counts it; the command that
// started the program turns it into estimates and reports.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "arch/occupancy.h"

namespace softwarp::profile {

inline constexpr uint32_t kSectorBytes = 32;
inline constexpr uint32_t kLineBytes = 128;

enum class Counter : uint8_t {
  // Exact. Instructions are PTX instructions, once for each warp.
  Instructions,
  ThreadInstructions,
  Branches,
  DivergentBranches,
  Barriers,
  // Exact, once for each active lane.
  Fadd,
  Fmul,
  Ffma,
  Dadd,
  Dmul,
  Dfma,
  Hadd,
  Hmul,
  Hfma,
  HalfOperations,
  // Exact, once for each warp.
  TensorInstructions,
  TensorOperations,
  // Estimates of what the machine code asks of each pipe, in warp instructions.
  IssueSlots,
  Fp32Slots,
  Fp64Slots,
  IntegerSlots,
  SpecialSlots,
  ExchangeCycles,    // shuffles and replayed constant loads, which pass through L1's data path
  TensorWork,        // in multiply-adds of 16-bit floats
  WarpTensorWork,    // the part of it that single warps ask for
  TensorMemoryWork,  // the part of it that tcgen05 asks for, whose time no GPU has confirmed
  ProductSlots,      // multiply-adds of two loaded numbers, as in a product of matrices
  DivisionSlots,     // the part of IssueSlots that divisions and square roots take
  Count
};

struct Counts {
  std::array<uint64_t, static_cast<size_t>(Counter::Count)> values{};

  uint64_t& operator[](Counter counter) { return values[static_cast<size_t>(counter)]; }
  uint64_t operator[](Counter counter) const { return values[static_cast<size_t>(counter)]; }
  void add(const Counts& other, uint64_t times = 1) {
    for (size_t i = 0; i < values.size(); ++i) values[i] += other.values[i] * times;
  }
};

// A line of the user's source. Without line information the file is empty and the line is PTX's.
struct Place {
  std::string file;
  uint32_t line = 0;
};

struct KernelInfo {
  std::string name;  // as the module has it
  std::vector<Place> places;
};

struct LineCounts {
  uint32_t place = 0;  // in KernelInfo::places
  Counts counts;
};

enum class Memory : uint8_t { Global, Shared, Local };

// A Reduction is an atomic whose result is unused. A Copy bypasses the registers.
enum class Operation : uint8_t { Load, Store, Atomic, Reduction, Copy };

constexpr bool only_reads(Operation operation) {
  return operation == Operation::Load || operation == Operation::Copy;
}
constexpr bool is_atomic(Operation operation) {
  return operation == Operation::Atomic || operation == Operation::Reduction;
}

// Units are sectors in global and local memory, and wavefronts in shared memory.
struct Traffic {
  uint64_t requests = 0;
  uint64_t units = 0;
  uint64_t ideal_units = 0;
  // Estimated time in L1's data path. It allows for shared loads that ptxas merges.
  uint64_t cycles = 0;
  uint64_t ideal_cycles = 0;
  uint64_t bytes = 0;  // that the lanes asked for
  uint64_t distinct_bytes = 0;
  uint64_t tags = 0;  // the sectors that L1 sees: the units, but for a copy that passes it by

  void add(const Traffic& other, uint64_t times = 1) {
    requests += other.requests * times;
    units += other.units * times;
    ideal_units += other.ideal_units * times;
    cycles += other.cycles * times;
    ideal_cycles += other.ideal_cycles * times;
    bytes += other.bytes * times;
    distinct_bytes += other.distinct_bytes * times;
    tags += other.tags * times;
  }
};

// One warp's request. Offsets count from the start of the first 128-byte line that it touches.
struct Request {
  uint32_t mask = 0;
  uint32_t units = 0;
  uint32_t ideal_units = 0;
  std::array<uint64_t, 32> offsets{};

  [[nodiscard]] bool is_worse_than(const Request& other) const {
    return other.mask == 0 || units - ideal_units > other.units - other.ideal_units;
  }
};

// The lowest and the highest of some addresses.
struct Extent {
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;

  void add(Extent other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
  [[nodiscard]] bool overlaps(Extent other) const { return low <= other.high && other.low <= high; }
};

// Who decides where the lanes go.
enum class Form : uint8_t {
  Plain,     // the program
  Fragment,  // wmma, from a pointer and a stride
  Factor,    // the same, for A or B, which shared memory serves as it does ldmatrix
  Rows,      // the program names the rows of ldmatrix or stmatrix
  Bulk,      // a copy of one range
  Tensor,    // a tensor map
};

constexpr bool is_fragment(Form form) { return form == Form::Fragment || form == Form::Factor; }
// These pass the load and store units by, and so have no part in their counts.
constexpr bool is_bulk(Form form) { return form == Form::Bulk || form == Form::Tensor; }

// The accesses of one kind on one line.
struct Site {
  uint32_t place = 0;
  Memory memory = Memory::Global;
  Operation operation = Operation::Load;
  uint32_t width = 0;  // bytes for each lane
  bool is_float = false;
  Form form = Form::Plain;
  Traffic traffic;
  Request worst;
  Extent extent;  // in shared memory only
};

// Estimates, with caches that are empty when the launch starts. Counts are of the whole launch.
struct CacheTraffic {
  uint64_t l1_load_hits = 0;  // in sectors
  uint64_t l1_store_hits = 0;
  uint64_t l2_read_sectors = 0;
  uint64_t l2_write_sectors = 0;
  uint64_t l2_read_requests = 0;  // each within one line
  uint64_t l2_write_requests = 0;
  uint64_t l2_misses = 0;  // in sectors
  uint64_t dram_read_bytes = 0;
  uint64_t dram_write_bytes = 0;
  uint64_t lone_reads = 0;  // lines of which only one half came from DRAM
  uint64_t lone_writes = 0;
  uint64_t partial_writes = 0;  // sectors that had to be read before they were written back
  uint32_t l1_sampling = 1;     // the model saw one access in this many
  uint32_t l2_sampling = 1;
};

// A chain of dependent work: cycles in the SM, and waits for global or local memory.
struct Path {
  uint64_t cycles = 0;
  uint64_t trips = 0;

  // For comparing paths before the hit rates are known.
  [[nodiscard]] uint64_t nominal() const { return cycles + trips * 300; }
  bool operator<(const Path& other) const {
    return nominal() != other.nominal() ? nominal() < other.nominal() : trips < other.trips;
  }
};

struct Shape {
  std::array<uint32_t, 3> grid{1, 1, 1};
  std::array<uint32_t, 3> block{1, 1, 1};
  arch::BlockResources resources;
  bool registers_estimated = false;
  bool has_stack = true;     // false if ptxas has put all local arrays in registers
  uint32_t spill_bytes = 0;  // of a thread's stack that the PTX does not account for

  [[nodiscard]] uint64_t blocks() const { return uint64_t{grid[0]} * grid[1] * grid[2]; }
  [[nodiscard]] uint32_t warps_per_block() const { return (resources.threads + 31) / 32; }
};

// Of a launch whose counts are scaled up from some of its blocks.
struct Sampling {
  uint64_t blocks = 0;           // that were counted; 0 if all were
  uint32_t error = 0;            // in millionths: twice the standard error of the main counts
  bool depends_on_data = false;  // which way its branches go
};

struct Measurement {
  Shape shape;
  Sampling sampling;
  bool failed = false;  // a fault cut the launch short
  std::vector<LineCounts> lines;
  std::vector<Site> sites;
  CacheTraffic caches;
  Path all_blocks;  // the sum of each block's longest path
  Path longest_block;
  uint64_t atomic_cycles = 0;  // for which atomics keep the busiest slice of L2 to themselves

  [[nodiscard]] bool is_sampled() const { return sampling.blocks != 0; }
  [[nodiscard]] Counts totals() const {
    Counts sum;
    for (const LineCounts& line : lines) sum.add(line.counts);
    return sum;
  }
  // The sectors of global memory that bulk copies move.
  [[nodiscard]] uint64_t bulk_sectors() const {
    uint64_t sum = 0;
    for (const Site& site : sites)
      sum += site.memory == Memory::Global && is_bulk(site.form) ? site.traffic.units : 0;
    return sum;
  }
  // Without bulk copies.
  [[nodiscard]] Traffic traffic(Memory memory) const {
    Traffic sum;
    for (const Site& site : sites) {
      if (site.memory == memory && !is_bulk(site.form)) sum.add(site.traffic);
    }
    return sum;
  }
  [[nodiscard]] Traffic traffic(Memory memory, Operation operation) const {
    Traffic sum;
    for (const Site& site : sites) {
      if (site.memory == memory && site.operation == operation) sum.add(site.traffic);
    }
    return sum;
  }
};

}  // namespace softwarp::profile
