#include "arch/occupancy.h"

#include <fmt/core.h>

#include <climits>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/command.h"
#include "cli/launch.h"
#include "profile/advice/advice.h"

namespace softwarp::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kDefaultRegisters = 32;

double percent(const arch::Architecture& architecture, const arch::Occupancy& occupancy) {
  return 100.0 * occupancy.warps / architecture.warps_per_sm;
}

std::string limit_text(int blocks) { return blocks == INT_MAX ? "any" : std::to_string(blocks); }

Json as_json(const arch::Architecture& architecture, const arch::BlockResources& block) {
  const arch::Occupancy result = arch::occupancy(architecture, block);
  const auto limit = [](int blocks) { return blocks == INT_MAX ? Json() : Json(blocks); };
  return {{"threads", block.threads},
          {"blocks_per_sm", result.blocks},
          {"warps_per_sm", result.warps},
          {"occupancy_pct", std::round(100 * percent(architecture, result)) / 100},
          {"limited_by", profile::occupancy_limiter(result)},
          {"limits", Json{{"warps", result.limit_warps},
                          {"registers", limit(result.limit_registers)},
                          {"shared", limit(result.limit_shared)},
                          {"blocks", result.limit_blocks},
                          {"barriers", limit(result.limit_barriers)}}}};
}

void print_json(const arch::Architecture& architecture, const arch::BlockResources& block,
                const std::vector<arch::BlockResources>& sweep) {
  Json answer = {{"capability", arch::capability_name(architecture.capability)},
                 {"registers", block.registers},
                 {"shared", block.dynamic_shared},
                 {"result", block.threads != 0 ? as_json(architecture, block) : Json()},
                 {"sweep", Json::array()}};
  for (const auto& row : sweep) answer["sweep"].push_back(as_json(architecture, row));
  fmt::print("{}\n", answer.dump(2));
}

void print_one(const arch::Gpu& gpu, const arch::BlockResources& block) {
  const arch::Architecture& architecture = *gpu.architecture;
  const arch::Occupancy result = arch::occupancy(architecture, block);
  if (result.blocks == 0) {
    fmt::print("A block of {} threads cannot launch: it needs more {} than there is room for.\n",
               block.threads, profile::occupancy_limiter(result));
  } else {
    fmt::print("Occupancy {:.1f}% with {} threads a block: {} of {} warps an SM, limited by {}.\n",
               percent(architecture, result), block.threads, result.warps,
               architecture.warps_per_sm, profile::occupancy_limiter(result));
    fmt::print("Blocks: {} on an SM, {} in a wave.\n", result.blocks, result.blocks * gpu.sms);
  }
  constexpr const char* kLine = "  {:<15}{:>10}{:>10}{:>17}\n";
  fmt::print("\n");
  fmt::print(kLine, "Resource", "A block", "An SM", "Blocks that fit");
  fmt::print(kLine, "warps", (block.threads + 31) / 32, architecture.warps_per_sm,
             result.limit_warps);
  fmt::print(kLine, "registers", result.registers_per_block, architecture.regs_per_sm,
             limit_text(result.limit_registers));
  fmt::print(kLine, "shared memory", result.shared_per_block, result.shared_per_sm,
             limit_text(result.limit_shared));
  fmt::print(kLine, "blocks", 1, result.limit_blocks, result.limit_blocks);
}

void print_sweep(const arch::Architecture& architecture,
                 const std::vector<arch::BlockResources>& sweep) {
  constexpr const char* kLine = "  {:>7}{:>8}{:>7}{:>11}  {:<22}{}\n";
  fmt::print(kLine, "Threads", "Blocks", "Warps", "Occupancy", "", "Limited by");
  int most_warps = 0;
  std::string best;
  for (const arch::BlockResources& block : sweep) {
    const arch::Occupancy result = arch::occupancy(architecture, block);
    const double share = percent(architecture, result);
    fmt::print(kLine, block.threads, result.blocks, result.warps, fmt::format("{:.1f}%", share),
               std::string(static_cast<size_t>(share / 5), '#'),
               profile::occupancy_limiter(result));
    if (result.warps > most_warps) best.clear();
    most_warps = std::max(most_warps, result.warps);
    if (result.warps == most_warps)
      best += fmt::format("{}{}", best.empty() ? "" : ", ", block.threads);
  }
  if (most_warps == 0) {
    fmt::print("\nNo block of any size can launch.\n");
  } else {
    fmt::print("\nThe highest occupancy comes with {} threads a block.\n", best);
  }
}

int calculate(const Arguments& arguments) {
  const arch::Gpu gpu = chosen_gpu(arguments);
  const arch::Architecture& architecture = *gpu.architecture;
  const auto number = [&](const char* option, int least, int most, int otherwise) {
    return static_cast<int>(arguments.integer(option, least, most).value_or(otherwise));
  };
  const arch::BlockResources block{
      .threads = number("--threads", 1, arch::kMaxThreadsPerBlock, 0),
      .registers = number("--registers", 0, architecture.regs_per_thread, kDefaultRegisters),
      .dynamic_shared = static_cast<size_t>(number("--shared", 0, INT_MAX, 0)),
      .shared_opt_in = true,
      .carveout_percent = number("--carveout", 0, 100, -1),
      .barriers = number("--barriers", 0, 16, 1)};
  std::vector<arch::BlockResources> sweep;
  if (block.threads == 0 || arguments.has("--sweep")) {
    for (int threads = 32; threads <= arch::kMaxThreadsPerBlock; threads += 32) {
      sweep.emplace_back(block).threads = threads;
    }
  }

  if (arguments.has("--json")) {
    print_json(architecture, block, sweep);
  } else {
    fmt::print("{} (sm_{}), {} registers a thread, {} bytes of shared memory a block\n\n",
               gpu.product, architecture.capability, block.registers, block.dynamic_shared);
    if (block.threads != 0) print_one(gpu, block);
    if (block.threads != 0 && !sweep.empty()) fmt::print("\n");
    if (!sweep.empty()) print_sweep(architecture, sweep);
  }
  const arch::BlockResources& smallest = block.threads != 0 ? block : sweep.front();
  return arch::occupancy(architecture, smallest).blocks == 0 ? kFoundProblem : 0;
}

}  // namespace

Command occupancy_command() {
  return {.name = "occupancy",
          .summary = "Calculate how many blocks fit on an SM, and what limits them",
          .options = {{"--gpu", "ID", "An id from `softwarp gpus`, a target or a JSON file (h100)",
                       "SOFTWARP_GPU"},
                      {"--threads", "N", "Threads a block; without it, every multiple of 32"},
                      {"--registers", "N", "Registers a thread, as `nvcc -Xptxas -v` shows (32)"},
                      {"--shared", "BYTES", "Shared memory a block, static and dynamic (0)"},
                      {"--carveout", "PERCENT", "The preferred share of shared memory"},
                      {"--barriers", "N", "Named barriers a block (1)"},
                      {"--sweep", "", "Compare block sizes even with --threads"},
                      {"--json", "", "Print JSON"}},
          .examples = {"softwarp occupancy --threads 256 --registers 40 --shared 8192",
                       "softwarp occupancy --gpu sm_86 --registers 72"},
          .run = calculate};
}

}  // namespace softwarp::cli
