// A divisor that all lanes share is often a power of two: a stride that doubles, the size of a
// table.
#include "engine/jit/lower/passes.h"
#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Comparison;
using ir::imm_like;
using ir::Op;

Value by_shift(Builder& b, const Instruction& in) {
  const Value dividend = in.operands[0];
  const Value low_bits = b.op(Op::Sub, {in.operands[1], imm_like(dividend, 1)});
  Value toward_zero = dividend;
  if (ir::is_signed(in.type)) {
    const Value signs = b.op(Op::Shr, in.type, {dividend, ir::imm32(63)});
    toward_zero = b.op(Op::Add, {dividend, b.op(Op::And, {signs, low_bits})});
  }
  if (in.op == Op::Rem) {
    const Value high_bits = b.op(Op::Xor, {low_bits, imm_like(dividend, ~uint64_t{0})});
    return b.op(Op::Sub, {dividend, b.op(Op::And, {toward_zero, high_bits})});
  }
  const Value count = b.op(Op::PopCount, {low_bits});
  return b.op(Op::Shr, in.type,
              {toward_zero, b.convert(ir::Type::U32, ir::unsigned_type(count.width), count)});
}

}  // namespace

void guess_shifts(Function& function, const Plan&) {
  Builder b(function);
  b.rewrite([&](Instruction& in) {
    if (in.kind != Kind::Plain || (in.op != Op::Div && in.op != Op::Rem) || ir::is_float(in.type) ||
        !b.shape_of(in.results[0]).is_vector() || !b.shape_of(in.operands[1]).is_uniform() ||
        in.operands[1].is_constant)
      return static_cast<void>(b.emit(std::move(in)));
    const Value divisor = in.operands[1];
    const Value has_one_bit =
        b.compare(Comparison::Eq, b.op(Op::PopCount, {divisor}), imm_like(divisor, 1));
    const uint32_t shifts = b.add_block();
    const uint32_t divides = b.add_block();
    const uint32_t after = b.add_block();
    b.branch(b.both(has_one_bit, b.compare(Comparison::Gt, divisor, imm_like(divisor, 0), in.type)),
             shifts, divides);
    b.enter(shifts);
    b.assign(in.results[0], by_shift(b, in));
    b.jump(after);
    b.enter(divides);
    b.emit(std::move(in));
    b.jump(after);
    b.enter(after);
  });
}

}  // namespace softwarp::engine::jit::lower
