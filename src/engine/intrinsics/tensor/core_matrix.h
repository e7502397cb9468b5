// The unit of all tensor-core layouts.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace softwarp::engine::intrinsics {

template <class T, size_t kCount>
using Vector [[gnu::vector_size(sizeof(T) * kCount)]] = T;

template <class T>
[[gnu::always_inline]] inline T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Eight rows of 16 bytes. The 32 lanes of a fragment's register, in order, are one.
struct alignas(32) CoreMatrix {
  static constexpr uint32_t kRows = 8;
  static constexpr uint32_t kRowBytes = 16;

  std::array<std::array<uint8_t, kRowBytes>, kRows> rows;
};

// The first Element of every row, then the second of every row, and so on.
template <class Element>
[[gnu::always_inline]] inline CoreMatrix transpose(const CoreMatrix& matrix) {
  constexpr size_t kCount = sizeof matrix / sizeof(Element);
  constexpr size_t kRows = CoreMatrix::kRows;
  const auto all = load<Vector<Element, kCount>>(&matrix);
  CoreMatrix result;
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) __attribute__((always_inline)) {
    const auto moved =
        __builtin_shufflevector(all, all, (kIndex % kRows * (kCount / kRows) + kIndex / kRows)...);
    std::memcpy(&result, &moved, sizeof result);
  }(std::make_index_sequence<kCount>());
  return result;
}

}  // namespace softwarp::engine::intrinsics
