// Without AVX-512's scaling, Exp2 takes two factors, so that its result may be denormal. One that
// is flushed, as that of expf is, can have the power added to its exponent instead.
#include "engine/approximations.h"
#include "engine/jit/lower/passes.h"
#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Comparison;
using ir::imm32;
using ir::imm_f32;
using ir::Op;

Value flushed_exp2(Builder& b, Value power) {
  const auto choose = [&](Comparison comparison, Value limit, Value instead, Value otherwise) {
    const Value holds = b.compare(comparison, power, limit, ir::Type::F32);
    return b.op(Op::Select, {holds, instead, otherwise});
  };
  // 2^128 comes out as infinity.
  const Value x = choose(Comparison::Gt, imm_f32(128), imm_f32(128), power);
  const Value shifted = b.real(Op::Add, {x, imm_f32(kRoundingShift)});
  const Value fraction = b.real(Op::Sub, {x, b.real(Op::Sub, {shifted, imm_f32(kRoundingShift)})});
  Value sum = imm_f32(kExp2Polynomial[0]);
  for (const float coefficient : std::span(kExp2Polynomial).subspan(1))
    sum = b.real(Op::Fma, {sum, fraction, imm_f32(coefficient)});
  const Value scale =
      choose(Comparison::Unordered, power, imm32(0), b.op(Op::Shl, {shifted, imm32(23)}));
  return choose(Comparison::Lt, imm_f32(-126), imm32(0), b.op(Op::Add, {sum, scale}));
}

}  // namespace

void shorten_exp2(Function& function, const Plan& plan) {
  const auto flushes = [](const ir::Use& use) {
    return use.instruction && use.instruction->op == Op::FlushDenormal;
  };
  const auto is_flushed = [&](const ir::Instruction* in) {
    return in && in->op == Op::Exp2 && (in->flags & ir::kAnyNan) &&
           !(in->flags & ir::kKeepsDenormals) &&
           (plan.kernel.flushes_denormals ||
            std::ranges::all_of(plan.values.uses(in->results[0].reg()), flushes));
  };
  Builder b(function);
  b.rewrite([&](Instruction& in) {
    if (is_flushed(&in))
      b.assign(in.results[0], flushed_exp2(b, in.operands[0]));
    else if (in.op == Op::FlushDenormal && is_flushed(plan.values.producer(in.operands[0])))
      b.assign(in.results[0], in.operands[0]);
    else
      b.emit(std::move(in));
  });
}

}  // namespace softwarp::engine::jit::lower
