// The reductions of bulk, tensor and asynchronous stores.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "engine/intrinsics/asynchronous.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::Combine;
using ir::ElementType;

template <class Bits, class Operation>
void for_each_element(std::byte* to, const std::byte* from, size_t size, Operation operation) {
  for (size_t offset = 0; offset < size; offset += sizeof(Bits)) {
    Bits value;
    std::memcpy(&value, from + offset, sizeof value);
    std::atomic_ref<Bits> cell(*reinterpret_cast<Bits*>(to + offset));
    Bits old = cell.load(std::memory_order_relaxed);
    while (!cell.compare_exchange_weak(old, operation(old, value), std::memory_order_relaxed)) {
    }
  }
}

template <class Integer>
void reduce_integers(std::byte* to, const std::byte* from, size_t size, Combine combine) {
  using Unsigned = std::make_unsigned_t<Integer>;
  for_each_element<Integer>(to, from, size, [combine](Integer old, Integer value) -> Integer {
    const auto bits = static_cast<Unsigned>(old);
    switch (combine) {
      case Combine::Min:
        return std::min(old, value);
      case Combine::Max:
        return std::max(old, value);
      case Combine::And:
        return old & value;
      case Combine::Or:
        return old | value;
      case Combine::Xor:
        return old ^ value;
      case Combine::Increment:
        return old >= value ? 0 : bits + 1;
      case Combine::Decrement:
        return old == 0 || old > value ? value : bits - 1;
      default:
        return bits + static_cast<Unsigned>(value);
    }
  });
}

// Each format is computed in a type so wide that rounding twice changes nothing.
struct Half {
  using Bits = uint16_t;
  static float decode(Bits bits) { return std::bit_cast<_Float16>(bits); }
  static Bits encode(float value) { return std::bit_cast<Bits>(static_cast<_Float16>(value)); }
};

struct Bfloat {
  using Bits = uint16_t;
  static float decode(Bits bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
  static Bits encode(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

template <bool flushes>
struct Single {
  using Bits = uint32_t;
  static Bits flushed(Bits bits) {
    return flushes && (bits & 0x7f800000) == 0 ? bits & 0x80000000 : bits;
  }
  static float decode(Bits bits) { return std::bit_cast<float>(flushed(bits)); }
  static Bits encode(float value) { return flushed(std::bit_cast<Bits>(value)); }
};

struct Double {
  using Bits = uint64_t;
  static double decode(Bits bits) { return std::bit_cast<double>(bits); }
  static Bits encode(double value) { return std::bit_cast<Bits>(value); }
};

template <class Format>
void reduce_floats(std::byte* to, const std::byte* from, size_t size, Combine combine) {
  using Bits = typename Format::Bits;
  for_each_element<Bits>(to, from, size, [combine](Bits old, Bits value) -> Bits {
    const auto a = Format::decode(old), b = Format::decode(value);
    const bool is_less = a < b || (a == b && std::signbit(a));
    const bool keeps_old =
        std::isnan(b) || (!std::isnan(a) && is_less == (combine == Combine::Min));
    const auto result = combine == Combine::Add ? a + b : keeps_old ? a : b;
    constexpr Bits kCanonicalNan = static_cast<Bits>(~Bits{0}) >> 1;
    return std::isnan(result) && sizeof(Bits) < 8 ? kCanonicalNan : Format::encode(result);
  });
}

}  // namespace

void reduce_into(std::byte* to, const std::byte* from, size_t size, ir::Reduction reduction) {
  const Combine combine = reduction.combine;
  if (combine == Combine::Exchange) {
    std::memmove(to, from, size);
    return;
  }
  switch (reduction.type) {
    case ElementType::U8:
      return reduce_integers<uint8_t>(to, from, size, combine);
    case ElementType::U16:
      return reduce_integers<uint16_t>(to, from, size, combine);
    case ElementType::U32:
      return reduce_integers<uint32_t>(to, from, size, combine);
    case ElementType::S32:
      return reduce_integers<int32_t>(to, from, size, combine);
    case ElementType::U64:
      return reduce_integers<uint64_t>(to, from, size, combine);
    case ElementType::S64:
      return reduce_integers<int64_t>(to, from, size, combine);
    case ElementType::F16:
      return reduce_floats<Half>(to, from, size, combine);
    case ElementType::BF16:
      return reduce_floats<Bfloat>(to, from, size, combine);
    case ElementType::F32:
    case ElementType::TF32:
      return reduce_floats<Single<false>>(to, from, size, combine);
    case ElementType::F32Ftz:
    case ElementType::TF32Ftz:
      return reduce_floats<Single<true>>(to, from, size, combine);
    case ElementType::F64:
      return reduce_floats<Double>(to, from, size, combine);
  }
}

}  // namespace softwarp::engine::intrinsics
