#include "ir/analysis/loops.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

bool polls(const Instruction& in) {
  if (in.op == Op::Load) return in.order != Order::Weak;
  if (in.op == Op::Atomic) return !in.results.empty();
  return in.op == Op::Fence || (traits_of(in) & kPolls);
}

}  // namespace

void add_yields(Kernel& kernel) {
  std::vector<uint32_t> polling_before{0};  // how many of the earlier blocks poll
  for (const Block& block : kernel.blocks)
    polling_before.push_back(polling_before.back() + std::ranges::any_of(block.code, polls));
  const Loops loops(kernel);
  for (const Loop& loop : loops.all()) {
    // A loop that carries no value from round to round can end only because memory changes, and
    // one without an exit only because another thread faults.
    if (polling_before[loop.latch + 1] == polling_before[loop.head] &&
        !kernel.blocks[loop.head].parameters.empty() && !loop.exits.empty())
      continue;
    std::vector<Instruction>& code = kernel.blocks[loop.latch].code;
    code.insert(code.end() - 1, {.op = Op::Yield, .origin = code.back().origin});
  }
}

}  // namespace softwarp::ir
