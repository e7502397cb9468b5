// Cholesky's, LU and Bunch and Kaufman's factors, with their solves and inverses.
#include <algorithm>
#include <numeric>

#include "libraries/dense/arithmetic/factors.h"
#include "libraries/dense/arithmetic/openblas.h"
#include "libraries/dense/arithmetic/product.h"
#include "libraries/dense/cusolver/api.h"

namespace softwarp::libraries::dense::cusolver {
namespace {

struct PivotPointer {
  PivotPointer(const int* pointer) : pointer(pointer), type(CUDA_R_32I) {}
  PivotPointer(const int64_t* pointer) : pointer(pointer), type(CUDA_R_64I) {}
  // Its data is null if there is no pivoting.
  Matrix use(Job& job, Role role, int64_t count) const {
    return pointer != nullptr ? dense::use(job, "the pivots", role, pointer, type, vector(count))
                              : Matrix();
  }

  const void* pointer;
  Type type;
};

void write_pivots(const std::vector<int>& pivots, const Matrix& to) {
  store(to.type, to.data, 1, std::ssize(pivots), pivots.data());
}

enum class Change : uint8_t { Factor, Invert, Square };

void change_triangle(Change change, Type type, Solver s, int uplo, int64_t n, void* a, int64_t lda,
                     void* work, int64_t, int* info) {
  s.reports_to(info);
  const char triangle = s.triangle(1, uplo);
  s.size(change == Change::Square ? 0 : 2, "n", n), s.ld(4, "lda", lda, n);
  if (n == 0 && change == Change::Invert) return;
  if (n != 0) s.borrows(work);
  const Matrix as = use(s, "A", Role::Update, a, type, triangle_of(triangle, n, lda));
  costs(s, type, 1.0 * n * n * n / (change == Change::Invert ? 3 : 6));
  s.run([=](Accesses&) {
    if (change == Change::Factor) return factor_cholesky(triangle, n, as);
    int result = 0;
    (change == Change::Invert ? fortran::potri : fortran::lauum)(type,
                                                                 {triangle, n, as, lda, &result});
    return result;
  });
}

void potrf(Type type, cusolverDnHandle_t handle, int uplo, int64_t n, void* a, int64_t lda,
           void* work, int64_t size, int* info) {
  change_triangle(Change::Factor, type, handle, uplo, n, a, lda, work, size, info);
}
void potri(Type type, cusolverDnHandle_t handle, int uplo, int64_t n, void* a, int64_t lda,
           void* work, int64_t size, int* info) {
  change_triangle(Change::Invert, type, handle, uplo, n, a, lda, work, size, info);
}
void lauum(Type type, cusolverDnHandle_t handle, int uplo, int64_t n, void* a, int64_t lda,
           void* work, int64_t size, int* info) {
  change_triangle(Change::Square, type, handle, uplo, n, a, lda, work, size, info);
}

void generic_potrf(cusolverDnHandle_t handle, void*, int uplo, int64_t n, Type type, void* a,
                   int64_t lda, Type compute, void* work, size_t, void*, size_t, int* info) {
  check_types(type, {compute});
  potrf(type, handle, uplo, n, a, lda, work, 0, info);
}

void potrs(Type type, Solver s, int uplo, int64_t n, int64_t sides, const void* a, int64_t lda,
           void* b, int64_t ldb, int* info) {
  s.reports_to(info);
  const char triangle = s.triangle(1, uplo);
  s.size(2, "n", n), s.size(3, "nrhs", sides), s.ld(5, "lda", lda, n), s.ld(7, "ldb", ldb, n);
  const Matrix as = use(s, "A", Role::Read, a, type, triangle_of(triangle, n, lda));
  const Matrix bs = use(s, "B", Role::Update, b, type, matrix(n, sides, ldb));
  costs(s, type, 1.0 * n * n * sides);
  s.run([=](Accesses&) { return solve_cholesky(triangle, n, sides, as, bs), 0; });
}

void generic_potrs(cusolverDnHandle_t handle, void*, int uplo, int64_t n, int64_t sides, Type type,
                   const void* a, int64_t lda, Type b_type, void* b, int64_t ldb, int* info) {
  check_types(type, {b_type});
  potrs(type, handle, uplo, n, sides, a, lda, b, ldb, info);
}

// These two do not negate the number of a wrong argument.

void potrf_batched(Type type, Solver s, int uplo, int n, const void* a, int lda, int* info,
                   int count) {
  check_size("batchSize", count, 1);
  s.reports_to(info);
  const char triangle = s.triangle(-1, uplo);
  s.size(-2, "n", n), s.ld(-4, "lda", lda, n);
  const Batch as(s, "A", Role::Update, listed(a), type, triangle_of(triangle, n, lda), count);
  int* infos = s.writes("info", info, vector(count));
  const double work = 1.0 * n * n * n / 6;
  costs(s, type, work * count);
  s.submit(s.stream, [=](Accesses& late) {
    const std::vector<Matrix> all = as.resolve(late);
    for_each_member(count, work,
                    [&](int64_t i) { infos[i] = factor_cholesky(triangle, n, all[i]); });
  });
}

void potrs_batched(Type type, Solver s, int uplo, int n, int sides, const void* a, int lda,
                   const void* b, int ldb, int* info, int count) {
  s.reports_to(info);
  s.size(-9, "batchSize", count, 1), s.ld(-7, "ldb", ldb, n), s.ld(-5, "lda", lda, n);
  s.check(-3, sides == 1, "nrhs must be 1");
  s.size(-2, "n", n);
  const char triangle = s.triangle(-1, uplo);
  const Batch as(s, "A", Role::Read, listed(a), type, triangle_of(triangle, n, lda), count);
  const Batch bs(s, "B", Role::Update, listed(b), type, matrix(n, 1, ldb), count);
  costs(s, type, 1.0 * n * n * count);
  s.run([=](Accesses& late) {
    const std::vector<Matrix> factors = as.resolve(late), solutions = bs.resolve(late);
    for_each_member(count, 1.0 * n * n,
                    [&](int64_t i) { solve_cholesky(triangle, n, 1, factors[i], solutions[i]); });
    return 0;
  });
}

void trtri(Solver s, int uplo, int diag, int64_t n, Type type, void* a, int64_t lda, void*, size_t,
           void*, size_t, int* info) {
  check_types(type, {});
  s.reports_to(info);
  const char triangle = s.triangle(1, uplo), unit = s.letter(2, "diag", diag, "NU");
  s.size(3, "n", n), s.ld(6, "lda", lda, n);
  const Matrix as = use(s, "A", Role::Update, a, type, triangle_of(triangle, n, lda, unit));
  costs(s, type, 1.0 * n * n * n / 6);
  s.run([=](Accesses&) {
    int result = 0;
    fortran::trtri(type, {triangle, unit, n, as, lda, &result});
    return result;
  });
}

void getrf(Type type, Solver s, int64_t m, int64_t n, void* a, int64_t lda, void* work,
           PivotPointer pivots, int* info) {
  s.reports_to(info);
  s.size(1, "m", m), s.size(2, "n", n);
  // For this one NVIDIA's reports through INFO alone.
  s.wrong_argument = CUSOLVER_STATUS_SUCCESS;
  s.ld(4, "lda", lda, m);
  const int64_t steps = std::min(m, n);
  if (steps != 0) s.borrows(work);
  const Matrix as = use(s, "A", Role::Update, a, type, matrix(m, n, lda)),
               swaps = pivots.use(s, Role::Write, steps);
  costs(s, type, 0.5 * steps * steps * (std::max(m, n) - steps / 3.0));
  s.run([=](Accesses&) {
    if (swaps.data == nullptr) return factor_lu(m, n, as, nullptr);
    std::vector<int> found(steps);
    const int result = factor_lu(m, n, as, found.data());
    write_pivots(found, swaps);
    return result;
  });
}

void generic_getrf(cusolverDnHandle_t handle, void*, int64_t m, int64_t n, Type type, void* a,
                   int64_t lda, int64_t* pivots, Type compute, void* work, size_t, void*, size_t,
                   int* info) {
  check_types(type, {compute});
  getrf(type, handle, m, n, a, lda, work, pivots, info);
}

void getrs(Type type, Solver s, int trans, int64_t n, int64_t sides, const void* a, int64_t lda,
           PivotPointer pivots, void* b, int64_t ldb, int* info) {
  const char op = operation_letter(trans);
  check_size("n", n), check_size("nrhs", sides), check_ld("lda", lda, n), check_ld("ldb", ldb, n);
  if (n == 0 || sides == 0) return;
  s.reports_to(info);
  const Matrix as = use(s, "A", Role::Read, a, type, matrix(n, n, lda)),
               swaps = pivots.use(s, Role::Read, n);
  const Matrix bs = use(s, "B", Role::Update, b, type, matrix(n, sides, ldb));
  costs(s, type, 1.0 * n * n * sides);
  s.run([=](Accesses& late) {
    solve_lu(op, n, sides, as, swaps.data ? read_pivots(late, swaps, n, n).data() : nullptr, bs);
    return 0;
  });
}

void generic_getrs(cusolverDnHandle_t handle, void*, int trans, int64_t n, int64_t sides, Type type,
                   const void* a, int64_t lda, const int64_t* pivots, Type b_type, void* b,
                   int64_t ldb, int* info) {
  check_types(type, {b_type});
  getrs(type, handle, trans, n, sides, a, lda, pivots, b, ldb, info);
}

void laswp(Type type, Solver s, int n, void* a, int lda, int first, int last, const int* pivots,
           int increment) {
  if (n <= 0 || last < first || increment == 0) return;
  check_least("k1", first, 1), check_least("lda", lda, 1);
  const int64_t step = std::abs(increment), count = last - first + 1;
  const Matrix swaps(s.reads("the pivots", pivots + first - 1, vector(count, step)), CUDA_R_32I,
                     step, 0);
  s.submit(s.stream, [=](Accesses& late) {
    std::vector<int> rows = read_pivots(late, swaps, count, INT32_MAX);
    // Which rows there are, only the pivots tell.
    const int height = std::max(last, *std::ranges::max_element(rows));
    rows.insert(rows.begin(), first - 1, 0);
    exchange_rows(use(late, "A", Role::Update, a, type, matrix(height, n, lda).only(Part::Some)), n,
                  rows.data(), first - 1, last, increment < 0);
  });
}

// L D L', or U' D U, without pivoting.
int factor_symmetric(char triangle, int64_t n, const Matrix& a) {
  const Matrix lower = triangle == 'L' ? a : a.under('T');
  for (int64_t j = 0; j < n; ++j) {
    const Number pivot = lower.get(j, j);
    if (pivot == 0.0) return static_cast<int>(j + 1);
    const int64_t rest = n - j - 1;
    const Matrix column = lower.from(j + 1, j);
    multiply_triangle({a.type, rest, rest, 1, -1.0 / pivot, 1, column, column.under('T'),
                       lower.from(j + 1, j + 1)},
                      'L', false);
    add(a.type, rest, 1, 1.0 / pivot, column, 0, {}, column);
  }
  return 0;
}

void solve_symmetric(char triangle, int64_t n, int64_t sides, const Matrix& a, const Matrix& b) {
  solve_triangle({'L', triangle, triangle == 'L' ? 'N' : 'T', 'U'}, n, sides, 1, a, b);
  for (int64_t i = 0; i < n; ++i) {
    const Matrix row = b.from(i, 0).under('T');
    add(b.type, sides, 1, 1.0 / a.get(i, i), row, 0, {}, row);
  }
  solve_triangle({'L', triangle, triangle == 'L' ? 'T' : 'N', 'U'}, n, sides, 1, a, b);
}

void sytrf(Type type, Solver s, int uplo, int n, void* a, int lda, int* pivots, void* work,
           int size, int* info) {
  s.reports_to(info);
  const char triangle = s.triangle(1, uplo);
  s.size(2, "n", n), s.ld(4, "lda", lda, n), s.size(7, "lwork", size, 1);
  if (n == 0) return;
  s.borrows(work);
  const Matrix as = use(s, "A", Role::Update, a, type, triangle_of(triangle, n, lda));
  const Matrix swaps = PivotPointer(pivots).use(s, Role::Write, n);
  costs(s, type, 1.0 * n * n * n / 6);
  s.run([=](Accesses&) {
    return swaps.data ? fortran::sytrf.with_work(type, {triangle, n, as, lda, swaps})
                      : factor_symmetric(triangle, n, as);
  });
}

std::vector<int> symmetric_pivots(const Accesses& late, const Matrix& swaps, int64_t n) {
  std::vector<int> rows(n);
  std::iota(rows.begin(), rows.end(), 1);
  if (swaps.data != nullptr) rows = read_pivots(late, swaps, n, n, true);
  for (int64_t i = 0; i < n; ++i) {
    if (rows[i] < 0 && (++i == n || rows[i] >= 0))
      late.fault(CUDA_ERROR_ILLEGAL_ADDRESS, "negative pivots must come in pairs");
  }
  return rows;
}

void sytrs(Solver s, int uplo, int64_t n, int64_t sides, Type type, const void* a, int64_t lda,
           PivotPointer pivots, Type b_type, void* b, int64_t ldb, void*, size_t, void*, size_t,
           int* info) {
  check_types(type, {b_type});
  s.reports_to(info);
  const char triangle = s.triangle(1, uplo);
  s.size(2, "n", n), s.size(3, "nrhs", sides), s.ld(6, "lda", lda, n), s.ld(10, "ldb", ldb, n);
  const Matrix as = use(s, "A", Role::Read, a, type, triangle_of(triangle, n, lda)),
               swaps = pivots.use(s, Role::Read, n);
  const Matrix bs = use(s, "B", Role::Update, b, type, matrix(n, sides, ldb));
  costs(s, type, 1.0 * n * n * sides);
  s.run([=](Accesses& late) {
    if (swaps.data == nullptr) return solve_symmetric(triangle, n, sides, as, bs), 0;
    int result = 0;
    fortran::sytrs(type, {triangle, n, sides, as, lda, symmetric_pivots(late, swaps, n).data(), bs,
                          ldb, &result});
    return result;
  });
}

void sytri(Type type, Solver s, int uplo, int n, void* a, int lda, PivotPointer pivots, void*, int,
           int* info) {
  s.reports_to(info);
  const char triangle = s.triangle(1, uplo);
  s.size(2, "n", n), s.ld(4, "lda", lda, n);
  const Matrix as = use(s, "A", Role::Update, a, type, triangle_of(triangle, n, lda)),
               swaps = pivots.use(s, Role::Read, n);
  costs(s, type, 1.0 * n * n * n / 3);
  s.run([=](Accesses& late) {
    int result = 0;
    fortran::sytri(type, {triangle, n, as, lda, symmetric_pivots(late, swaps, n).data(),
                          Temporary(type, n, 2), &result});
    return result;
  });
}

}  // namespace

SOFTWARP_SOLVER(potrf, 0, 1);
SOFTWARP_GENERIC(potrf, generic_potrf, 0, 2);
SOFTWARP_ENTRIES(cusolverDn, potrs, potrs);
SOFTWARP_ENTRY_AS(cusolverDnXpotrs, generic_potrs);
SOFTWARP_ENTRIES(cusolverDn, potrfBatched, potrf_batched);
SOFTWARP_ENTRIES(cusolverDn, potrsBatched, potrs_batched);
SOFTWARP_SOLVER(potri);
SOFTWARP_SOLVER(lauum);
SOFTWARP_GENERIC(trtri, trtri);

SOFTWARP_SOLVER(getrf);
SOFTWARP_GENERIC(getrf, generic_getrf);
SOFTWARP_ENTRIES(cusolverDn, getrs, getrs);
SOFTWARP_ENTRY_AS(cusolverDnXgetrs, generic_getrs);
SOFTWARP_ENTRIES(cusolverDn, laswp, laswp);

SOFTWARP_SOLVER(sytrf);
SOFTWARP_GENERIC(sytrs, sytrs);
SOFTWARP_SOLVER(sytri);

}  // namespace softwarp::libraries::dense::cusolver
