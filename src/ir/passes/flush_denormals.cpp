// Lowering spells .ftz out: operands and results are flushed, and a product is made a second time
// to see whether it underflows before it is rounded to a denormal. x86 has a mode that does just
// that. It holds for a whole kernel, as the compiler would move arithmetic across a switch.
// The few instructions that must keep denormals go through the runtime, which switches for each,
// unless a test of their operands finds that needless.
#include <algorithm>
#include <cmath>

#include "ir/analysis/def_use.h"
#include "ir/analysis/loops.h"
#include "ir/builder.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// In flushes that are spelt out.
constexpr double kCostOfSwitch = 16, kCostOfTest = 2, kRoundsOfLoop = 12;

// The CPU flushes both operands and results of these.
bool is_arithmetic(const Instruction& in) {
  constexpr Op kRounding[] = {Op::Add, Op::Sub, Op::Mul, Op::Fma, Op::Div};
  return in.type == Type::F32 && std::ranges::count(kRounding, in.op) > 0 &&
         !(in.flags & kKeepsDenormals);
}

bool minds_mode(const Kernel& kernel, const Instruction& in) {
  constexpr Op kOnBits[] = {Op::Move,   Op::Select,        Op::Load,     Op::Store,
                            Op::Neg,    Op::Abs,           Op::FromHalf, Op::CanonicalNan,
                            Op::ToHalf, Op::FlushDenormal, Op::Call};
  const Type type = in.op == Op::Convert ? in.source_type : in.type;
  if (!is_float(type) || std::ranges::count(kOnBits, in.op) > 0) return false;
  if (in.op == Op::Compare &&
      (in.comparison == Comparison::Ordered || in.comparison == Comparison::Unordered))
    return false;
  if (type == Type::F64) return in.op != Op::Convert || is_float(in.type);
  if (in.op == Op::Atomic) return in.space != Space::Global;
  return in.origin >= kernel.origins.size() || !kernel.origins[in.origin].work.flushes;
}

// Select(|doubled| < 2^-125, result * 0, result)
bool mends_underflow(const Instruction& in, const DefUse& values) {
  const Instruction* zero = in.op == Op::Select ? values.producer(in.operands[1]) : nullptr;
  const Instruction* test = zero ? values.producer(in.operands[0]) : nullptr;
  const Instruction* result = zero ? values.producer(in.operands[2]) : nullptr;
  return test && !(result && (result->flags & kKeepsDenormals)) && test->op == Op::Compare &&
         test->operands[1] == imm_f32(0x1p-125F) && zero->op == Op::Mul &&
         zero->origin == in.origin && zero->operands[0] == in.operands[2];
}

double cost_of_keeping(const Instruction& in) {
  const Type type = in.op == Op::Convert ? in.source_type : in.type;
  return type == Type::F64 && in.op != Op::Div ? kCostOfTest : kCostOfSwitch;
}

bool is_worth_it(const Kernel& kernel) {
  const Loops loops(kernel);
  double gain = 0;
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    double own = 0;
    for (const Instruction& in : kernel.blocks[block].code)
      own += minds_mode(kernel, in) ? -cost_of_keeping(in) : in.op == Op::FlushDenormal ? 1 : 0;
    gain += own * std::pow(kRoundsOfLoop, std::min(loops.depth(block), 8U));
  }
  return gain > 0;
}

}  // namespace

void flush_in_hardware(Kernel& kernel) {
  if (!is_worth_it(kernel)) return;
  kernel.flushes_denormals = true;
  for (Block& block : kernel.blocks)
    for (Instruction& in : block.code)
      if (minds_mode(kernel, in)) in.flags |= kKeepsDenormals;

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
      if (from &&
          (is_arithmetic(*from) || (from->op == Op::Exp2 && !(from->flags & kKeepsDenormals))))
        in = move_to(in.results[0], in.operands[0], in.origin);
    }
  propagate(kernel);
  drop_dead_code(kernel);
}

}  // namespace softwarp::ir
