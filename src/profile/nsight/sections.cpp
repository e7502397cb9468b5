#include "profile/nsight/sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "profile/settings.h"
#include "support/text.h"

namespace softwarp::profile::nsight {

std::span<const Section> sections() {
  static const std::vector<Section> all = {
      {"SpeedOfLight",
       "GPU Speed Of Light Throughput",
       "basic,default,detailed,full,roofline",
       {{"SM Frequency", "gpc__cycles_elapsed.avg.per_second"},
        {"Elapsed Cycles", "gpc__cycles_elapsed.max"},
        {"Memory Throughput", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"},
        {"DRAM Throughput", "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed"},
        {"Duration", "gpu__time_duration.sum"},
        {"L1/TEX Cache Throughput", "l1tex__throughput.avg.pct_of_peak_sustained_active"},
        {"L2 Cache Throughput", "lts__throughput.avg.pct_of_peak_sustained_elapsed"},
        {"SM Active Cycles", "sm__cycles_active.avg"},
        {"Compute (SM) Throughput", "sm__throughput.avg.pct_of_peak_sustained_elapsed"}}},
      {"SpeedOfLight_RooflineChart",
       "GPU Speed Of Light Roofline Chart",
       "detailed,full,roofline",
       {{"FP32 Additions", "smsp__sass_thread_inst_executed_op_fadd_pred_on.sum"},
        {"FP32 Multiplications", "smsp__sass_thread_inst_executed_op_fmul_pred_on.sum"},
        {"FP32 Multiply-Adds", "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum"},
        {"FP64 Additions", "smsp__sass_thread_inst_executed_op_dadd_pred_on.sum"},
        {"FP64 Multiplications", "smsp__sass_thread_inst_executed_op_dmul_pred_on.sum"},
        {"FP64 Multiply-Adds", "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum"},
        {"Tensor Operations", "sm__ops_path_tensor.sum"},
        {"DRAM Traffic", "dram__bytes.sum"}}},
      {"ComputeWorkloadAnalysis",
       "Compute Workload Analysis",
       "detailed,full",
       {{"Executed Ipc Active", "sm__inst_executed.avg.per_cycle_active"},
        {"Executed Ipc Elapsed", "sm__inst_executed.avg.per_cycle_elapsed"},
        {"Issue Slots Busy", "sm__inst_issued.avg.pct_of_peak_sustained_elapsed"},
        {"SM Busy", "sm__instruction_throughput.avg.pct_of_peak_sustained_elapsed"}},
       {"fp64", "division", "tensor-cores", "warpgroup"}},
      {"MemoryWorkloadAnalysis",
       "Memory Workload Analysis",
       "detailed,full",
       {{"Memory Throughput", "dram__bytes.sum.per_second"},
        {"Mem Busy", "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed"},
        {"L1/TEX Hit Rate", "l1tex__t_sector_hit_rate.pct"},
        {"L2 Hit Rate", "lts__t_sector_hit_rate.pct"},
        {"Mem Pipes Busy", "sm__memory_throughput.avg.pct_of_peak_sustained_elapsed"}},
       {"local-memory", "spills", "atomic-contention", "narrow-access", "tiling", "register-tiling",
        "block-tiling"}},
      {"MemoryWorkloadAnalysis_Chart",
       "Memory Workload Analysis Chart",
       "detailed,full",
       {{"L1 Requests", "l1tex__t_requests.sum"},
        {"L2 Sectors Read", "lts__t_sectors_op_read.sum"},
        {"L2 Sectors Written", "lts__t_sectors_op_write.sum"},
        {"DRAM Bytes Read", "dram__bytes_read.sum"},
        {"DRAM Bytes Written", "dram__bytes_write.sum"}}},
      {"MemoryWorkloadAnalysis_Tables",
       "Memory Workload Analysis Tables",
       "full",
       {{"Global Load Requests", "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum"},
        {"Global Load Sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"},
        {"Global Store Requests", "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum"},
        {"Global Store Sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"},
        {"Shared Wavefronts", "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"},
        {"Shared Bank Conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum"}}},
      {"SchedulerStats",
       "Scheduler Statistics",
       "full",
       {{"One or More Eligible", "smsp__issue_active.avg.pct_of_peak_sustained_active"},
        {"Issued Warp Per Scheduler", "smsp__issue_active.avg.per_cycle_active"},
        {"Active Warps Per Scheduler", "smsp__warps_active.avg.per_cycle_active"}},
       {"memory-latency"}},
      {"WarpStateStats",
       "Warp State Statistics",
       "full",
       {{"Avg. Active Threads Per Warp", "smsp__thread_inst_executed_per_inst_executed.ratio"}},
       {"divergence"}},
      {"InstructionStats",
       "Instruction Statistics",
       "full",
       {{"Avg. Executed Instructions Per Scheduler", "smsp__inst_executed.avg"},
        {"Executed Instructions", "smsp__inst_executed.sum"}}},
      {"LaunchStats",
       "Launch Statistics",
       "basic,default,detailed,full",
       {{"Block Size", "launch__block_size"},
        {"Grid Size", "launch__grid_size"},
        {"Registers Per Thread", "launch__registers_per_thread"},
        {"Driver Shared Memory Per Block", "launch__shared_mem_per_block_driver"},
        {"Dynamic Shared Memory Per Block", "launch__shared_mem_per_block_dynamic"},
        {"Static Shared Memory Per Block", "launch__shared_mem_per_block_static"},
        {"# SMs", "launch__sm_count"},
        {"Threads", "launch__thread_count"},
        {"Waves Per SM", "launch__waves_per_multiprocessor"}},
       {"partial-warps", "small-grid", "tail", "short-blocks", "launch-overhead"}},
      {"Occupancy",
       "Occupancy",
       "basic,default,detailed,full",
       {{"Block Limit SM", "launch__occupancy_limit_blocks"},
        {"Block Limit Registers", "launch__occupancy_limit_registers"},
        {"Block Limit Shared Mem", "launch__occupancy_limit_shared_mem"},
        {"Block Limit Warps", "launch__occupancy_limit_warps"},
        {"Theoretical Active Warps per SM", "sm__maximum_warps_avg_per_active_cycle"},
        {"Theoretical Occupancy", "sm__maximum_warps_per_active_cycle_pct"},
        {"Achieved Occupancy", "sm__warps_active.avg.pct_of_peak_sustained_active"},
        {"Achieved Active Warps Per SM", "sm__warps_active.avg.per_cycle_active"}},
       {"occupancy"}},
      {"WorkloadDistribution",
       "GPU and Memory Workload Distribution",
       "basic,default,detailed,full,roofline",
       {{"Average SM Active Cycles", "sm__cycles_active.avg"},
        {"Total SM Elapsed Cycles", "sm__cycles_elapsed.sum"}}},
      {"SourceCounters",
       "Source Counters",
       "detailed,full",
       {{"Branch Instructions", "smsp__inst_executed_op_branch.sum"},
        {"Branch Efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct"},
        {"Avg. Divergent Branches", "smsp__sass_branch_targets_threads_divergent.avg"}},
       {"uncoalesced-load", "uncoalesced-store", "uncoalesced-atomic", "misaligned",
        "bank-conflict", "split-copy"}},
  };
  return all;
}

const Section* find_section(std::string_view id) {
  const auto found = std::ranges::find(sections(), id, &Section::id);
  return found != sections().end() ? &*found : nullptr;
}

std::vector<std::string> choose_sections(const std::vector<std::string>& ids,
                                         const std::vector<std::string>& sets) {
  const auto is_named = [](const Section& section, const std::string& id) {
    if (!id.starts_with("regex:")) return section.id == id;
    return search(id.substr(id.find(':') + 1), std::string(section.id)) == true;
  };
  const auto is_in = [](const Section& section, const std::string& set) {
    return std::ranges::count(split(section.sets, ','), set) != 0;
  };
  std::vector<bool> is_chosen(sections().size());
  const auto choose = [&](const std::vector<std::string>& names, auto holds,
                          std::string_view what) {
    for (const std::string& name : names) {
      if (std::ranges::none_of(sections(), [&](const Section& one) { return holds(one, name); })) {
        throw std::runtime_error(
            fmt::format("Softwarp's ncu has no {0} {1}; `ncu --list-{0}s` lists those that it has",
                        what, printable(name)));
      }
      for (size_t i = 0; i < is_chosen.size(); ++i)
        is_chosen[i] = is_chosen[i] || holds(sections()[i], name);
    }
  };
  choose(ids, is_named, "section");
  choose(sets, is_in, "set");
  std::vector<std::string> chosen;
  for (size_t i = 0; i < is_chosen.size(); ++i) {
    if (is_chosen[i]) chosen.emplace_back(sections()[i].id);
  }
  return chosen;
}

}  // namespace softwarp::profile::nsight
