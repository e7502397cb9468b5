// What an atomic or a reduction makes of two values.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>

#include "engine/approximations.h"
#include "ir/ir.h"
#include "ir/number_format.h"

namespace softwarp::engine {

// `expected` matters to Cas alone.
template <std::integral T>
T combine(ir::Combine how, T old, T value, T expected = 0) {
  const auto bits = static_cast<uint64_t>(old);  // sums wrap
  switch (how) {
    case ir::Combine::Add:
      return bits + value;
    case ir::Combine::Min:
      return std::min(old, value);
    case ir::Combine::Max:
      return std::max(old, value);
    case ir::Combine::And:
      return old & value;
    case ir::Combine::Or:
      return old | value;
    case ir::Combine::Xor:
      return old ^ value;
    case ir::Combine::Increment:
      return old >= value ? 0 : bits + 1;
    case ir::Combine::Decrement:
      return old == 0 || old > value ? value : bits - 1;
    case ir::Combine::Exchange:
      return value;
    case ir::Combine::Cas:
      return old == expected ? value : old;
  }
  return old;
}

// Calls `action` with a zero of the integer type that has the width and sign of `type`.
template <class Action>
auto with_integer(ir::Type type, const Action& action) {
  if (type == ir::Type::S32) return action(int32_t{});
  if (type == ir::Type::S64) return action(int64_t{});
  return ir::width_of(type) == ir::Width::B64 ? action(uint64_t{}) : action(uint32_t{});
}

inline uint32_t add_singles(uint32_t old, uint32_t value, bool flushes_denormals) {
  const auto flush = [&](uint32_t bits) -> uint32_t {
    const bool is_flushed = flushes_denormals && (bits & ir::kSingle.infinity()) == 0;
    return is_flushed ? bits & ir::kSingle.sign() : bits;
  };
  const float sum = std::bit_cast<float>(flush(old)) + std::bit_cast<float>(flush(value));
  return std::isnan(sum) ? kCanonicalNan : flush(std::bit_cast<uint32_t>(sum));
}

inline uint64_t add_doubles(uint64_t old, uint64_t value) {
  // Of two NaNs, C++ may give either.
  if (std::isnan(std::bit_cast<double>(old))) value = old;
  return std::bit_cast<uint64_t>(std::bit_cast<double>(old) + std::bit_cast<double>(value));
}

// Add, Min or Max of two f16 or bf16 numbers.
inline uint16_t combine_short_floats(ir::Combine how, ir::FloatFormat format, uint16_t old,
                                     uint16_t value) {
  const double a = ir::decode(format, old);
  const double b = ir::decode(format, value);
  const bool is_less = a < b || (a == b && std::signbit(a));
  const bool keeps_old = std::isnan(b) || (!std::isnan(a) && is_less == (how == ir::Combine::Min));
  const double result = how == ir::Combine::Add ? a + b : keeps_old ? a : b;
  return std::isnan(result) ? format.nan() : ir::encode(format, result, ir::Rounding::Nearest);
}

// Replaces a cell by `next` of it, in one step for other threads. Gives the old value.
template <class T, class Next>
T update_atomically(T& cell, const Next& next) {
  const std::atomic_ref<T> shared(cell);
  for (T old = shared.load();;) {
    const T updated = next(old);
    if (updated == old || shared.compare_exchange_weak(old, updated)) return old;
  }
}

}  // namespace softwarp::engine
