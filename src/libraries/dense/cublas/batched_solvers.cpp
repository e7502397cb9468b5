// cuBLAS's few routines of LAPACK's kind, each for a batch of small matrices.
#include <algorithm>

#include "libraries/dense/arithmetic/factors.h"
#include "libraries/dense/arithmetic/openblas.h"
#include "libraries/dense/cublas/api.h"

namespace softwarp::libraries::dense::cublas {
namespace {

// The pivots of all members, which may be absent.
struct Pivots {
  Pivots(Blas& blas, const int* pointer, int n, int count)
      : view(pointer ? blas.reads("the pivots", pointer, vector(int64_t{n} * count)) : nullptr),
        n(n),
        count(count) {}
  void check(const Accesses& late) const {
    if (view != nullptr) read_pivots(late, {view, CUDA_R_32I, 1}, int64_t{n} * count, n);
  }
  const int* of(int64_t member) const { return view ? view + member * n : nullptr; }

  const int* view;
  int n, count;
};

// Some routines also say on the host which argument is wrong, as LAPACK does.
void check_numbered(int* info, int number, const char* name, int value, int least) {
  out(info) = value < least ? -number : 0;
  check_least(name, value, least);
}

void getrf(Type type, Blas blas, int n, const void* a, int lda, int* pivots, int* info, int count) {
  check_size("n", n), check_ld("lda", lda, n), check_size("batchSize", count);
  if (n == 0 || count == 0) return;
  const Batch as(blas, "A", Role::Update, listed(a), type, matrix(n, n, lda), count);
  int* swaps = pivots ? blas.writes("P", pivots, vector(int64_t{n} * count)) : nullptr;
  int* infos = info || pivots ? blas.writes("info", info, vector(count)) : nullptr;
  const double work = 1.0 * n * n * n / 3;
  costs(blas, type, work * count);
  blas.run([=](Accesses& late) {
    const std::vector<Matrix> all = as.resolve(late);
    for_each_member(count, work, [&](int64_t i) {
      const int result = factor_lu(n, n, all[i], swaps ? swaps + i * n : nullptr);
      if (infos != nullptr) infos[i] = result;
    });
  });
}

void getrs(Type type, Blas blas, int trans, int n, int sides, const void* a, int lda,
           const int* pivots, const void* b, int ldb, int* info, int count) {
  out(info) = -1;
  const char op = operation_letter(trans);
  check_numbered(info, 2, "n", n, 0), check_numbered(info, 3, "nrhs", sides, 0);
  check_numbered(info, 5, "lda", lda, std::max(n, 1)),
      check_numbered(info, 8, "ldb", ldb, std::max(n, 1));
  if (n == 0 || sides == 0) return;
  require(count > 0, CUBLAS_STATUS_EXECUTION_FAILED);
  const Batch as(blas, "A", Role::Read, listed(a), type, matrix(n, n, lda), count);
  const Batch bs(blas, "B", Role::Update, listed(b), type, matrix(n, sides, ldb), count);
  const Pivots swaps(blas, pivots, n, count);
  const double work = 1.0 * n * n * sides;
  costs(blas, type, work * count);
  blas.run([=](Accesses& late) {
    const std::vector<Matrix> factors = as.resolve(late), solutions = bs.resolve(late);
    swaps.check(late);
    for_each_member(count, work, [&](int64_t i) {
      solve_lu(op, n, sides, factors[i], swaps.of(i), solutions[i]);
    });
  });
}

void invert(Type type, bool is_factored, Blas& blas, int n, const void* a, int lda,
            const int* pivots, const void* c, int ldc, int* info, int count) {
  check_size("n", n), check_ld("lda", lda, n), check_ld("ldc", ldc, n),
      check_size("batchSize", count);
  if (n == 0 || count == 0) return;
  const Batch as(blas, "A", Role::Read, listed(a), type, matrix(n, n, lda), count);
  const Batch cs(blas, "the inverse", Role::Write, listed(c), type, matrix(n, n, ldc), count);
  const Pivots swaps(blas, pivots, n, count);
  int* infos = blas.writes("info", info, vector(count));
  const double work = 1.0 * n * n * n;
  costs(blas, type, work * count);
  blas.run([=](Accesses& late) {
    const std::vector<Matrix> given = as.resolve(late), inverses = cs.resolve(late);
    swaps.check(late);
    for_each_member(count, work, [&](int64_t i) {
      const Temporary factors(given[i], n, n);
      std::vector<int> own_swaps(is_factored ? 0 : n);
      infos[i] = is_factored ? first_zero_on_diagonal(n, factors)
                             : factor_lu(n, n, factors, own_swaps.data());
      invert_lu(n, factors, is_factored ? swaps.of(i) : own_swaps.data(), inverses[i]);
    });
  });
}

void getri(Type type, Blas blas, int n, const void* a, int lda, const int* pivots, const void* c,
           int ldc, int* info, int count) {
  invert(type, true, blas, n, a, lda, pivots, c, ldc, info, count);
}

void matinv(Type type, Blas blas, int n, const void* a, int lda, const void* c, int ldc, int* info,
            int count) {
  if (n > 32) reject("n may be at most 32: use getrfBatched and getriBatched");
  invert(type, false, blas, n, a, lda, nullptr, c, ldc, info, count);
}

void geqrf(Type type, Blas blas, int m, int n, const void* a, int lda, const void* tau, int* info,
           int count) {
  check_numbered(info, 1, "m", m, 0), check_numbered(info, 2, "n", n, 0);
  check_numbered(info, 4, "lda", lda, std::max(m, 1)),
      check_numbered(info, 7, "batchSize", count, 0);
  if (m == 0 || n == 0 || count == 0) return;
  const Batch as(blas, "A", Role::Update, listed(a), type, matrix(m, n, lda), count);
  const Batch taus(blas, "tau", Role::Write, listed(tau), type, vector(std::min(m, n)), count);
  const double work = 1.0 * m * n * std::min(m, n);
  costs(blas, type, work * count);
  blas.run([=](Accesses& late) {
    const std::vector<Matrix> all = as.resolve(late), factors = taus.resolve(late);
    for_each_member(count, work, [&](int64_t i) {
      fortran::geqrf.with_work(type, {m, n, all[i], lda, factors[i]});
    });
  });
}

void gels(Type type, Blas blas, int trans, int m, int n, int sides, const void* a, int lda,
          const void* c, int ldc, int* info, int* results, int count) {
  check_numbered(info, 1, "m", m, 0), check_numbered(info, 3, "n", n, 0),
      check_numbered(info, 2, "nrhs", sides, 0);
  check_numbered(info, 5, "lda", lda, std::max(m, 1)),
      check_numbered(info, 7, "ldc", ldc, std::max(m, 1));
  check_numbered(info, 8, "batchSize", count, 0);
  if (m == 0) return;
  require_support(trans == CUBLAS_OP_N && m >= n,
                  "A must have at least as many rows as columns, and may not be transposed");
  if (n == 0 || count == 0) return;
  const Batch as(blas, "A", Role::Update, listed(a), type, matrix(m, n, lda), count);
  const Batch cs(blas, "C", Role::Update, listed(c), type, matrix(m, sides, ldc), count);
  int* infos = results ? blas.writes("devInfoArray", results, vector(count)) : nullptr;
  const double work = 1.0 * m * n * (n + 2 * sides);
  costs(blas, type, work * count);
  blas.run([=](Accesses& late) {
    const std::vector<Matrix> all = as.resolve(late), solutions = cs.resolve(late);
    for_each_member(count, work, [&](int64_t i) {
      const int result = solve_least_squares(m, n, sides, all[i], solutions[i]);
      if (infos != nullptr) infos[i] = result;
    });
  });
}

}  // namespace

SOFTWARP_ENTRIES(cublas, getrfBatched, getrf);
SOFTWARP_ENTRIES(cublas, getrsBatched, getrs);
SOFTWARP_ENTRIES(cublas, getriBatched, getri);
SOFTWARP_ENTRIES(cublas, matinvBatched, matinv);
SOFTWARP_ENTRIES(cublas, geqrfBatched, geqrf);
SOFTWARP_ENTRIES(cublas, gelsBatched, gels);

}  // namespace softwarp::libraries::dense::cublas
