// A product that is tiled for a GPU's registers adds one term to each of many sums, and then the
// next:
//
//   for k: for i: for j: sum[i][j] += a[k][i] * b[k][j]
//
// A CPU cannot hold them all, and would load and store a sum for each term. So each sum gets all
// the terms of an unrolled loop in a row, in their order.
#include <algorithm>
#include <utility>

#include "ir/analysis/def_use.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// In words for each thread. Fewer stay in registers.
constexpr size_t kManySums = 8;

// Otherwise it would be the factors that wait in memory, and no fewer of them.
bool shares_factors(const Instruction& in, const DefUse& values) {
  const auto is_shared = [&](Value factor) {
    return factor.is_constant || values.uses(factor.reg()).size() > 1;
  };
  return in.op == Op::Fma && is_shared(in.operands[0]) && is_shared(in.operands[1]);
}

// For each instruction, the multiply-add that gives its addend and is to come right before it.
std::vector<uint32_t> find_links(const Block& block, const DefUse& values, uint32_t number) {
  std::vector<uint32_t> links(block.code.size(), kNone);
  for (uint32_t start = 0, at = 0; at < block.code.size(); start = ++at) {
    size_t sums = 0;
    for (; at < block.code.size() && block.code[at].op != Op::Barrier; ++at) {
      const Instruction& in = block.code[at];
      const Instruction* last = in.op == Op::Fma ? values.producer(in.operands[2]) : nullptr;
      if (!last || !shares_factors(*last, values) ||
          values.definition(in.operands[2].reg()).block != number || last < &block.code[start] ||
          values.uses(in.operands[2].reg()).size() != 1)
        continue;
      links[at] = last - block.code.data();
      if (links[links[at]] == kNone && at - links[at] > 1) sums += in.type == Type::F64 ? 2 : 1;
    }
    if (sums < kManySums) std::fill(&links[start], links.data() + at, kNone);
  }
  return links;
}

}  // namespace

void order_sums(Kernel& kernel) {
  const DefUse values(kernel);
  std::vector<std::vector<uint32_t>> all_links;
  all_links.reserve(kernel.blocks.size());
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block)
    all_links.push_back(find_links(kernel.blocks[block], values, block));

  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    const std::vector<uint32_t>& links = all_links[block];
    std::vector<bool> moves(links.size());
    for (const uint32_t link : links)
      if (link != kNone) moves[link] = true;
    std::vector<Instruction>& code = kernel.blocks[block].code;
    std::vector<Instruction> old = std::exchange(code, {});
    code.reserve(old.size());
    for (uint32_t at = 0; at < old.size(); ++at) {
      const auto first = std::ssize(code);
      for (uint32_t term = moves[at] ? kNone : at; term != kNone; term = links[term])
        code.push_back(std::move(old[term]));
      std::reverse(code.begin() + first, code.end());
    }
  }
}

}  // namespace softwarp::ir
