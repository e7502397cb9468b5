#include "ir/flow.h"

namespace softwarp::ir {

std::vector<std::vector<Edge>> incoming_edges(const Kernel& kernel) {
  std::vector<std::vector<Edge>> edges(kernel.blocks.size());
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    const auto targets = successors(kernel.blocks[block]);
    for (uint32_t side = 0; side < targets.size(); ++side)
      edges[targets[side]].push_back({block, side});
  }
  return edges;
}

void reorder_blocks(Kernel& kernel, const std::vector<uint32_t>& order) {
  std::vector<uint32_t> number(kernel.blocks.size());
  std::vector<Block> blocks;
  blocks.reserve(order.size());
  for (const uint32_t block : order) {
    number[block] = blocks.size();
    blocks.push_back(std::move(kernel.blocks[block]));
  }
  for (Block& block : blocks)
    for (uint32_t& target : targets_of(block.code.back())) target = number[target];
  kernel.blocks = std::move(blocks);
}

void keep_parameters(Kernel& kernel, const std::vector<bool>& is_kept) {
  for (Block& block : kernel.blocks) {
    const auto targets = successors(block);
    for (size_t side = 0; side < targets.size(); ++side) {
      const std::vector<Value>& parameters = kernel.blocks[targets[side]].parameters;
      std::vector<Value>& arguments = block.arguments[side];
      size_t kept = 0;
      for (size_t i = 0; i < parameters.size(); ++i)
        if (is_kept[parameters[i].reg()]) arguments[kept++] = arguments[i];
      arguments.resize(kept);
    }
  }
  for (Block& block : kernel.blocks)
    std::erase_if(block.parameters, [&](Value parameter) { return !is_kept[parameter.reg()]; });
}

std::vector<uint32_t> block_starts(const Kernel& kernel) {
  std::vector<uint32_t> starts{0};
  for (const Block& block : kernel.blocks) starts.push_back(starts.back() + block.code.size());
  return starts;
}

}  // namespace softwarp::ir
