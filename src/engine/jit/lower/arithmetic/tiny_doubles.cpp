// In a kernel that flushes, an f64 instruction need not go through the runtime unless an operand is
// tiny: from 2^-100 on, no sum, product or f32 made of such numbers is a denormal.
#include <bit>

#include "engine/jit/lower/passes.h"
#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;
using ir::Type;

constexpr uint64_t kLeast = std::bit_cast<uint64_t>(0x1p-100);

bool is_tested(const Instruction& in) {
  return in.kind == Kind::Runtime && (in.flags & ir::kKeepsDenormals) &&
         (in.op == Op::Convert ? in.source_type : in.type) == Type::F64 && in.op != Op::Div &&
         in.op != Op::Atomic && in.rounding == ir::Rounding::Nearest;
}

// Without the sign, and so that 0 is the greatest.
Value is_tiny(Builder& b, Value bits) {
  const Value magnitude = b.op(Op::Add, {b.op(Op::Add, {bits, bits}), ir::imm64(INT64_MAX)});
  return b.compare(ir::Comparison::Lt, magnitude, ir::imm64(2 * kLeast + INT64_MAX), Type::S64);
}

}  // namespace

void test_for_tiny_doubles(Function& function, const Plan& plan) {
  if (!plan.kernel.flushes_denormals) return;
  Builder b(function);
  b.rewrite([&](Instruction& in) {
    if (!is_tested(in)) return static_cast<void>(b.emit(std::move(in)));
    Value doubt = kFalse;
    for (const Value operand : in.operands) {
      // What was an f32 or an integer is far from the least f64, even in a product.
      const ir::Instruction* from = plan.values.producer(operand);
      if (!from || from->op != Op::Convert || from->source_type == Type::F64 ||
          in.op == Op::Convert)
        doubt = b.either(doubt, is_tiny(b, operand));
    }
    if (b.shape_of(doubt).is_vector()) doubt = b.any(b.both(doubt, in.mask));
    const uint32_t usual = b.add_block();
    const uint32_t rare = b.add_block();
    const uint32_t after = b.add_block();
    b.branch(b.opposite(doubt), usual, rare, kLikely);
    b.enter(usual);
    b.emit({static_cast<const ir::Instruction&>(in)});
    b.jump(after);
    b.enter(rare);
    b.emit(std::move(in));
    b.jump(after);
    b.enter(after);
  });
}

}  // namespace softwarp::engine::jit::lower
