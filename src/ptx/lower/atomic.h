// What atom and red have in common, for the forms that the IR's Atomic does not cover.
#pragma once

#include "ptx/lower/statement.h"

namespace softwarp::ptx::lower {

// All modifiers but .noftz have been taken, and the count of operands is checked.
struct AtomicForm {
  ir::Combine combine;
  DataType type;
  uint32_t vector_size;
  ir::Order order;
  ir::Scope scope;
  ir::Address address;
  const Operand& result;       // a sink for red
  const Operand& value;        // for cas, the expected value
  const Operand& replacement;  // cas only
};

// 16-bit, packed, vector and 128-bit forms.
void lower_packed_atomic(Statement& s, const AtomicForm& form);
// Those of them that take floating-point numbers, once the form is known to be valid.
void emit_float_atomic(Statement& s, const AtomicForm& form);

}  // namespace softwarp::ptx::lower
