// A stand-in for ptxas's count of registers.
#include <algorithm>
#include <vector>

#include "ptx/liveness.h"
#include "ptx/program.h"

namespace softwarp::ptx {
namespace {

constexpr uint32_t kRegistersPerSm = 65536;
constexpr uint32_t kMostRegisters = 255;
constexpr uint32_t kOverhead = 16;  // what ptxas typically spends on scheduling and addresses
constexpr uint32_t kGrain = 8;

// Constants, parameters and the like are operands or are made again on the GPU, and take no room.
std::vector<uint8_t> weigh_registers(const ir::Kernel& kernel) {
  std::vector<uint8_t> writes(kernel.registers.size());
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      for (const ir::Value result : instruction.results)
        writes[result.reg()] += writes[result.reg()] < 2 ? 1 : 0;
    }
  }
  std::vector<uint8_t> weights;
  weights.reserve(writes.size());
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
      for (const ir::Value result : instruction.results) {
        if (writes[result.reg()] == 1) weights[result.reg()] = 0;
      }
    }
  }
  return weights;
}

uint32_t peak_pressure(const ir::Kernel& kernel) {
  const std::vector<uint8_t> weights = weigh_registers(kernel);
  const Liveness liveness(kernel, {.end_register = static_cast<uint32_t>(weights.size())});
  std::vector<uint32_t> live_in_block(weights.size(), ~0U);
  uint32_t peak = 0;
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    uint32_t pressure = 0;
    const auto set_live = [&](ir::Value value, bool live) {
      if (value.is_constant || (live_in_block[value.reg()] == block) == live) return;
      live_in_block[value.reg()] = live ? block : ~0U;
      pressure = live ? pressure + weights[value.reg()] : pressure - weights[value.reg()];
    };
    for (const ir::Value value : liveness.live_out_of(block)) set_live(value, true);
    const std::vector<ir::Instruction>& code = kernel.blocks[block].code;
    for (auto instruction = code.rbegin(); instruction != code.rend(); ++instruction) {
      for (const ir::Value value : instruction->results) set_live(value, false);
      for (const ir::Value value : instruction->operands) set_live(value, true);
      peak = std::max(peak, pressure);
    }
  }
  return peak;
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
