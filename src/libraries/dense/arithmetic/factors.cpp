// Each factorisation halves its columns: it factors the first half, updates the rest with a solve
// and a product, which is nearly all the work and runs on all threads, and factors that.
#include "libraries/dense/arithmetic/factors.h"

#include <algorithm>
#include <cmath>

#include "libraries/common/parallel.h"
#include "libraries/dense/arithmetic/openblas.h"
#include "libraries/dense/arithmetic/product.h"

namespace softwarp::libraries::dense {
namespace {

constexpr int64_t kSerialColumns = 128;

int first_of(int info, int later, int64_t offset) {
  return info != 0 || later == 0 ? info : later + static_cast<int>(offset);
}

// For one row or column, without pivoting.
int eliminate(int64_t m, const Matrix& a) {
  const Number pivot = a.get(0, 0);
  if (pivot == 0.0) return 1;
  add(a.type, m - 1, 1, 1.0 / pivot, a.from(1, 0), 0, {}, a.from(1, 0));
  return 0;
}

}  // namespace

int factor_lu(int64_t m, int64_t n, const Matrix& a, int* pivots) {
  const int64_t steps = std::min(m, n);
  if (steps == 0) return 0;
  if (pivots == nullptr && steps == 1) return eliminate(m, a);
  if (pivots != nullptr && steps <= kSerialColumns) {
    int info = 0;
    fortran::getrf(a.type, {m, n, a, a.column_step, pivots, &info});
    return info;
  }
  const int64_t half = steps / 2;
  const Matrix right = a.from(0, half), corner = a.from(half, half);
  const int info = factor_lu(m, half, a, pivots);
  exchange_rows(right, n - half, pivots, 0, half, false);
  solve_triangle({'L', 'L', 'N', 'U'}, half, n - half, 1, a, right);
  multiply({a.type, m - half, n - half, half, -1, 1, a.from(half, 0), right, corner});
  const int later = factor_lu(m - half, n - half, corner, pivots ? pivots + half : nullptr);
  for (int64_t i = half; pivots != nullptr && i < steps; ++i) pivots[i] += static_cast<int>(half);
  exchange_rows(a, half, pivots, half, steps, false);
  return first_of(info, later, half);
}

int factor_cholesky(char triangle, int64_t n, const Matrix& a) {
  if (n <= kSerialColumns) {
    int info = 0;
    fortran::potrf(a.type, {triangle, n, a, a.column_step, &info});
    // OpenBLAS takes the root of a NaN.
    for (int i = 0; i < (info == 0 ? n : info); ++i) {
      if (std::isnan(a.get(i, i).real())) return i + 1;
    }
    return info;
  }
  const int64_t half = n / 2, rest = n - half;
  if (const int info = factor_cholesky(triangle, half, a)) return info;
  const Matrix below = triangle == 'L' ? a.from(half, 0) : a.from(0, half).under('C');
  if (triangle == 'L') {
    solve_triangle({'R', 'L', 'C', 'N'}, rest, half, 1, a, below);
  } else {
    solve_triangle({'L', 'U', 'C', 'N'}, half, rest, 1, a, a.from(0, half));
  }
  const Matrix corner = a.from(half, half);
  multiply_triangle({a.type, rest, rest, half, -1, 1, below, below.under('C'), corner}, triangle,
                    true);
  return first_of(0, factor_cholesky(triangle, rest, corner), half);
}

int first_zero_on_diagonal(int64_t n, const Matrix& a) {
  for (int i = 0; i < n; ++i) {
    if (a.get(i, i) == 0.0) return i + 1;
  }
  return 0;
}

void exchange_rows(const Matrix& a, int64_t columns, const int* pivots, int64_t first, int64_t last,
                   bool is_reversed) {
  if (pivots == nullptr) return;
  with_float_type(a.type, [&]<class T>(T) {
    parallel_for(columns, 4.0 * (last - first), [&](int64_t begin, int64_t end) {
      for (int64_t j = begin; j < end; ++j) {
        T* column = static_cast<T*>(a.at(0, j));
        for (int64_t step = first; step < last; ++step) {
          const int64_t i = is_reversed ? first + last - 1 - step : step;
          std::swap(column[i], column[pivots[i] - 1]);
        }
      }
    });
  });
}

void solve_lu(char operation, int64_t n, int64_t sides, const Matrix& a, const int* pivots,
              const Matrix& b) {
  const Triangle lower{'L', 'L', operation, 'U'}, upper{'L', 'U', operation, 'N'};
  const bool is_plain = operation == 'N';
  if (is_plain) exchange_rows(b, sides, pivots, 0, n, false);
  solve_triangle(is_plain ? lower : upper, n, sides, 1, a, b);
  solve_triangle(is_plain ? upper : lower, n, sides, 1, a, b);
  if (!is_plain) exchange_rows(b, sides, pivots, 0, n, true);
}

void solve_cholesky(char triangle, int64_t n, int64_t sides, const Matrix& a, const Matrix& b) {
  const bool is_lower = triangle == 'L';
  solve_triangle({'L', triangle, is_lower ? 'N' : 'C', 'N'}, n, sides, 1, a, b);
  solve_triangle({'L', triangle, is_lower ? 'C' : 'N', 'N'}, n, sides, 1, a, b);
}

int solve_least_squares(int64_t m, int64_t n, int64_t sides, const Matrix& a, const Matrix& b) {
  const Temporary tau(a.type, n);
  fortran::geqrf.with_work(a.type, {m, n, a, a.column_step, tau});
  fortran::unmqr.with_work(a.type, {'L', is_complex(a.type) ? 'C' : 'T', m, sides, n, a,
                                    a.column_step, tau, b, b.column_step});
  solve_triangle({'L', 'U', 'N', 'N'}, n, sides, 1, a, b);
  return first_zero_on_diagonal(n, a);
}

void invert_lu(int64_t n, const Matrix& a, const int* pivots, const Matrix& inverse) {
  fill(inverse, n, n, 0);
  fill({inverse.data, inverse.type, inverse.column_step + 1, 0}, n, 1, 1);
  solve_lu('N', n, n, a, pivots, inverse);
}

}  // namespace softwarp::libraries::dense
