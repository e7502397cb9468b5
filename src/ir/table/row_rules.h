// What the columns of an intrinsic's row must agree on. The build checks it.
#pragma once

#include <string_view>

#include "ir/op_table.h"

namespace softwarp::ir {

// What is wrong with the row, or nothing.
constexpr std::string_view find_row_fault(const OpInfo& row) {
  const Signature signature = row.signature(Instruction{});
  const bool updates = signature.touches(AccessKind::Atomic);
  const bool writes = updates || signature.touches(AccessKind::Write);
  const bool touches = writes || signature.touches(AccessKind::Read);
  const Parameter* first = signature.at(0);
  const bool has_mbarrier = first != nullptr && first->meaning == Meaning::Mbarrier;
  const bool has_order = row.options.contains(Option::order);

  if (touches && row.cost < CostClass::Signal) return "it touches memory, and costs as if not";
  if (!touches && row.cost == CostClass::Access) return "it costs an access, and declares none";
  if (touches && row.cost != CostClass::Texture && (row.traits & kEffect) == 0)
    return "it touches memory, and passes may drop or move it";
  if (writes && (row.traits & (kEffect | kOnlyObserved)) != kEffect)
    return "it writes, and passes may drop it";
  if (updates && row.role == Role::Immediate && !has_order) return "it is atomic, and has no order";
  if (has_order != row.options.contains(Option::scope)) return "an order and a scope go together";
  if (has_mbarrier != uses_mbarrier(row.role)) return "its role and its mbarrier do not match";
  for (const Parameter& parameter : signature.operands()) {
    const uint8_t size_operand = parameter.effect.size_operand;
    if (size_operand == kNoOperand) continue;
    const Parameter* size = signature.at(size_operand);
    if (size == nullptr || size->meaning != Meaning::Bytes) return "a size names another operand";
  }
  return {};
}

}  // namespace softwarp::ir
