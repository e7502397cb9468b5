#include "profile/count/dataflow.h"

namespace softwarp::profile {
namespace {

bool tells_lanes_apart(const ir::Instruction& instruction) {
  if (instruction.op == ir::Op::ReadSpecial) return instruction.special <= ir::Special::Warp;
  if (instruction.op == ir::Op::Load) return instruction.space == ir::Space::Local;
  return instruction.op == ir::Op::Atomic || instruction.op == ir::Op::Call;
}

}  // namespace

std::vector<bool> needed_registers(const ir::Kernel& kernel) {
  std::vector<std::vector<const ir::Instruction*>> makers(kernel.registers.size());
  std::vector<const ir::Instruction*> work;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      if (ir::traits_of(instruction) != ir::kPure) work.push_back(&instruction);
      for (const ir::Value result : instruction.results)
        makers[result.reg()].push_back(&instruction);
    }
  }
  std::vector<bool> needed(kernel.registers.size());
  while (!work.empty()) {
    const ir::Instruction& instruction = *work.back();
    work.pop_back();
    for (const ir::Value operand : instruction.operands) {
      if (operand.is_constant || needed[operand.reg()]) continue;
      needed[operand.reg()] = true;
      work.insert(work.end(), makers[operand.reg()].begin(), makers[operand.reg()].end());
    }
  }
  return needed;
}

std::vector<bool> varying_registers(const ir::Kernel& kernel) {
  std::vector<std::vector<const ir::Instruction*>> users(kernel.registers.size());
  std::vector<const ir::Instruction*> work;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      if (tells_lanes_apart(instruction)) work.push_back(&instruction);
      for (const ir::Value operand : instruction.operands) {
        if (!operand.is_constant) users[operand.reg()].push_back(&instruction);
      }
    }
  }
  std::vector<bool> varying(kernel.registers.size());
  while (!work.empty()) {
    const ir::Instruction& instruction = *work.back();
    work.pop_back();
    for (const ir::Value result : instruction.results) {
      if (varying[result.reg()]) continue;
      varying[result.reg()] = true;
      work.insert(work.end(), users[result.reg()].begin(), users[result.reg()].end());
    }
  }
  return varying;
}

}  // namespace softwarp::profile
