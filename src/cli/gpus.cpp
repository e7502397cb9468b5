#include <fmt/core.h>

#include "arch/gpu.h"
#include "cli/command.h"
#include "support/text.h"

namespace softwarp::cli {
namespace {

void print_list() {
  constexpr const char* kLine = "{:<18}{:<8}{:<11}{:>4}{:>12}  {}\n";
  fmt::print(kLine, "ID", "Target", "Family", "SMs", "Memory", "Product");
  for (const arch::Gpu& gpu : arch::gpus())
    fmt::print(kLine, gpu.id, arch::Target{gpu.capability()}.real_name(), gpu.architecture->family,
               gpu.sms, fmt::format("{} MiB", gpu.memory_bytes >> 20),
               gpu.product + (gpu.id == arch::kDefaultGpu ? " (the default)" : ""));
}

std::string features(const arch::Architecture& a) {
  const std::pair<bool, const char*> all[] = {
      {a.managed_memory, "managed memory"},
      {a.dynamic_parallelism, "dynamic parallelism"},
      {a.fp16, "FP16"},
      {a.independent_threads, "independent threads"},
      {a.tensor_cores, "tensor cores"},
      {a.cp_async, "cp.async"},
      {a.bf16_tf32, "BF16, TF32"},
      {a.fp8, "FP8"},
      {a.clusters, "clusters"},
      {a.tma, "TMA"},
      {a.dpx, "DPX"},
      {a.wgmma, "wgmma"},
      {a.tcgen05, "tcgen05"},
  };
  std::vector<std::string> list;
  for (const auto& [present, name] : all)
    if (present) list.emplace_back(name);
  return join(list, ", ");
}

template <typename... Values>
void row(const char* label, fmt::format_string<Values...> format, Values&&... values) {
  const std::string text = fmt::format(format, std::forward<Values>(values)...);
  if (!text.empty()) fmt::print("  {:<42}{}\n", std::string(label) + ":", text);
}

void print_one(const arch::Gpu& gpu) {
  const arch::Architecture& a = *gpu.architecture;
  fmt::print("{}: \"{}\"\n", gpu.id, gpu.device_name);
  row("Compute capability", "{} ({})", arch::capability_name(a.capability), a.family);
  row("Toolkits that compile for it", "CUDA {} {}", a.first_cuda.name(),
      a.last_cuda ? "to " + a.last_cuda->name() : "and later");
  row("Global memory", "{} MiB ({} bytes)", gpu.memory_bytes >> 20, gpu.memory_bytes);
  row("Multiprocessors", "{}", gpu.sms);
  if (a.fp32_lanes != 0)
    row("CUDA cores", "{} ({} per multiprocessor)", gpu.sms * a.fp32_lanes, a.fp32_lanes);
  row("GPU clock", "{} MHz", gpu.clock_mhz);
  row("Memory clock", "{} MHz", gpu.memory_clock_mhz);
  row("Memory bus width", "{} bits", gpu.bus_bits);
  row("Memory bandwidth", "{} GB/s", gpu.bandwidth_gbs);
  row("L2 cache", "{} bytes", gpu.l2_bytes);
  row("Constant memory", "{} bytes", arch::kConstantMemory);
  row("Shared memory per block", "{} bytes ({} with opt-in)", arch::kSharedPerBlock,
      a.shared_per_block_optin);
  row("Shared memory per multiprocessor", "{} bytes", a.shared_per_sm);
  row("Registers per thread", "{}", a.regs_per_thread);
  row("Registers per block", "{}", a.regs_per_block);
  row("Registers per multiprocessor", "{}", a.regs_per_sm);
  row("Warp size", "{}", arch::kWarpSize);
  row("Maximum threads per block", "{}", arch::kMaxThreadsPerBlock);
  row("Maximum threads per multiprocessor", "{}", a.threads_per_sm);
  row("Maximum blocks per multiprocessor", "{}", a.blocks_per_sm);
  row("Maximum block size (x, y, z)", "({}, {}, {})", arch::kMaxBlockDim[0], arch::kMaxBlockDim[1],
      arch::kMaxBlockDim[2]);
  row("Maximum grid size (x, y, z)", "({0}, {1}, {1})", a.max_grid_dim_x, arch::kMaxGridDimYZ);
  row("Integrated with the host's memory", "{}", gpu.integrated ? "yes" : "no");
  row("ECC", "{}", gpu.ecc ? "yes" : "no");
  if (gpu.nvlink_gbs > 0) row("NVLink", "{} GB/s", gpu.nvlink_gbs);
  row("Features", "{}", features(a));

  std::vector<std::string> profiles;
  for (const arch::Gpu& instance : arch::mig_instances(gpu))
    profiles.push_back(instance.mig_profile);
  row("MIG profiles (--gpu ID:PROFILE)", "{}", join(profiles, ", "));
  row("Not published, and estimated here", "{}", join(gpu.estimated, ", "));
}

int show_gpus(const Arguments& arguments) {
  if (arguments.operands.empty())
    print_list();
  else
    print_one(arch::find_gpu(arguments.operands[0]));
  return 0;
}

}  // namespace

Command gpus_command() {
  return {.name = "gpus",
          .summary = "List the virtual GPUs, or show one in full",
          .operands = Operands::optional,
          .operand_name = "[ID]",
          .examples = {"softwarp gpus", "softwarp gpus t4", "softwarp gpus a100:1g.10gb"},
          .run = show_gpus};
}

}  // namespace softwarp::cli
