// The one form that routines work on, whatever a matrix's format: its entries, row by row.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "libraries/cusparse/entries.h"

namespace softwarp::libraries::cusparse {

class Pattern {
 public:
  // Of a matrix whose offsets and indices are the host's views, or of its transpose. A row keeps
  // the order in which its entries are stored. Wrong offsets or indices are a fault.
  Pattern(const SparseMatrix& matrix, const Accesses& late, bool transposes = false);

  // `list(row, found)` adds columns in any order, and perhaps many times.
  using List = std::function<void(int64_t row, std::vector<int64_t>& found)>;
  Pattern(int64_t rows, double work_per_row, const List& list);

  Pattern(Pattern&&) = default;

  int64_t rows() const { return rows_; }
  int64_t begin(int64_t row) const { return offsets_[row]; }
  int64_t end(int64_t row) const { return offsets_[row + 1]; }
  int64_t size() const { return offsets_[rows_]; }
  double mean_length() const { return static_cast<double>(size()) / std::max<int64_t>(rows_, 1); }
  const Indices& columns() const { return columns_; }
  int64_t column(int64_t entry) const { return columns_[entry]; }
  // Where in the matrix's array an entry's value is.
  int64_t place(int64_t entry) const { return places_.empty() ? entry : places_[entry]; }
  bool is_in_stored_order() const { return places_.empty(); }
  // The entry of a row whose columns ascend, or -1.
  int64_t find(int64_t row, int64_t column) const;

  void write_offsets(const SparseMatrix& to) const;
  void write_indices(const SparseMatrix& to) const;

 private:
  void use_own_arrays();

  int64_t rows_;
  Indices offsets_, columns_;
  std::vector<int64_t> own_offsets_, own_columns_, places_;
};

// The values of a pattern's entries.
template <class T>
std::vector<T> values_of(const SparseMatrix& matrix, const Pattern& pattern,
                         bool conjugates = false) {
  std::vector<T> stored(matrix.stored);
  load(matrix.type, matrix.values, 1, matrix.stored, stored.data());
  if (conjugates) std::ranges::transform(stored, stored.begin(), conjugate<T>);
  if (pattern.is_in_stored_order()) return stored;
  std::vector<T> ordered(pattern.size());
  for (int64_t entry = 0; entry < pattern.size(); ++entry)
    ordered[entry] = stored[pattern.place(entry)];
  return ordered;
}

}  // namespace softwarp::libraries::cusparse
