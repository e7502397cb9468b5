// What an atomic or a warp reduction makes of two values.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "ir/ir.h"

namespace softwarp::engine::interp {

// For integers, held zero-extended. `expected` matters to Cas alone.
inline uint64_t combine(ir::Combine how, ir::Type type, uint64_t old, uint64_t value,
                        uint64_t expected = 0) {
  const uint64_t flip = type == ir::Type::S32   ? uint64_t{1} << 31
                        : type == ir::Type::S64 ? uint64_t{1} << 63
                                                : 0;
  switch (how) {
    case ir::Combine::Add:
      return ir::constant(ir::width_of(type), old + value).bits;
    case ir::Combine::Min:
      return std::min(old ^ flip, value ^ flip) ^ flip;
    case ir::Combine::Max:
      return std::max(old ^ flip, value ^ flip) ^ flip;
    case ir::Combine::And:
      return old & value;
    case ir::Combine::Or:
      return old | value;
    case ir::Combine::Xor:
      return old ^ value;
    case ir::Combine::Increment:
      return old >= value ? 0 : old + 1;
    case ir::Combine::Decrement:
      return old == 0 || old > value ? value : old - 1;
    case ir::Combine::Exchange:
      return value;
    case ir::Combine::Cas:
      return old == expected ? value : old;
  }
  return old;
}

}  // namespace softwarp::engine::interp
