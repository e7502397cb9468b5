// Without AVX-512, a directed rounding means switching the CPU's mode. The two that CUDA's expf and
// roundf use are rounded to nearest instead, and corrected by the sign of the exact error.
#include <cmath>

#include "engine/jit/lower/passes.h"
#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::imm32;
using ir::Op;
using ir::Rounding;

constexpr Value kSignBit = imm32(0x80000000);

// A product within half of a positive term leaves the sum so near it that their difference is
// exact.
bool is_near_term(const Instruction& in, const Plan& plan) {
  const ir::Instruction* factor = plan.values.producer(in.operands[0]);
  while (factor && factor->op == Op::FlushDenormal)
    factor = plan.values.producer(factor->operands[0]);
  const auto number = [&](size_t index) {
    return std::bit_cast<float>(static_cast<uint32_t>(in.operands[index].bits));
  };
  return factor && factor->op == Op::Saturate && in.operands[1].is_constant &&
         in.operands[2].is_constant && number(2) >= 1 && number(2) < 0x1p100F &&
         std::abs(number(1)) <= number(2) / 2;
}

Value fma_down(Builder& b, const std::vector<Value>& x) {
  const Value nearest = b.real(Op::Fma, x);
  const Value error = b.real(Op::Fma, {x[0], x[1], b.real(Op::Sub, {x[2], nearest})});
  return b.op(Op::Sub, {nearest, b.op(Op::Shr, {error, imm32(31)})});
}

// An overflow has an infinite error, and so becomes the largest number.
Value sum_toward_zero(Builder& b, const std::vector<Value>& x) {
  const auto magnitude = [&](Value value) { return b.both(value, imm32(~kSignBit.bits)); };
  const Value is_rising = b.compare(ir::Comparison::Lt, magnitude(x[0]), magnitude(x[1]));
  const Value nearest = b.real(Op::Add, x);
  const Value taken = b.real(Op::Sub, {nearest, b.op(Op::Select, {is_rising, x[1], x[0]})});
  const Value error = b.real(Op::Sub, {b.op(Op::Select, {is_rising, x[0], x[1]}), taken});
  const Value outward = b.op(Op::Xor, {error, b.both(nearest, kSignBit)});
  const Value is_too_far = b.compare(ir::Comparison::Lt, outward, imm32(0), ir::Type::F32);
  return b.op(Op::Select, {is_too_far, b.op(Op::Sub, {nearest, imm32(1)}), nearest});
}

}  // namespace

void round_by_error(Function& function, const Plan& plan) {
  Builder b(function);
  b.rewrite([&](Instruction& in) {
    const bool is_directed =
        ir::is_directed(in) && in.type == ir::Type::F32 && !(in.flags & ir::kKeepsDenormals);
    if (is_directed && in.op == Op::Fma && in.rounding != Rounding::Up && is_near_term(in, plan))
      b.assign(in.results[0], fma_down(b, in.operands));
    else if (is_directed && in.op == Op::Add && in.rounding == Rounding::Zero &&
             (in.flags & ir::kAnyNan) && !plan.kernel.flushes_denormals)
      b.assign(in.results[0], sum_toward_zero(b, in.operands));
    else
      b.emit(std::move(in));
  });
}

}  // namespace softwarp::engine::jit::lower
