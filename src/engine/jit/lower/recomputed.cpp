#include "engine/jit/lower/recomputed.h"

#include <set>

#include "ir/analysis/facts.h"
#include "ir/analysis/terms.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;

constexpr uint32_t kLongestCode = 8;

bool is_cheap(const ir::Instruction& in, const Plan& plan) {
  constexpr Op kQuick[] = {Op::Move, Op::Add, Op::Sub, Op::Mul,     Op::And,     Op::Or,
                           Op::Xor,  Op::Shl, Op::Shr, Op::Compare, Op::Convert, Op::ReadSpecial};
  if (in.op == Op::Load) return ir::is_repeatable(in) && in.results.size() == 1;
  // Such a comparison is one of scalars too; see compare_runs.
  const Value compared = in.op == Op::Compare ? in.operands[0] : Value();
  return std::ranges::count(kQuick, in.op) > 0 && !ir::is_float(in.type) &&
         !ir::is_float(in.source_type) && !(in.flags & ir::kOneLane) &&
         (!plan.shape_of(in.results[0]).is_vector() ||
          (!compared.is_constant && plan.shape_of(compared).groups == 1));
}

}  // namespace

Recomputed::Recomputed(const Plan& plan) : plan_(plan), lengths_(plan.kernel.registers.size()) {
  for (const ir::Block& block : plan.kernel.blocks)
    for (const ir::Instruction& in : block.code) {
      if (!is_cheap(in, plan)) continue;
      uint32_t length = 1;
      for (const Value operand : in.operands)
        if (!operand.is_constant)
          length += contains(operand.reg()) ? lengths_[operand.reg()] : kLongestCode;
      if (length <= kLongestCode) lengths_[in.results[0].reg()] = length;
    }
}

void Recomputed::emit(Builder& b, std::span<const uint32_t> registers) const {
  std::set<uint32_t> done;
  const std::function<void(uint32_t)> make = [&](uint32_t reg) {
    if (!done.insert(reg).second) return;
    const ir::Instruction& in = *plan_.values.definition(reg).instruction;
    for (const Value operand : in.operands)
      if (!operand.is_constant) make(operand.reg());
    if (const std::optional<Value> known = ir::known_result(in))
      b.assign(in.results[0], *known);
    else
      b.emit({in, in.op == Op::Load ? Kind::Runtime : Kind::Plain});
  };
  for (const uint32_t reg : registers)
    if (contains(reg)) make(reg);
}

}  // namespace softwarp::engine::jit::lower
