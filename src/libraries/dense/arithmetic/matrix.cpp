#include "libraries/dense/arithmetic/matrix.h"

#include <algorithm>
#include <cstring>

#include "libraries/common/parallel.h"
#include "libraries/dense/arithmetic/runs.h"

namespace softwarp::libraries::dense {

Number Matrix::get(int64_t row, int64_t column) const {
  const auto value = load<Number>(type, at(row, column));
  return is_conjugate ? std::conj(value) : value;
}

void Matrix::set(int64_t row, int64_t column, Number value) const {
  store(type, at(row, column), value);
}

Temporary::Temporary(Type type, int64_t rows, int64_t columns)
    : Matrix(nullptr, type, std::max<int64_t>(rows, 1)),
      bytes_(new std::byte[column_step * std::max<int64_t>(columns, 1) * size_of(type)]) {
  data = bytes_.get();
}

Temporary::Temporary(const Matrix& source, int64_t rows, int64_t columns)
    : Temporary(source.type, rows, columns) {
  copy(source, *this, rows, columns);
}

void copy(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns) {
  if (from.type == to.type && from.row_step == 1 && to.row_step == 1 && !from.is_conjugate) {
    for (int64_t j = 0; j < columns; ++j)
      std::memmove(to.at(0, j), from.at(0, j), rows * size_of(to.type));
    return;
  }
  const Type wide = is_blas_type(to.type) ? to.type : is_complex(to.type) ? kZ : kD;
  add(wide, rows, columns, 1, from, 0, {}, to);
}

void fill(const Matrix& to, int64_t rows, int64_t columns, Number value) {
  copy({&value, kZ, 0, 0}, to, rows, columns);
}

void add(Type type, int64_t rows, int64_t columns, Number alpha, const Matrix& a, Number beta,
         const Matrix& b, const Matrix& to) {
  // A transposed operand is read across its columns, so a run must stay in the cache.
  const int64_t runs = (rows + kRun - 1) / kRun;
  with_float_type(type, [&]<class T>(T) {
    const T first = number_as<T>(alpha), second = number_as<T>(beta);
    parallel_for(runs * columns, std::min(rows, kRun), [&](int64_t begin, int64_t end) {
      Run<T> sums, terms;
      for (int64_t index = begin; index < end; ++index) {
        const int64_t row = index / columns * kRun, column = index % columns;
        const int64_t count = std::min(kRun, rows - row);
        if (first == T{}) std::fill_n(sums.data(), count, T{});
        if (first != T{}) sums.load(a, row, column, count);
        for (int64_t i = 0; i < count && first != T{1} && first != T{}; ++i) sums[i] *= first;
        if (second != T{}) {
          terms.load(b, row, column, count);
          for (int64_t i = 0; i < count; ++i) sums[i] += second * terms[i];
        }
        sums.store(to, row, column, count);
      }
    });
  });
}

}  // namespace softwarp::libraries::dense
