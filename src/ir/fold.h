// Integer and logical operations on constants.
#pragma once

#include <optional>
#include <span>

#include "ir/ir.h"

namespace softwarp::ir {

constexpr int64_t as_signed(Width width, uint64_t bits) {
  return width == Width::B32 ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
}

// The result of an instruction for these constant operands, if it is one that can be folded.
std::optional<uint64_t> evaluate(const Instruction& instruction, std::span<const uint64_t> values);

// The constant, or the operand, that an instruction always gives.
std::optional<Value> fold(const Instruction& instruction);

}  // namespace softwarp::ir
