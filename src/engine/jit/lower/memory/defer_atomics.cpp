// Most reductions end with an atomic on one word, whose cache line then goes from core to core. If
// nothing takes its result and the thread does nothing after it that others could see, it may as
// well happen later. So a host thread keeps the updates of its row of blocks, and makes them at
// once.
#include <ranges>

#include "engine/jit/lower/passes.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;
using ir::Space;

// Each makes all the others' updates before its own.
constexpr size_t kMostDeferred = 3;

bool can_wait(const Plan& plan, const ir::Instruction& in) {
  return in.op == Op::Atomic && in.space == Space::Global && in.results.empty() &&
         in.order <= ir::Order::Relaxed && in.scope != ir::Scope::System &&
         in.combine <= (ir::is_float(in.type) ? ir::Combine::Add : ir::Combine::Xor) &&
         plan.shape_of(in.operands[0]).is_uniform();
}

bool stays_in_block(const ir::Instruction& in) {
  if (ir::is_access(in.op)) return in.space != Space::Global && in.space != Space::Generic;
  return in.op != Op::Fence && in.op != Op::Call && in.op != Op::Yield;
}

// In their order, by origin.
std::vector<uint32_t> find_last_atomics(const Plan& plan) {
  std::vector<uint32_t> found;
  // The lanes of a serial kernel are threads that nothing orders.
  const uint32_t outside_loops = plan.is_serial ? 1 : 0;
  for (uint32_t block = plan.kernel.blocks.size(); block-- > 0;) {
    if (!plan.divergence.blocks[block].is_reached) continue;
    for (const ir::Instruction& in : plan.kernel.blocks[block].code | std::views::reverse) {
      if (stays_in_block(in)) continue;
      if (!can_wait(plan, in) || plan.loops.depth(block) > outside_loops ||
          found.size() == kMostDeferred)
        return found;
      found.insert(found.begin(), in.origin);
    }
  }
  return found;
}

}  // namespace

void defer_atomics(Function& function, const Plan& plan) {
  if (function.image.extent != Extent::Row) return;
  const std::vector<uint32_t> origins = find_last_atomics(plan);
  std::vector<Instruction*> atomics;
  for (Block& block : function.blocks)
    for (Instruction& in : block.code)
      if (in.op == Op::Atomic && (moves_data(in.kind) || in.kind == Kind::Runtime) &&
          std::ranges::count(origins, in.origin) > 0)
        atomics.push_back(&in);
  if (!std::ranges::all_of(atomics,
                           [](const Instruction* in) { return in->kind == Kind::ByPattern; }))
    return;
  for (Instruction* in : atomics) in->marks |= kIsDeferred;
}

}  // namespace softwarp::engine::jit::lower
