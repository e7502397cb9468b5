#include "libraries/cusparse/pattern.h"

#include <numeric>
#include <string>

#include "libraries/common/parallel.h"

namespace softwarp::libraries::cusparse {
namespace {

// Calls `visit(row, column, place)` for each entry. The offsets are known to be right.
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

template <class Index>
void check_indices(const Accesses& late, const Indices& indices, int64_t count, int64_t size) {
  const auto* const data = static_cast<const Index*>(indices.data);
  Index least = data[0], most = data[0];
  for (int64_t i = 0; i < count; ++i) {
    least = std::min(least, data[i]);
    most = std::max(most, data[i]);
  }
  check_index(late, least - indices.base, size);
  check_index(late, most - indices.base, size);
}

}  // namespace

void check_index(const Accesses& late, int64_t index, int64_t size) {
  if (index >= 0 && index < size) return;
  late.fault(CUDA_ERROR_ILLEGAL_ADDRESS, "cuSPARSE was given the index " + std::to_string(index) +
                                             ", counted from 0, in a dimension of " +
                                             std::to_string(size) +
                                             ". Check its sizes and its index base.");
}

void check_offsets(const Accesses& late, const Indices& offsets, int64_t count, int64_t limit) {
  for (int64_t i = 0, last = 0; i < count; last = offsets[i++]) {
    if (offsets[i] >= last && offsets[i] <= limit) continue;
    late.fault(CUDA_ERROR_ILLEGAL_ADDRESS,
               "cuSPARSE was given a matrix whose offset " + std::to_string(i) + " is " +
                   std::to_string(offsets[i] + offsets.base) +
                   ". Offsets must ascend from the index base, within the " +
                   std::to_string(limit) + " entries.");
  }
}

Pattern::Pattern(const SparseMatrix& a, const Accesses& late, bool transposes)
    : rows_(transposes ? a.columns : a.rows),
      offsets_(a.as_indices(a.offsets)),
      columns_(a.as_indices(a.indices)) {
  if (a.format != CUSPARSE_FORMAT_COO && a.stored > 0)
    check_offsets(late, offsets_, a.offset_count(), a.index_count());
  const bool is_ready = a.format == (transposes ? CUSPARSE_FORMAT_CSC : CUSPARSE_FORMAT_CSR);
  if (is_ready && a.stored > 0 && begin(0) == 0 && size() > 0) {
    const auto check = columns_.is_wide ? check_indices<int64_t> : check_indices<int32_t>;
    check(late, columns_, size(), transposes ? a.rows : a.columns);
    return;
  }
  // A counting sort. While it fills, offset r + 1 moves from the start of row r to its end.
  own_offsets_.resize(rows_ + 2);
  for_each_entry(a, late, [&](int64_t row, int64_t column, int64_t) {
    ++own_offsets_[(transposes ? column : row) + 2];
  });
  std::partial_sum(own_offsets_.begin(), own_offsets_.end(), own_offsets_.begin());
  own_columns_.resize(own_offsets_.back());
  places_.resize(own_offsets_.back());
  for_each_entry(a, late, [&](int64_t row, int64_t column, int64_t place) {
    const int64_t entry = own_offsets_[(transposes ? column : row) + 1]++;
    own_columns_.at(entry) = transposes ? row : column;
    places_[entry] = place;
  });
  use_own_arrays();
}

Pattern::Pattern(int64_t rows, double work_per_row, const List& list) : rows_(rows) {
  std::vector<std::vector<int64_t>> lists(rows);
  parallel_for(rows, 16 * work_per_row, [&](int64_t row, int64_t end) {
    for (std::vector<int64_t> found; row < end; ++row, found.clear()) {
      list(row, found);
      std::sort(found.begin(), found.end());
      lists[row].assign(found.begin(), std::unique(found.begin(), found.end()));
    }
  });
  own_offsets_.push_back(0);
  for (const auto& columns : lists) {
    own_columns_.insert(own_columns_.end(), columns.begin(), columns.end());
    own_offsets_.push_back(static_cast<int64_t>(own_columns_.size()));
  }
  use_own_arrays();
}

void Pattern::use_own_arrays() {
  offsets_ = {own_offsets_.data(), true};
  columns_ = {own_columns_.data(), true};
}

int64_t Pattern::find(int64_t row, int64_t wanted) const {
  int64_t low = begin(row);
  for (int64_t high = end(row); low < high;) {
    const int64_t middle = (low + high) / 2;
    if (column(middle) < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < end(row) && column(low) == wanted ? low : -1;
}

void Pattern::write_offsets(const SparseMatrix& to) const {
  const Indices offsets = to.as_indices(to.offsets);
  for (int64_t row = 0, count = to.offset_count(); row < count; ++row) offsets.set(row, begin(row));
}

void Pattern::write_indices(const SparseMatrix& to) const {
  const Indices indices = to.as_indices(to.indices);
  for (int64_t entry = 0; entry < size(); ++entry) indices.set(entry, column(entry));
}

}  // namespace softwarp::libraries::cusparse
