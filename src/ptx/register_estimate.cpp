// A stand-in for ptxas's count of registers.
#include <algorithm>
#include <numeric>
#include <vector>

#include "ir/analysis/liveness.h"
#include "ir/passes/passes.h"
#include "ptx/program.h"

namespace softwarp::ptx {
namespace {

constexpr uint32_t kRegistersPerSm = 65536;
constexpr uint32_t kMostRegisters = 255;
constexpr uint32_t kOverhead = 16;  // what ptxas typically spends on scheduling and addresses
constexpr uint32_t kGrain = 8;

// Constants, parameters and the like are operands or are made again on the GPU, and take no room.
std::vector<uint8_t> weigh_registers(const ir::Kernel& kernel) {
  std::vector<uint8_t> weights;
  weights.reserve(kernel.registers.size());
  for (const ir::Width width : kernel.registers) weights.push_back(static_cast<uint8_t>(width));
  const auto is_free = [&](ir::Value value) {
    return value.is_constant || (value.width != ir::Width::Pred && weights[value.reg()] == 0);
  };
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      const bool is_cheap =
          traits_of(instruction) == ir::kPure ||
          (instruction.op == ir::Op::Load && instruction.space == ir::Space::Param);
      if (!is_cheap || !std::ranges::all_of(instruction.operands, is_free)) continue;
      for (const ir::Value result : instruction.results) weights[result.reg()] = 0;
    }
  }
  return weights;
}

uint32_t peak_pressure(const ir::Kernel& lowered) {
  ir::Kernel kernel{.blocks = lowered.blocks, .registers = lowered.registers};
  ir::order_blocks(kernel);
  ir::enter_ssa(kernel);
  const std::vector<uint8_t> weights = weigh_registers(kernel);
  const ir::Liveness liveness(kernel, ir::Loops(kernel));
  // How the pressure changes at each position.
  std::vector<int> changes(ir::writing_at(liveness.pc_of(kernel.blocks.size())));
  for (size_t reg = 0; reg < weights.size(); ++reg) {
    const ir::LiveRange range = liveness.ranges()[reg];
    if (range.is_empty()) continue;
    changes[range.first] += weights[reg];
    changes[range.last + 1] -= weights[reg];
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return std::ranges::max(changes);
}

}  // namespace

uint32_t estimate_registers(const ir::Kernel& kernel, const LaunchBounds& bounds) {
  uint32_t limit =
      bounds.max_registers == 0 ? kMostRegisters : std::min(bounds.max_registers, kMostRegisters);
  const auto& shape =
      bounds.required_threads[0] != 0 ? bounds.required_threads : bounds.max_threads;
  if (shape[0] != 0) {
    uint32_t share = kRegistersPerSm / std::max(bounds.min_blocks_per_sm, 1U);
    for (const uint32_t length : shape) share /= length;
    limit = std::min(limit, std::max(share / kGrain * kGrain, 2 * kGrain));
  }
  return std::min(peak_pressure(kernel) + kOverhead, limit);
}

}  // namespace softwarp::ptx
