#include <iterator>

#include "ir/flow.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// Bounds the work in a cycle of empty blocks.
constexpr int kMostHops = 16;
// A block that passes more on is one of the stages that order_blocks() has put before a large join.
constexpr size_t kMostArguments = 32;

void skip_empty_blocks(Kernel& kernel, Block& block) {
  const auto targets = targets_of(block.code.back());
  for (size_t side = 0; side < targets.size(); ++side)
    for (int hops = 0; hops < kMostHops; ++hops) {
      const Block& next = kernel.blocks[targets[side]];
      if (next.code[0].op != Op::Jump || !next.parameters.empty() || &next == &block ||
          next.arguments[0].size() > kMostArguments)
        break;
      block.arguments[side] = next.arguments[0];
      targets[side] = next.code[0].targets[0];
    }
}

void decide_branch(Kernel& kernel, Block& block) {
  const Instruction branch = block.code.back();
  const Value condition = branch.operands[0];
  if (!condition.is_constant && branch.targets[0] != branch.targets[1]) return;
  const size_t side = condition.is_constant && condition.bits == 0 ? 1 : 0;
  block.code.pop_back();
  std::vector<Value> arguments = block.arguments[side];
  for (size_t i = 0; i < arguments.size() && !condition.is_constant; ++i) {
    if (arguments[i] == block.arguments[1][i]) continue;
    const Value chosen = kernel.add_register(arguments[i].width);
    block.code.push_back({.op = Op::Select,
                          .type = unsigned_type(chosen.width),
                          .origin = branch.origin,
                          .results = {chosen},
                          .operands = {condition, arguments[i], block.arguments[1][i]}});
    arguments[i] = chosen;
  }
  block.code.push_back(jump_to(branch.targets[side], branch.origin));
  block.arguments = {std::move(arguments), {}};
}

void append(Block& block, Block& next) {
  const uint32_t origin = block.code.back().origin;
  block.code.pop_back();
  for (size_t i = 0; i < next.parameters.size(); ++i)
    block.code.push_back(move_to(next.parameters[i], block.arguments[0][i], origin));
  std::ranges::move(next.code, std::back_inserter(block.code));
  block.arguments = std::move(next.arguments);
  next = {{{.op = Op::Exit}}};
}

}  // namespace

void join_blocks(Kernel& kernel) {
  auto& blocks = kernel.blocks;
  std::vector<uint32_t> entries(blocks.size());
  entries[0] = 1;
  for (std::vector<uint32_t> work{0}; !work.empty();) {
    Block& block = blocks[work.back()];
    work.pop_back();
    skip_empty_blocks(kernel, block);
    if (block.code.back().op == Op::Branch) decide_branch(kernel, block);
    for (const uint32_t target : successors(block))
      if (entries[target]++ == 0) work.push_back(target);
  }
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    if (entries[block] == 0) blocks[block] = {{{.op = Op::Exit}}};
    while (blocks[block].code.back().op == Op::Jump) {
      const uint32_t next = blocks[block].code.back().targets[0];
      if (entries[next] != 1 || next == block) break;
      append(blocks[block], blocks[next]);
    }
  }
}

}  // namespace softwarp::ir
