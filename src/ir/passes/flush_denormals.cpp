// Lowering spells .ftz out: operands and results are flushed, and a product is made a second time
// to see whether it underflows before it is rounded to a denormal. x86 has a mode that does just
// that. It holds for a whole kernel, as the compiler would move arithmetic across a switch.
#include <algorithm>

#include "ir/analysis/def_use.h"
#include "ir/builder.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// The CPU flushes both operands and results of these.
bool is_arithmetic(const Instruction& in) {
  constexpr Op kRounding[] = {Op::Add, Op::Sub, Op::Mul, Op::Fma, Op::Div};
  return in.type == Type::F32 && std::ranges::count(kRounding, in.op) > 0;
}

bool minds_mode(const Kernel& kernel, const Instruction& in) {
  constexpr Op kOnBits[] = {Op::Move,   Op::Select,        Op::Load,     Op::Store,
                            Op::Neg,    Op::Abs,           Op::FromHalf, Op::CanonicalNan,
                            Op::ToHalf, Op::FlushDenormal, Op::Call};
  const Type type = in.op == Op::Convert && in.type != Type::F64 ? in.source_type : in.type;
  if (!is_float(type) || std::ranges::count(kOnBits, in.op) > 0) return false;
  if (in.op == Op::Compare &&
      (in.comparison == Comparison::Ordered || in.comparison == Comparison::Unordered))
    return false;
  if (type == Type::F64) return true;
  if (in.op == Op::Atomic) return in.space != Space::Global;
  return in.origin >= kernel.origins.size() || !kernel.origins[in.origin].work.flushes;
}

// Select(|doubled| < 2^-125, result * 0, result)
bool mends_underflow(const Instruction& in, const DefUse& values) {
  const Instruction* zero = in.op == Op::Select ? values.producer(in.operands[1]) : nullptr;
  const Instruction* test = zero ? values.producer(in.operands[0]) : nullptr;
  return test && test->op == Op::Compare && test->operands[1] == imm_f32(0x1p-125F) &&
         zero->op == Op::Mul && zero->origin == in.origin && zero->operands[0] == in.operands[2];
}

}  // namespace

void flush_in_hardware(Kernel& kernel) {
  bool flushes = false;
  for (const Block& block : kernel.blocks)
    for (const Instruction& in : block.code) {
      if (minds_mode(kernel, in)) return;
      flushes = flushes || is_arithmetic(in);
    }
  if (!flushes) return;
  kernel.flushes_denormals = true;

  const DefUse values(kernel);
  for (Block& block : kernel.blocks)
    for (Instruction& in : block.code) {
      if (mends_underflow(in, values)) in = move_to(in.results[0], in.operands[2], in.origin);
      if (is_arithmetic(in))
        for (Value& operand : in.operands)
          if (const Instruction* from = values.producer(operand);
              from && from->op == Op::FlushDenormal)
            operand = from->operands[0];
      if (in.op != Op::FlushDenormal) continue;
      const Instruction* from = values.producer(in.operands[0]);
      while (from && from->op == Op::Move) from = values.producer(from->operands[0]);
      if (from && (is_arithmetic(*from) || from->op == Op::Exp2))
        in = move_to(in.results[0], in.operands[0], in.origin);
    }
  propagate(kernel);
  drop_dead_code(kernel);
}

}  // namespace softwarp::ir
