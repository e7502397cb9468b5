// Moving values between the lanes of a vector.
#include "engine/jit/compiler/arithmetic.h"
#include "engine/jit/compiler/emitter.h"

namespace softwarp::engine::jit {

using ir::kWarpSize;

Value* Emitter::extract(const Held& lanes, Value* lane) {
  // No first lane has wrapped.
  if (!lanes.is_vector() && lane == b_.getInt32(0)) return b_.in_lane(lanes, 0);
  const Form& form = *lanes.form;
  bool is_linear = form.groups == 1 && !form.jump && lanes.width != ir::Width::Pred;
  for (uint32_t i = 0; i < kWarpSize; ++i) is_linear &= form.pattern[i] == form.pattern[1] * i;
  if (is_linear) {
    Value* steps = b_.CreateZExt(lane, lanes.bases[0]->getType());
    return b_.CreateAdd(lanes.bases[0], b_.CreateMul(steps, b_.number(steps, form.pattern[1])));
  }
  if (lanes.width != ir::Width::Pred) return b_.CreateExtractElement(b_.expand(lanes), lane);
  return b_.CreateTrunc(b_.CreateLShr(b_.expand(lanes), lane), b_.getInt1Ty());
}

Value* Emitter::permute(Value* values, Value* sources) {
  sources = b_.CreateAnd(sources, kWarpSize - 1);
  if (const auto* known = llvm::dyn_cast<llvm::Constant>(sources);
      known && !known->containsConstantExpression() && !llvm::isa<llvm::ConstantExpr>(known)) {
    llvm::SmallVector<int> picks;
    llvm::ShuffleVectorInst::getShuffleMask(known, picks);
    return b_.CreateShuffleVector(values, picks);
  }
  const uint32_t width = b_.has_avx512 ? 16 : 8;
  Values parts;
  for (uint32_t first = 0; first < kWarpSize; first += width) {
    Value* picks = b_.slice(sources, first, width);
    const auto call = [&](const char* name, const Values& arguments) {
      return b_.CreateIntrinsic(llvm::Intrinsic::lookupIntrinsicID(name), {}, arguments);
    };
    if (b_.has_avx512) {
      parts.push_back(call("llvm.x86.avx512.vpermi2var.d.512",
                           {b_.slice(values, 0, 16), picks, b_.slice(values, 16, 16)}));
      continue;
    }
    Value* part = nullptr;
    for (uint32_t from = 0; from < kWarpSize; from += width) {
      Value* picked = call("llvm.x86.avx2.permd", {b_.slice(values, from, width), picks});
      part = part ? b_.CreateSelect(b_.CreateICmpSGE(picks, b_.number(picks, from)), picked, part)
                  : picked;
    }
    parts.push_back(part);
  }
  return b_.concatenate(parts);
}

// A FoldEach or a MatchEach.
Value* Emitter::for_each_lane(const lower::Instruction& in) {
  Value* mask = read_lanes(in.mask);
  Value* values = read_lanes(in.operands.back());
  const auto own_of = b_.lane_reader(read_lanes(in.operands[0]), 0);
  b_.for_each_lane(mask, [&](Value* lane) {
    b_.store(in.kind == lower::Kind::MatchEach
                 ? b_.to_mask(b_.CreateICmpEQ(values, b_.splat(own_of(lane))))
                 : reduce(b_, in, values, b_.CreateAnd(own_of(lane), mask)),
             b_.CreateGEP(b_.getInt32Ty(), b_.spill_slot(1), lane));
  });
  return b_.CreateFreeze(b_.load(b_.vector_type(ir::Width::B32), b_.spill_slot(1), 64));
}

}  // namespace softwarp::engine::jit
