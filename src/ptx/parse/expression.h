// Constant expressions.
#pragma once

#include <cstdint>

#include "ptx/operand.h"
#include "ptx/parse/lexer.h"

namespace softwarp::ptx {

// Gives an Integer, Float32 or Float64.
Operand parse_constant(Lexer& lexer);
int64_t parse_integer(Lexer& lexer);

// The bits of a constant as a value of `type`. A floating constant changes its format to F32 or
// F64; to any other type it gives its bits.
uint64_t constant_bits(const Operand& constant, DataType type);

}  // namespace softwarp::ptx
