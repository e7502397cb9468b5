// The unit of all tensor-core layouts, and the vectors that work on it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace softwarp::engine::intrinsics {

template <class T, int kCount>
using Vector [[gnu::vector_size(sizeof(T) * kCount)]] = T;
using Floats = Vector<float, 8>;
using Ints = Vector<int32_t, 8>;

template <class T>
T load(const void* from) {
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

// Transposes 8 x 8 elements, by interleaving the upper rows with the lower ones three times.
template <class Row>
void transpose(std::array<Row, 8>& rows) {
#pragma unroll
  for (int round = 0; round < 3; ++round) {
    const std::array<Row, 8> old = rows;
#pragma unroll
    for (size_t i = 0; i < 4; ++i) {
      rows[2 * i] = __builtin_shufflevector(old[i], old[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
      rows[2 * i + 1] = __builtin_shufflevector(old[i], old[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
}

inline CoreMatrix transpose_halves(const CoreMatrix& matrix) {
  auto rows = load<std::array<Vector<uint16_t, 8>, 8>>(&matrix);
  transpose(rows);
  return load<CoreMatrix>(&rows);
}

}  // namespace softwarp::engine::intrinsics
