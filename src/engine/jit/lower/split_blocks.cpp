#include "engine/jit/lower/passes.h"

namespace softwarp::engine::jit::lower {

void split_blocks(ir::Kernel& kernel) {
  std::vector<ir::Block> blocks;
  std::vector<uint32_t> firsts, lasts;  // of each block's pieces
  for (ir::Block& block : kernel.blocks) {
    firsts.push_back(blocks.size());
    blocks.push_back({.parameters = std::move(block.parameters)});
    bool must_end = false;
    for (ir::Instruction& in : block.code) {
      if (must_end) {
        blocks.back().code.push_back(ir::jump_to(blocks.size(), in.origin));
        blocks.emplace_back();
      }
      must_end = in.op == ir::Op::Barrier || in.op == ir::Op::Yield ||
                 blocks.back().code.size() >= kPartSize;
      blocks.back().code.push_back(std::move(in));
    }
    blocks.back().arguments = std::move(block.arguments);
    lasts.push_back(blocks.size() - 1);
  }
  for (const uint32_t last : lasts)
    for (uint32_t& target : ir::targets_of(blocks[last].code.back())) target = firsts[target];
  kernel.blocks = std::move(blocks);
}

}  // namespace softwarp::engine::jit::lower
