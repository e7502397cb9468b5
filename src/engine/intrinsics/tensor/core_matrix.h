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

// The first Element of every row, then the second of every row, and so on. The bytes count as kRows
// rows.
template <class Element, size_t kRows = CoreMatrix::kRows>
[[gnu::always_inline]] inline CoreMatrix transpose(const CoreMatrix& matrix) {
  constexpr size_t kCount = sizeof matrix / sizeof(Element);
  const auto all = load<Vector<Element, kCount>>(&matrix);
  CoreMatrix result;
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) __attribute__((always_inline)) {
    const auto moved =
        __builtin_shufflevector(all, all, (kIndex % kRows * (kCount / kRows) + kIndex / kRows)...);
    std::memcpy(&result, &moved, sizeof result);
  }(std::make_index_sequence<kCount>());
  return result;
}

// Spreads 16 packed elements over the bytes of their row, from bit `shift` of each on.
inline void widen_to_bytes(CoreMatrix& matrix, uint32_t bits, uint32_t shift = 0) {
  for (auto& row : matrix.rows) {
    const auto packed = load<unsigned __int128>(&row);
    for (uint32_t i = 0; i < row.size(); ++i)
      row[i] = (packed >> (i * bits) & ((1U << bits) - 1)) << shift;
  }
}

}  // namespace softwarp::engine::intrinsics
