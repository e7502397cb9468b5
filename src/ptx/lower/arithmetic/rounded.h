// Emits add, sub, mul, fma and neg for every floating-point type.
#pragma once

#include <span>

#include "ir/builder.h"
#include "ptx/data_type.h"

namespace softwarp::ptx::lower {

enum class Clamp : uint8_t { None, Saturate, Relu };

// It has four bytes, so that an instruction that awaits contraction can hold it in `index`.
struct FloatMode {
  DataType type = DataType::F32;
  ir::Rounding rounding = ir::Rounding::Nearest;
  bool flush = false;
  Clamp clamp = Clamp::None;
};

// The result is that of the last instruction emitted.
ir::Value emit_rounded(ir::Builder& builder, ir::Op op, FloatMode mode,
                       std::span<const ir::Value> operands);

// Emits one instruction with the flag kMayContract, which contract_multiplies spells out.
ir::Value emit_contractible(ir::Builder& builder, ir::Op op, FloatMode mode,
                            std::span<const ir::Value> operands);

}  // namespace softwarp::ptx::lower
