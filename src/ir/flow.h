// The edges between blocks, and the places where they name registers.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "ir/ir.h"

namespace softwarp::ir {

inline constexpr uint32_t kNone = ~0U;

// Works on const and on mutable instructions.
template <class AnyInstruction>
auto targets_of(AnyInstruction& instruction) {
  const size_t count = instruction.op == Op::Branch ? 2 : instruction.op == Op::Jump ? 1 : 0;
  return std::span(instruction.targets.data(), count);
}

inline std::span<const uint32_t> successors(const Block& block) {
  return targets_of(block.code.back());
}

inline Instruction jump_to(uint32_t target, uint32_t origin) {
  return {.op = Op::Jump, .origin = origin, .targets = {target, 0}};
}

inline Instruction move_to(Value target, Value source, uint32_t origin) {
  return {.op = Op::Move,
          .type = unsigned_type(target.width),
          .origin = origin,
          .results = {target},
          .operands = {source}};
}

struct Edge {
  uint32_t from = 0;
  uint32_t side = 0;  // which of the terminator's targets
};

// For each block, ascending.
std::vector<std::vector<Edge>> incoming_edges(const Kernel& kernel);

// Calls `read(register, index)` and `write(register, index)` in the order in which a lane does,
// with the instruction's index in the block. Parameters count as the first instruction's, and
// arguments as the terminator's.
template <class AnyBlock, class Read, class Write>
void for_each_register(AnyBlock& block, const Read& read, const Write& write) {
  const auto read_all = [&](auto& values, uint32_t index) {
    for (auto& value : values)
      if (!value.is_constant) read(value, index);
  };
  for (auto& parameter : block.parameters) write(parameter, 0);
  for (uint32_t index = 0; index < block.code.size(); ++index) {
    read_all(block.code[index].operands, index);
    for (auto& result : block.code[index].results) write(result, index);
  }
  for (auto& arguments : block.arguments) read_all(arguments, block.code.size() - 1);
}

// Keeps these blocks, in this order.
void reorder_blocks(Kernel& kernel, const std::vector<uint32_t>& order);

// Keeps the parameters whose register is marked, and the arguments for them.
void keep_parameters(Kernel& kernel, const std::vector<bool>& is_kept);

// An instruction's number, counting through the kernel, is its pc. This gives the pc of each
// block's first instruction, and then the total.
std::vector<uint32_t> block_starts(const Kernel& kernel);

}  // namespace softwarp::ir
