#include "libraries/cusparse/pattern.h"

#include <numeric>

#include "libraries/common/parallel.h"

namespace softwarp::libraries::cusparse {
namespace {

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

// In ascending order. Columns that crowd their range are marked, which is cheaper than sorting.
std::vector<int64_t> distinct(std::vector<int64_t>& columns) {
  if (columns.empty()) return {};
  const auto [least, most] = std::minmax_element(columns.begin(), columns.end());
  const int64_t first = *least, range = *most - first + 1;
  if (range > 8 * std::ssize(columns)) {
    std::sort(columns.begin(), columns.end());
    return {columns.begin(), std::unique(columns.begin(), columns.end())};
  }
  std::vector<char> is_there(range);
  for (const int64_t column : columns) is_there[column - first] = true;
  columns.clear();
  for (int64_t i = 0; i < range; ++i)
    if (is_there[i]) columns.push_back(first + i);
  return columns;
}

}  // namespace

Pattern::Pattern(const SparseMatrix& a, const Accesses& late, bool transposes)
    : rows_(transposes ? a.columns : a.rows),
      offsets_(a.as_indices(a.offsets)),
      columns_(a.as_indices(a.indices)) {
  if (a.is_by_rows(transposes) && a.stored > 0 && begin(0) == 0 && size() > 0) {
    check_offsets(late, offsets_, a.offset_count(), a.stored);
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
      lists[row] = distinct(found);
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
