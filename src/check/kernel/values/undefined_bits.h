// Which bits of a result depend on the undefined bits of its operands.
#pragma once

#include <cstdint>

#include "ir/ir.h"

namespace softwarp::check {

struct PartlyKnown {
  uint64_t value = 0;
  uint64_t undefined = 0;
};

// For a pure instruction with some undefined operand, given its first two.
uint64_t undefined_bits(const ir::Instruction& instruction, PartlyKnown a, PartlyKnown b);

// Whether a compiler might use the instruction to copy a struct or to set a bit field. `second` is
// the value of its second operand.
bool only_moves_bits(const ir::Instruction& instruction, uint64_t second);

}  // namespace softwarp::check
