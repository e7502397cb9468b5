// ldmatrix, stmatrix and movmatrix. Each lane names one row of 16 bytes.
#include <bit>

#include "engine/intrinsics/accessor.h"
#include "engine/intrinsics/tensor/core_matrix.h"
#include "ir/matrix.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::RowLayout;

constexpr uint32_t kRows = CoreMatrix::kRows;
constexpr uint32_t kRowBytes = CoreMatrix::kRowBytes;

// The two are the upper and lower half of a 16 x 16 matrix.
void transpose_bytes(CoreMatrix& upper, CoreMatrix& lower) {
  const auto at = [&](uint32_t row, uint32_t column) -> uint8_t& {
    return (row < kRows ? upper : lower).rows[row % kRows][column];
  };
  for (uint32_t row = 0; row < kRowBytes; ++row) {
    for (uint32_t column = 0; column < row; ++column) std::swap(at(row, column), at(column, row));
  }
}

// A lane's four bytes are a 2 x 2 block of a 16 x 8 accumulator. Memory gets its columns.
CoreMatrix columns_of_bytes(const CoreMatrix& fragment) {
  CoreMatrix columns;
  for (uint32_t column = 0; column < kRows; ++column) {
    for (uint32_t row = 0; row < kRowBytes; ++row) {
      columns.rows[column][row] = fragment.rows[row % 8][column / 2 * 4 + row / 8 * 2 + column % 2];
    }
  }
  return columns;
}

// Reads 8 rows of 16-bit elements into the columns of `to`.
template <class RowAt>
[[gnu::always_inline]] inline void read_transposed(RowAt row_at, CoreMatrix& to) {
  using Row = Vector<uint16_t, 8>;
  using Words = Vector<uint32_t, 8>;
  using Longs = Vector<uint64_t, 4>;
  // Rows i and i + 4 share a vector. Interleaving keeps to its halves until the last step.
  const auto both = [&](uint32_t i) {
    return __builtin_shufflevector(load<Row>(row_at(i)), load<Row>(row_at(i + 4)), 0, 1, 2, 3, 4, 5,
                                   6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  };
  const auto interleave = [](auto a, auto b) {
    return std::array{std::bit_cast<Words>(__builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19,
                                                                   8, 24, 9, 25, 10, 26, 11, 27)),
                      std::bit_cast<Words>(__builtin_shufflevector(
                          a, b, 4, 20, 5, 21, 6, 22, 7, 23, 12, 28, 13, 29, 14, 30, 15, 31))};
  };
  const auto upper = interleave(both(0), both(1)), lower = interleave(both(2), both(3));
  auto* const out = reinterpret_cast<Longs*>(&to);
  for (size_t i = 0; i < 2; ++i) {
    const auto low =
        std::bit_cast<Longs>(__builtin_shufflevector(upper[i], lower[i], 0, 8, 1, 9, 4, 12, 5, 13));
    const auto high = std::bit_cast<Longs>(
        __builtin_shufflevector(upper[i], lower[i], 2, 10, 3, 11, 6, 14, 7, 15));
    out[2 * i] = __builtin_shufflevector(low, low, 0, 2, 1, 3);
    out[2 * i + 1] = __builtin_shufflevector(high, high, 0, 2, 1, 3);
  }
}

// Whole vectors are stored, since the reader of `to` loads those.
template <class RowAt>
[[gnu::always_inline]] inline void read_rows(RowAt row_at, CoreMatrix& to) {
  using Row = Vector<uint64_t, 2>;
  for (uint32_t row = 0; row < kRows; row += 2) {
    reinterpret_cast<Vector<uint64_t, 4>*>(&to)[row / 2] =
        __builtin_shufflevector(load<Row>(row_at(row)), load<Row>(row_at(row + 1)), 0, 1, 2, 3);
  }
}

}  // namespace

void load_matrix(const WarpCall& call) {
  const ir::CallOptions& options = call.instruction.options;
  const uint32_t count = options.count;
  Accessor memory(call, 0);
  const std::byte* rows[ir::kWarpSize];
  if (memory.holds_all(count * kRows, kRowBytes)) {
    const uint64_t* const addresses = call.in<uint64_t>(0);
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      rows[lane] = memory.known(addresses[lane]);
  } else {
    for (uint32_t lane = 0; lane < count * kRows; ++lane) rows[lane] = memory(lane);
  }
  for (uint32_t i = 0; i < count; ++i) {
    CoreMatrix& matrix = *call.out<CoreMatrix>(i);
    const auto row_at = [&](uint32_t row) { return rows[i * kRows + row]; };
    if (options.layout == RowLayout::TransposedHalves) {
      read_transposed(row_at, matrix);
      continue;
    }
    read_rows(row_at, matrix);
    if (options.packed_bits != 0) widen_to_bytes(matrix, options.packed_bits);
    if (options.layout == RowLayout::TransposedBytes && i % 2 == 1)
      transpose_bytes(*call.out<CoreMatrix>(i - 1), matrix);
  }
}

void store_matrix(const WarpCall& call) {
  const RowLayout layout = call.instruction.options.layout;
  Accessor rows(call, 0);
  for (uint32_t i = 0; i < call.instruction.options.count; ++i) {
    CoreMatrix matrix = *call.in<CoreMatrix>(i + 1);
    if (layout == RowLayout::TransposedHalves) matrix = transpose<uint16_t>(matrix);
    if (layout == RowLayout::TransposedBytes) matrix = columns_of_bytes(matrix);
    for (uint32_t row = 0; row < kRows; ++row) {
      std::memcpy(rows(i * kRows + row), &matrix.rows[row], kRowBytes);
    }
  }
}

void transpose_matrix(const WarpCall& call) {
  *call.out<CoreMatrix>(0) = transpose<uint16_t>(*call.in<CoreMatrix>(0));
}

}  // namespace softwarp::engine::intrinsics
