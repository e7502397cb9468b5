#include "profile/model/metrics.h"

#include <algorithm>
#include <climits>
#include <cmath>

namespace softwarp::profile {
namespace {

struct CachedNames {
  Memory memory;
  Operation operation;
  std::string_view requests, sectors;
};

constexpr CachedNames kCachedNames[] = {
    {Memory::Global, Operation::Load, "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
     "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"},
    {Memory::Global, Operation::Store, "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
     "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"},
    {Memory::Global, Operation::Atomic, "l1tex__t_requests_pipe_lsu_mem_global_op_atom.sum",
     "l1tex__t_sectors_pipe_lsu_mem_global_op_atom.sum"},
    {Memory::Global, Operation::Reduction, "l1tex__t_requests_pipe_lsu_mem_global_op_red.sum",
     "l1tex__t_sectors_pipe_lsu_mem_global_op_red.sum"},

    {Memory::Local, Operation::Load, "l1tex__t_requests_pipe_lsu_mem_local_op_ld.sum",
     "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum"},
    {Memory::Local, Operation::Store, "l1tex__t_requests_pipe_lsu_mem_local_op_st.sum",
     "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum"},
};

struct CounterName {
  Counter counter;
  std::string_view name;
  uint8_t flags;
};

constexpr CounterName kCounterNames[] = {
    {Counter::Instructions, "softwarp__ptx_inst_executed.sum", kBrief | kGated},
    {Counter::ThreadInstructions, "softwarp__ptx_thread_inst_executed.sum", kExact},
    {Counter::IssueSlots, "smsp__inst_executed.sum", kEstimate},
    {Counter::Branches, "smsp__sass_branch_targets.sum", kExact},
    {Counter::DivergentBranches, "smsp__sass_branch_targets_threads_divergent.sum", kGated},
    {Counter::Barriers, "softwarp__inst_executed_op_barrier.sum", kExact},
    {Counter::Fadd, "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum", kBrief},
    {Counter::Fmul, "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum", kBrief},
    {Counter::Ffma, "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum", kBrief},
    {Counter::Dadd, "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum", kBrief},
    {Counter::Dmul, "smsp__sass_thread_inst_executed_op_dmul_pred_on.sum", kBrief},
    {Counter::Dfma, "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum", kBrief},
    {Counter::Hadd, "smsp__sass_thread_inst_executed_op_hadd_pred_on.sum", kBrief},
    {Counter::Hmul, "smsp__sass_thread_inst_executed_op_hmul_pred_on.sum", kBrief},
    {Counter::Hfma, "smsp__sass_thread_inst_executed_op_hfma_pred_on.sum", kBrief},
    {Counter::TensorInstructions, "softwarp__ptx_inst_executed_op_tensor.sum", kExact},
    {Counter::TensorOperations, "sm__ops_path_tensor.sum", kBrief},
};

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
double rounded(double value) { return std::round(value * 100) / 100; }
double percent(double part, double whole) { return rounded(100 * ratio(part, whole)); }

class Metrics {
 public:
  explicit Metrics(const Measurement& measurement)
      : measurement_(measurement), counts_(measurement.totals()) {
    list_.reserve(96);
    for (const Site& site : measurement.sites) {
      if (is_bulk(site.form)) continue;
      if (site.memory == Memory::Shared && site.form != Form::Plain && site.form != Form::Fragment)
        by_rows_[static_cast<size_t>(site.operation)] += site.traffic.requests;
      if (site.memory == Memory::Global && site.operation == Operation::Copy)
        copies_ += site.traffic.requests;
      const bool is_load = site.memory == Memory::Global && site.operation == Operation::Copy;
      traffic(site.memory, is_load ? Operation::Load : site.operation).add(site.traffic);
      memories_[static_cast<size_t>(site.memory)].add(site.traffic);
    }
    add_cached();
    add_shared();
    add_instructions();
    if (!measurement.is_sampled()) return;
    for (Metric& metric : list_) metric.flags |= kEstimate;
  }

