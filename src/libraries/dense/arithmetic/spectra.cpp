#include "libraries/dense/arithmetic/spectra.h"

#include <algorithm>
#include <cmath>

#include "libraries/dense/arithmetic/openblas.h"
#include "libraries/dense/arithmetic/runs.h"

namespace softwarp::libraries::dense {
namespace {

const Number kNan(NAN, NAN);

// Of the upper (U) or lower (L) triangle, or of all (A).
bool is_finite(const Matrix& a, int64_t m, int64_t n, char part = 'A') {
  Run<Number> run;
  for (int64_t j = 0; j < n; ++j) {
    const int64_t end = part == 'U' ? j + 1 : m;
    for (int64_t first = part == 'L' ? j : 0; first < end; first += kRun) {
      const int64_t count = std::min(kRun, end - first);
      run.load(a, first, j, count);
      for (int64_t i = 0; i < count; ++i) {
        if (!std::isfinite(run[i].real()) || !std::isfinite(run[i].imag())) return false;
      }
    }
  }
  return true;
}

char svd_job(int64_t m, int64_t n, int64_t columns) {
  return columns == 0 ? 'N' : columns > std::min(m, n) ? 'A' : 'S';
}

}  // namespace

int hermitian_eigen(char job, char triangle, int64_t n, const Matrix& a, const Matrix& values,
                    int kind, const Matrix& b) {
  if (!is_finite(a, n, n, triangle) || (kind != 0 && !is_finite(b, n, n, triangle))) {
    fill(values, n, 1, kNan);
    if (job == 'V') fill(a, n, n, kNan);
    return 1;
  }
  if (kind == 0)
    return fortran::heevd.with_work(a.type, {job, triangle, n, a, a.column_step, values},
                                    {.has_integers = true});
  return fortran::hegvd.with_work(
      a.type, {kind, job, triangle, n, a, a.column_step, b, b.column_step, values},
      {.has_integers = true});
}

int general_eigen(int64_t n, const Matrix& a, const Matrix& values, const Matrix& vectors) {
  const char job = vectors.data != nullptr ? 'V' : 'N';
  const int64_t ld = std::max<int64_t>(vectors.column_step, 1);
  if (!is_finite(a, n, n)) {
    fill(values, is_complex(values.type) ? n : 2 * n, 1, kNan);
    if (job == 'V') fill(vectors, n, n, kNan);
    return static_cast<int>(n);
  }
  if (is_complex(a.type))
    return fortran::geev.with_work(a.type,
                                   {'N', job, n, a, a.column_step, values, vectors, 1, vectors, ld},
                                   {.reals = 2 * n + 1});
  const Temporary parts(a.type, n, 2);
  const int info = fortran::geev.with_work(
      a.type, {'N', job, n, a, a.column_step, parts, parts.from(0, 1), vectors, 1, vectors, ld});
  copy(parts,
       is_complex(values.type) ? Matrix(values.data, a.type, 2, 1) : Matrix(values.data, a.type, n),
       n, 2);
  return info;
}

Svd::Svd(int64_t m, int64_t n, const Matrix& a, int64_t u_columns, int64_t v_columns)
    : job(svd_job(m, n, std::max(u_columns, v_columns))),
      values(real_type_of(a.type), std::min(m, n)),
      u(a.type, m,
        job == 'A'   ? m
        : job == 'S' ? std::min(m, n)
                     : 0),
      vt(a.type,
         job == 'A'   ? n
         : job == 'S' ? std::min(m, n)
                      : 0,
         n) {
  const int64_t least = std::min(m, n), most = std::max(m, n);
  if (!is_finite(a, m, n)) {
    fill(values, least, 1, kNan), fill(u, m, u_columns, kNan), fill(vt, v_columns, n, kNan);
    return;
  }
  const int64_t reals =
      least * (job == 'N' ? 7 : std::max(5 * least + 7, 2 * most + 2 * least + 1));
  info = fortran::gesdd.with_work(a.type,
                                  {job, m, n, a, a.column_step, values, u, u.ld(), vt, vt.ld()},
                                  {.reals = reals + 1, .integers = 8 * least + 1});
}

}  // namespace softwarp::libraries::dense
