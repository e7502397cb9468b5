// Tensor memory has 128 lanes by 512 columns of 32-bit cells. This is where loads, stores and
// copies find them.
#pragma once

#include <cstdint>

#include "ir/tensor_memory/form.h"

namespace softwarp::ir {

inline constexpr uint32_t kCellLanes = 128;
inline constexpr uint32_t kCellColumns = 512;
inline constexpr uint32_t kQuarterLanes = 32;  // that one warp can load and store
inline constexpr uint32_t kQuarters = kCellLanes / kQuarterLanes;
inline constexpr uint32_t kColumnGranule = 32;  // of an allocation

using CellLanes = unsigned __int128;  // a bit for each
inline constexpr CellLanes kAllCellLanes = ~CellLanes{0};

constexpr CellLanes lanes_from(uint32_t first, uint32_t count) {
  return kAllCellLanes >> (kCellLanes - count) << first;
}
constexpr CellLanes in_each_quarter(uint32_t lanes) { return kAllCellLanes / UINT32_MAX * lanes; }

struct Cell {
  uint32_t lane, column;

  // The GPU ignores an address's other bits, and programs keep things there.
  static constexpr Cell at(uint32_t address) {
    return {(address >> 16) % kCellLanes, address & 0xffff};
  }
};

// Some lanes of a run of columns.
struct Cells {
  CellLanes lanes;
  uint32_t column, columns;
};

constexpr uint32_t registers_of(const TensorMemoryForm& form) {
  const uint32_t once = form.transfer == TransferShape::k16x256   ? 4
                        : form.transfer == TransferShape::k16x128 ? 2
                                                                  : 1;
  return once << form.doublings;
}

// The cell of a thread's register, from the address on. With `packs`, it is the first of two.
// `half_offset` is how many columns the upper 16 threads of k16x32Twice lie from the lower ones.
constexpr Cell cell_of(const TensorMemoryForm& form, uint32_t thread, uint32_t reg,
                       uint32_t half_offset) {
  const uint32_t step = form.packs ? 2 : 1;
  switch (form.transfer) {
    case TransferShape::k32x32:
      return {thread, reg * step};
    case TransferShape::k16x32Twice:
      return {thread % 16, reg * step + thread / 16 * half_offset};
    case TransferShape::k16x64:
      return {thread / 4 + thread % 2 * 8, (2 * reg + thread / 2 % 2) * step};
    case TransferShape::k16x128:
      return {thread / 4 + reg % 2 * 8, (reg / 2 * 4 + thread % 4) * step};
    case TransferShape::k16x256:
      break;
  }
  return {thread / 4 + reg / 2 % 2 * 8, (reg / 4 * 8 + thread % 4 * 2 + reg % 2) * step};
}

constexpr uint32_t lanes_of(TransferShape shape) {
  return shape == TransferShape::k32x32 ? 32 : 16;
}

// Where a warp's load or store starts. The GPU takes the warp's own quarter whatever the address
// says.
constexpr Cell first_cell(TransferShape shape, uint32_t address, uint32_t warp) {
  const Cell named = Cell::at(address);
  const uint32_t lane = named.lane % kQuarterLanes / lanes_of(shape) * lanes_of(shape);
  return {warp % kQuarters * kQuarterLanes + lane, named.column};
}

constexpr uint32_t rows_of(CopyShape shape) {
  if (shape == CopyShape::k4x256) return 4;
  return shape == CopyShape::k32x128 ? 32 : shape >= CopyShape::k64x128Apart ? 64 : 128;
}
constexpr uint32_t columns_of(CopyShape shape) { return shape <= CopyShape::k4x256 ? 8 : 4; }

// The lanes that a copy to an address with `first_lane` writes.
constexpr CellLanes lanes_of(CopyShape shape, uint32_t first_lane) {
  return shape == CopyShape::k4x256 ? in_each_quarter(1U << first_lane % kQuarterLanes)
                                    : kAllCellLanes;
}
// The row in shared memory that such a lane gets.
constexpr uint32_t row_of(CopyShape shape, uint32_t lane) {
  if (shape == CopyShape::k4x256) return lane / kQuarterLanes;
  if (shape != CopyShape::k64x128Adjacent) return lane % rows_of(shape);
  return lane / (2 * kQuarterLanes) * kQuarterLanes + lane % kQuarterLanes;
}

// That a shift moves, and that a product's A takes for each 32 bytes of a row.
inline constexpr uint32_t kShiftedColumns = 8;

}  // namespace softwarp::ir