  void add_launch(const Machine& machine) {
    const Shape& shape = measurement_.shape;
    const arch::Architecture& architecture = *machine.architecture;
    const arch::Occupancy occupancy = arch::occupancy(architecture, shape.resources);
    const uint8_t by_registers = shape.registers_estimated ? kEstimate : kExact;
    const auto limit = [&](int blocks) {
      return blocks == INT_MAX ? occupancy.limit_blocks : blocks;
    };
    add("launch__grid_size", shape.blocks(), kBrief);
    add("launch__block_size", shape.resources.threads, kBrief);
    add("launch__registers_per_thread", shape.resources.registers, by_registers);
    add("softwarp__spill_bytes_per_thread", shape.spill_bytes, by_registers);
    add("launch__shared_mem_per_block_static", shape.resources.static_shared);
    add("launch__shared_mem_per_block_dynamic", shape.resources.dynamic_shared);
    add("launch__shared_mem_per_block_driver", architecture.shared_reserved);
    add("launch__occupancy_limit_blocks", occupancy.limit_blocks);
    add("launch__occupancy_limit_warps", occupancy.limit_warps);
    add("launch__occupancy_limit_registers", limit(occupancy.limit_registers), by_registers);
    add("launch__occupancy_limit_shared_mem", limit(occupancy.limit_shared));
    add("sm__maximum_warps_per_active_cycle_pct",
        percent(occupancy.warps, architecture.warps_per_sm), by_registers);
    add("launch__waves_per_multiprocessor",
        rounded(ratio(shape.blocks(), 1.0 * occupancy.blocks * machine.sms)), by_registers);
  }

  void add_estimates(const Machine& machine, const Estimate& estimate) {
    const CacheTraffic& caches = measurement_.caches;
    const uint64_t l1_sectors = all(Memory::Global).units + all(Memory::Local).units;
    const uint64_t l2_sectors = caches.l2_read_sectors + caches.l2_write_sectors;
    const uint64_t dram_bytes = caches.dram_read_bytes + caches.dram_write_bytes;
    add("l1tex__t_sector_hit_rate.pct",
        percent(caches.l1_load_hits + caches.l1_store_hits, l1_sectors), kEstimate);
    add("lts__t_sectors_op_read.sum", caches.l2_read_sectors, kEstimate);
    add("lts__t_sectors_op_write.sum", caches.l2_write_sectors, kEstimate);
    add("lts__t_sector_hit_rate.pct", percent(l2_sectors - caches.l2_misses, l2_sectors),
        kEstimate);
    add("dram__bytes_read.sum", caches.dram_read_bytes, kEstimate);
    add("dram__bytes_write.sum", caches.dram_write_bytes, kEstimate);
    add("dram__throughput.avg.pct_of_peak_sustained_elapsed",
        percent(dram_bytes, estimate.ns * machine.dram_bytes_per_ns), kEstimate);
    add("sm__warps_active.avg.pct_of_peak_sustained_active",
        percent(estimate.achieved_occupancy, 1), kEstimate);
    add("sm__cycles_elapsed.max", std::round(estimate.ns * machine.clock_ghz), kEstimate);
    add(kDuration, std::round(estimate.ns), kEstimate | kBrief | kGated);
  }

  std::vector<Metric> take() { return std::move(list_); }

 private:
  void add(std::string_view name, double value, uint8_t flags = kExact) {
    list_.push_back({name, value, flags});
  }
  Traffic& traffic(Memory memory, Operation operation) {
    return traffic_[static_cast<size_t>(memory)][static_cast<size_t>(operation)];
  }
  Traffic& all(Memory memory) { return memories_[static_cast<size_t>(memory)]; }

  void add_cached() {
    for (const CachedNames& names : kCachedNames) {
      add(names.requests, traffic(names.memory, names.operation).requests, kBrief);
      add(names.sectors, traffic(names.memory, names.operation).tags, kBrief);
    }
    add("memory_l2_theoretical_sectors_global", all(Memory::Global).units, kBrief | kGated);
    add("memory_l2_theoretical_sectors_global_ideal", all(Memory::Global).ideal_units, kBrief);
    add("memory_l2_theoretical_sectors_local", all(Memory::Local).units, kGated);
    add("memory_l2_theoretical_sectors_local_ideal", all(Memory::Local).ideal_units);
    add("smsp__inst_executed_op_global_ld.sum",
        traffic(Memory::Global, Operation::Load).requests - copies_);
    add("smsp__inst_executed_op_global_st.sum", traffic(Memory::Global, Operation::Store).requests);
    add("smsp__inst_executed_op_ldgsts.sum", copies_);
    const BulkBytes bulk = bulk_bytes(measurement_);
    add("l1tex__m_xbar2l1tex_read_bytes_mem_global_op_tma_ld.sum", bulk.loaded, kGated);
    add("l1tex__m_l1tex2xbar_write_bytes_mem_global_op_tma_st.sum", bulk.stored, kGated);
    add("l1tex__m_l1tex2xbar_write_bytes_mem_global_op_tma_red.sum", bulk.reduced, kGated);
  }

