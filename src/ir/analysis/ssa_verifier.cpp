#include "ir/analysis/ssa_verifier.h"

#include <fmt/core.h>

#include "ir/analysis/dominators.h"
#include "ir/analysis/loops.h"

namespace softwarp::ir {
namespace {

std::string verify_order(const Kernel& kernel) {
  const auto incoming = incoming_edges(kernel);
  std::vector<uint32_t> open_latches;
  if (!incoming[0].empty()) return "an edge leads to the first block";
  for (uint32_t block = 1; block < kernel.blocks.size(); ++block) {
    const std::vector<Edge>& edges = incoming[block];
    if (edges.empty() || edges[0].from >= block)
      return fmt::format("no earlier block leads to b{}", block);
    while (!open_latches.empty() && open_latches.back() < block) open_latches.pop_back();
    const uint32_t latch = edges.back().from;
    if (latch < block) continue;
    if (edges[edges.size() - 2].from >= block || kernel.blocks[latch].code.back().op != Op::Jump)
      return fmt::format("the loop at b{} does not end with its only jump back", block);
    if (!open_latches.empty() && open_latches.back() <= latch)
      return fmt::format("the loop at b{} does not lie within the one around its head", block);
    open_latches.push_back(latch);
  }
  return {};
}

}  // namespace

std::string verify_ssa(const Kernel& kernel) {
  std::string fault = verify_order(kernel);
  if (!fault.empty()) return fault;
  const Dominators dominators(kernel);
  const Loops loops(kernel);
  std::vector<uint32_t> writers(kernel.registers.size(), kNone);
  for (uint32_t block = 0; block < kernel.blocks.size() && fault.empty(); ++block) {
    const auto require = [&](bool holds, Value value, const char* otherwise) {
      if (!holds && fault.empty())
        fault = fmt::format("b{}: register {} {}", block, value.reg(), otherwise);
      return holds;
    };
    for_each_register(
        kernel.blocks[block],
        [&](Value value, uint32_t) {
          const uint32_t from = writers[value.reg()];
          if (require(from != kNone && dominators.dominates(from, block), value,
                      "may be read before it is written"))
            require(!loops.outermost_without(from, block), value, "is read outside its loop");
        },
        [&](Value value, uint32_t) {
          require(writers[value.reg()] == kNone, value, "is written again");
          writers[value.reg()] = block;
        });
  }
  return fault;
}

}  // namespace softwarp::ir
