// ldmatrix, stmatrix and movmatrix. Each lane names one row of 16 bytes.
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

}  // namespace

void load_matrix(const WarpCall& call) {
  const RowLayout layout = call.instruction.options.layout;
  Accessor rows(call, 0);
  for (uint32_t i = 0; i < call.instruction.options.count; ++i) {
    CoreMatrix& matrix = *call.out<CoreMatrix>(i);
    for (uint32_t row = 0; row < kRows; ++row) {
      std::memcpy(&matrix.rows[row], rows(i * kRows + row), kRowBytes);
    }
    if (const uint32_t bits = call.instruction.options.packed_bits) widen_to_bytes(matrix, bits);
    if (layout == RowLayout::TransposedHalves) matrix = transpose<uint16_t>(matrix);
    if (layout == RowLayout::TransposedBytes && i % 2 == 1) {
      transpose_bytes(*call.out<CoreMatrix>(i - 1), matrix);
    }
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
