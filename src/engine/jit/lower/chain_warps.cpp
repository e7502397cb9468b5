// Between two barriers the warps of a block mostly run the same code, one after another. If a warp
// that is done says where the next one probably stands, that code becomes a loop over warps, and
// the jump through a table is left for blocks whose warps have gone different ways.
#include "engine/jit/lower/passes.h"
#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

// The code after a barrier in a loop is also reached from before the loop.
constexpr size_t kMostGuesses = 2;

}  // namespace

void chain_warps(Function& function, const Plan&) {
  const auto is_barrier = [](const Pause& pause) { return pause.kind == PointKind::PlainBarrier; };
  if (function.image.extent != Extent::Warp || std::ranges::none_of(function.pauses, is_barrier))
    return;
  // From the last, since a point in a loop is passed more often than one before it.
  for (uint32_t point = function.pauses.size(); point-- > 0;) {
    if (point != 0 && !is_barrier(function.pauses[point])) continue;
    for (const uint32_t block : reached_from(function, function.pauses[point].entry)) {
      Instruction& last = function.blocks[block].code.back();
      if ((last.kind == Kind::Arrive || last.kind == Kind::Finish) &&
          last.operands.size() < kMostGuesses)
        last.operands.push_back(ir::imm32(point));
    }
  }
}

}  // namespace softwarp::engine::jit::lower
