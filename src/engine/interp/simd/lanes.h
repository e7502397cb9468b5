// Vectors of 32 lanes. This folder is compiled once for each width of SIMD, into the namespace
// SOFTWARP_ISA; it must not instantiate a function that the rest of the program could share.
#pragma once

#include <cstdint>
#include <type_traits>

#include "engine/interp/decoded.h"

namespace softwarp::engine::interp::SOFTWARP_ISA {

template <class T>
using Vector = T __attribute__((ext_vector_type(32)));
using Mask = Vector<bool>;

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class To, class From>
[[gnu::always_inline]] inline To cast(From from) {
  return __builtin_bit_cast(To, from);
}

template <class To, class From>
[[gnu::always_inline]] inline Vector<To> convert(From from) {
  return __builtin_convertvector(from, Vector<To>);
}

// One bit for each lane of a comparison's result.
template <class Compared>
[[gnu::always_inline]] inline uint32_t bits_of(Compared compared) {
  return cast<uint32_t>(convert<bool>(compared));
}

template <class V>
[[gnu::always_inline]] inline V blend(uint32_t mask, V chosen, V other) {
  return cast<Mask>(mask) ? chosen : other;
}

template <class T>
[[gnu::always_inline]] inline T read(const std::byte* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
[[gnu::always_inline]] inline Vector<T> operand(const Code& code, const Frame& frame, int index) {
  return read<Vector<T>>(frame.at(code.operands[index]));
}

// A plain uint32_t is a predicate.
template <class V>
[[gnu::always_inline]] inline void set_result(const Code& code, const Frame& frame, V value,
                                              int index = 0) {
  std::byte* to = frame.banks[kRegisters] + code.results[index].offset;
  if constexpr (std::is_same_v<V, uint32_t>)
    value = (value & frame.mask) | (read<V>(to) & ~frame.mask);
  else if (frame.mask != ir::kAllLanes)
    value = blend(frame.mask, value, read<V>(to));
  __builtin_memcpy(to, &value, sizeof value);
}

// Calls `choose` with a value of the C++ type that stands for an IR type.
template <class Choose>
Handler with_type(ir::Type type, Choose choose) {
  switch (type) {
    case ir::Type::S32:
      return choose(int32_t{});
    case ir::Type::U64:
      return choose(uint64_t{});
    case ir::Type::S64:
      return choose(int64_t{});
    case ir::Type::F32:
      return choose(float{});
    case ir::Type::F64:
      return choose(double{});
    default:
      return choose(uint32_t{});
  }
}

}  // namespace softwarp::engine::interp::SOFTWARP_ISA
