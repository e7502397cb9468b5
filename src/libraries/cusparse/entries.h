// The entries of a sparse matrix, in the order in which its format stores them.
#pragma once

#include "libraries/cusparse/operands.h"

namespace softwarp::libraries::cusparse {

// Faults unless `index` is one of `size`.
void check_index(const Accesses& late, int64_t index, int64_t size);
// Faults unless the `count` offsets ascend, within `limit`.
void check_offsets(const Accesses& late, const Indices& offsets, int64_t count, int64_t limit);

// Calls `visit(row, column, place)` for each entry of a matrix of the host's views.
template <class Visit>
void for_each_entry(const SparseMatrix& a, const Accesses& late, const Visit& visit) {
  const Indices offsets = a.as_indices(a.offsets), indices = a.as_indices(a.indices);
  const int64_t height = a.block_rows, width = a.block_columns;
  const auto index = [&](const Indices& array, int64_t i, int64_t size) {
    const int64_t found = array[i];
    if (found < 0 || found >= size) check_index(late, found, size);
    return found;
  };
  const auto block = [&](int64_t row, int64_t k, int64_t place, int64_t down, int64_t across) {
    const int64_t column = index(indices, k, a.columns / width);
    for (int64_t i = 0; i < height; ++i)
      for (int64_t j = 0; j < width; ++j)
        visit(row * height + i, column * width + j, place + i * down + j * across);
  };
  if (a.stored == 0) return;
  if (a.format != CUSPARSE_FORMAT_COO)
    check_offsets(late, offsets, a.offset_count(), a.index_count());
  if (a.format == CUSPARSE_FORMAT_COO) {
    for (int64_t k = 0; k < a.stored; ++k)
      visit(index(offsets, k, a.rows), index(indices, k, a.columns), k);
  } else if (a.format == CUSPARSE_FORMAT_BLOCKED_ELL) {
    // The values are one row-major array. A negative index marks padding, here and in slices.
    const int64_t length = a.stored / a.rows, blocks = length / width;
    for (int64_t k = 0; k < a.index_count(); ++k) {
      const int64_t row = k / blocks;
      if (indices[k] >= 0) block(row, k, row * height * length + k % blocks * width, length, 1);
    }
  }
  const int64_t groups = a.format == CUSPARSE_FORMAT_COO ? 0 : a.offset_count() - 1;
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t k = offsets[group], end = offsets[group + 1]; k < end; ++k) {
      if (a.format == CUSPARSE_FORMAT_CSR) {
        visit(group, index(indices, k, a.columns), k);
      } else if (a.format == CUSPARSE_FORMAT_CSC) {
        visit(index(indices, k, a.rows), group, k);
      } else if (a.format == CUSPARSE_FORMAT_BSR) {
        block(group, k, k * height * width, a.has_row_major_blocks ? width : 1,
              a.has_row_major_blocks ? 1 : height);
      } else {
        const int64_t row = group * a.slice_rows + (k - offsets[group]) % a.slice_rows;
        if (row < a.rows && indices[k] >= 0) visit(row, index(indices, k, a.columns), k);
      }
    }
  }
}

}  // namespace softwarp::libraries::cusparse
