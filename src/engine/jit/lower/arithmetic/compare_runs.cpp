// Consecutive lanes against one limit give a run of ones, which needs no vector.
#include "engine/jit/lower/passes.h"
#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::imm32;
using ir::imm64;
using ir::Op;
using ir::Type;

bool is_run(const ir::Shape& shape, const Instruction& test) {
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
    if (shape.pattern[lane] != lane) return false;
  return shape.groups == 1 &&
         (test.fact == ir::Fact::IsSmall || shape.never_wraps(ir::is_signed(test.type)));
}

// The run is operand `side`.
Value bits_of_comparison(Builder& b, const Instruction& in, int side) {
  using enum ir::Comparison;
  const auto wide = [&](Value value) { return b.convert(Type::S64, in.type, value); };
  const Value limit = wide(in.operands[1 - side]);
  const Value distance = b.op(Op::Sub, {limit, wide(b.base_of(in.operands[side]))});
  const bool is_equality = in.comparison == Eq || in.comparison == Ne;
  const bool is_strict = (in.comparison == Lt || in.comparison == Ge) == (side == 0);
  const bool is_opposite = is_equality
                               ? in.comparison == Ne
                               : (in.comparison == Gt || in.comparison == Ge) == (side == 0);
  // The lane that equals the limit, or the first that has passed it.
  const Value edge = b.op(Op::Add, {distance, imm64(is_equality || is_strict ? 0 : 1)});
  const Value within = is_equality ? edge : b.op(Op::Max, Type::S64, {edge, imm64(0)});
  const Value lane = b.op(Op::Min, {within, imm64(ir::kWarpSize)});
  const Value bit = b.op(Op::Shl, Type::U64, {imm64(1), b.convert(Type::U32, Type::U64, lane)});
  const Value bits =
      b.convert(Type::U32, Type::U64, is_equality ? bit : b.op(Op::Sub, {bit, imm64(1)}));
  return is_opposite ? b.op(Op::Xor, {bits, imm32(ir::kAllLanes)}) : bits;
}

}  // namespace

void compare_runs(Function& function, const Plan&) {
  Builder b(function);
  b.rewrite([&](Instruction& in) {
    if (in.kind == Kind::Plain && in.op == Op::Compare &&
        (in.type == Type::S32 || in.type == Type::U32) && b.shape_of(in.results[0]).is_vector())
      for (const int side : {0, 1})
        if (is_run(b.shape_of(in.operands[side]), in) &&
            b.shape_of(in.operands[1 - side]).is_uniform())
          return static_cast<void>(
              b.emit(Kind::ToMask, in.results, {bits_of_comparison(b, in, side)}));
    b.emit(std::move(in));
  });
}

}  // namespace softwarp::engine::jit::lower