  void add_shared() {
    const Traffic& loads = traffic(Memory::Shared, Operation::Load);
    const Traffic& stores = traffic(Memory::Shared, Operation::Store);
    Traffic atomics = traffic(Memory::Shared, Operation::Atomic);
    atomics.add(traffic(Memory::Shared, Operation::Reduction));
    add("smsp__inst_executed_op_shared_ld.sum",
        loads.requests - by_rows_[static_cast<size_t>(Operation::Load)]);
    add("smsp__inst_executed_op_shared_st.sum",
        stores.requests - by_rows_[static_cast<size_t>(Operation::Store)]);
    add("smsp__inst_executed_op_shared_atom.sum", atomics.requests);
    add("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum", loads.units);
    add("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_st.sum", stores.units);
    add("l1tex__data_pipe_lsu_wavefronts_mem_shared_op_atom.sum", atomics.units);
    add("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum",
        loads.units - loads.ideal_units);
    add("l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum",
        stores.units - stores.ideal_units);
    add("memory_l1_wavefronts_shared", all(Memory::Shared).units, kBrief | kGated);
    add("memory_l1_wavefronts_shared_ideal", all(Memory::Shared).ideal_units, kBrief);
  }

  void add_instructions() {
    for (const CounterName& entry : kCounterNames) {
      add(entry.name, counts_[entry.counter], entry.flags);
    }
    const double lanes =
        ratio(counts_[Counter::ThreadInstructions], counts_[Counter::Instructions]);
    add("smsp__thread_inst_executed_per_inst_executed.ratio", rounded(lanes));
    add("smsp__thread_inst_executed.sum", std::round(lanes * counts_[Counter::IssueSlots]),
        kEstimate);
    add("smsp__sass_average_branch_targets_threads_uniform.pct",
        percent(counts_[Counter::Branches] - counts_[Counter::DivergentBranches],
                counts_[Counter::Branches]));
  }

  const Measurement& measurement_;
  Counts counts_;
  std::array<std::array<Traffic, 5>, 3> traffic_;  // by memory and operation
  std::array<Traffic, 3> memories_;
  std::array<uint64_t, 5> by_rows_{};  // requests of ldmatrix and stmatrix, by operation
  uint64_t copies_ = 0;
  std::vector<Metric> list_;
};

}  // namespace

std::vector<Metric> count_metrics(const Measurement& measurement) {
  return Metrics(measurement).take();
}

std::vector<Metric> launch_metrics(const Measurement& measurement, const Machine& machine,
                                   const Estimate& estimate) {
  Metrics metrics(measurement);
  metrics.add_launch(machine);
  metrics.add_estimates(machine, estimate);
  return metrics.take();
}

// A tensor load brings its whole box, even the part that lies outside the tensor.
BulkBytes bulk_bytes(const Measurement& measurement) {
  BulkBytes bytes;
  for (const Site& site : measurement.sites) {
    if (!is_bulk(site.form)) continue;
    const bool is_load = site.operation == Operation::Copy;
    if (is_load && site.form == Form::Tensor) {
      bytes.loaded += site.memory == Memory::Shared ? site.traffic.bytes : 0;
    } else if (site.memory == Memory::Global) {
      uint64_t& sum = is_load                     ? bytes.loaded
                      : is_atomic(site.operation) ? bytes.reduced
                                                  : bytes.stored;
      sum += site.traffic.units * kSectorBytes;
    }
  }
  return bytes;
}

Roofline roofline_of(const Counts& totals, const Machine& machine) {
  const auto operations = [&](Counter add, Counter multiply, Counter fused) {
    return static_cast<double>(totals[add] + totals[multiply] + 2 * totals[fused]);
  };
  const double tensor = totals[Counter::TensorOperations];
  const std::array<Roofline, 4> kinds = {{
      {"fp32", operations(Counter::Fadd, Counter::Fmul, Counter::Ffma),
       machine.per_second(2 * machine.fp32_lanes)},
      {"fp64", operations(Counter::Dadd, Counter::Dmul, Counter::Dfma),
       machine.per_second(2 * machine.fp64_lanes)},
      {"fp16", static_cast<double>(totals[Counter::HalfOperations]),
       machine.per_second(4 * machine.fp32_lanes)},
      {"tensor", tensor,
       machine.per_second(machine.tensor_products * ratio(tensor, totals[Counter::TensorWork]))},
  }};
  return std::ranges::max(
      kinds, {}, [](const Roofline& kind) { return ratio(kind.operations, kind.peak_per_second); });
}

}  // namespace softwarp::profile
