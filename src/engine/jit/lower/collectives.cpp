// Operations across lanes, once all their members that have not exited are active.
#include "engine/jit/lower/passes.h"
#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;
using ir::Width;

Value shuffle(Builder& b, Value lanes, Value sources) {
  if (b.shape_of(lanes).is_uniform()) return lanes;
  if (!b.shape_of(sources).is_uniform())
    return b.vector(Kind::Permute, lanes.width, {lanes, sources});
  return b.scalar(Kind::Extract, lanes.width,
                  {lanes, b.both(sources, ir::imm32(ir::kWarpSize - 1))});
}

Value reduce(Builder& b, const ir::Instruction& in, Value members, Value mask) {
  Instruction fold{in, Kind::FoldEach};
  fold.mask = mask;
  if (b.shape_of(members).is_uniform()) {
    fold.kind = Kind::Fold;
    fold.operands = {in.operands[1]};
    if (!(in.flags & ir::kActiveOnly)) fold.mask = b.both(mask, b.to_mask(members));
  }
  fold.results = {b.fresh(Width::B32, fold.kind == Kind::Fold ? ir::uniform_shape() : ir::Shape())};
  return b.emit(std::move(fold)).results[0];
}

Value result_of(Builder& b, const ir::Instruction& in, Value mask) {
  if (in.op == Op::FirstLane) return b.first(in.operands[0], mask);
  if (in.op == Op::Shuffle) return shuffle(b, in.operands[1], in.operands[2]);
  const Value active = b.to_bits(mask);
  if (in.op == Op::ActiveMask) return active;
  const Value members = in.flags & ir::kActiveOnly ? active : in.operands[0];
  if (in.op == Op::Reduce) return reduce(b, in, members, mask);
  const Value chosen = in.op == Op::Ballot
                           ? b.to_bits(in.operands[1])
                           : b.vector(Kind::MatchEach, Width::B32, {in.operands[1]});
  if (in.op == Op::Match) b.last().mask = mask;
  return b.both(b.both(chosen, active), members);
}

}  // namespace

void lower_collective(Builder& b, const ir::Instruction& in, Value mask) {
  if (in.op != Op::SyncWarp) b.assign(in.results[0], result_of(b, in, mask));
}

}  // namespace softwarp::engine::jit::lower
