// The solvers that on a GPU factor in a lower precision and then refine. We factor in the full one,
// which needs no iteration.
#include <algorithm>

#include "libraries/common/handles.h"
#include "libraries/dense/arithmetic/factors.h"
#include "libraries/dense/cusolver/api.h"

namespace softwarp::libraries::dense::cusolver {
namespace {

struct Parameters {
  int precision = 0;  // the main one, as a cusolverPrecType_t
  int most_iterations = 50;
};

struct Report {
  int most_iterations = 50;
};

void check_sizes(Solver& s, int m, int n, int sides, int lda, int ldb, int ldx, bool is_square) {
  s.wrong_argument = CUSOLVER_STATUS_IRS_PARAMS_INVALID;
  const int shift = is_square ? 1 : 0;
  s.size(1, is_square ? "n" : "m", m), s.check(2, n >= 0 && n <= m, "n must be from 0 to m"),
      s.size(3 - shift, "nrhs", sides);
  s.ld(5 - shift, "ldda", lda, m), s.ld(7, "lddb", ldb, m), s.ld(9, "lddx", ldx, n);
}

// Least squares, or with `is_square` a solve whose pivots may be wanted.
void solve(Type type, Solver& s, bool is_square, int m, int n, int sides, const void* a, int lda,
           int* pivots, const void* b, int ldb, void* x, int ldx, size_t size, int* iterations,
           int* info) {
  s.reports_to(info);
  check_sizes(s, m, n, sides, lda, ldb, ldx, is_square);
  if (n == 0 || sides == 0) return;
  require(size != 0, CUSOLVER_STATUS_INVALID_WORKSPACE);
  out(iterations) = 0;
  const Matrix as = use(s, "A", Role::Read, a, type, matrix(m, n, lda)),
               bs = use(s, "B", Role::Read, b, type, matrix(m, sides, ldb));
  const Matrix xs = use(s, "X", Role::Write, x, type, matrix(n, sides, ldx));
  int* swaps = pivots != nullptr ? s.writes("the pivots", pivots, vector(n)) : nullptr;
  costs(s, type, 1.0 * m * n * (n / (is_square ? 3.0 : 1.0) + sides));
  s.status_in_capture = kWaits;
  s.run([=](Accesses&) {
    const Temporary factors(as, m, n), solution(bs, m, sides);
    std::vector<int> rows(n);
    const int result = is_square ? factor_lu(n, n, factors, rows.data())
                                 : solve_least_squares(m, n, sides, factors, solution);
    if (is_square) solve_lu('N', n, sides, factors, rows.data(), solution);
    if (swaps != nullptr) std::ranges::copy(rows, swaps);
    copy(solution, xs, n, sides);
    return result;
  });
}

void gesv(Type type, Solver s, int n, int sides, void* a, int lda, int* pivots, void* b, int ldb,
          void* x, int ldx, void*, size_t size, int* iterations, int* info) {
  solve(type, s, true, n, n, sides, a, lda, pivots, b, ldb, x, ldx, size, iterations, info);
}

void gels(Type type, Solver s, int m, int n, int sides, void* a, int lda, void* b, int ldb, void* x,
          int ldx, void*, size_t size, int* iterations, int* info) {
  solve(type, s, false, m, n, sides, a, lda, nullptr, b, ldb, x, ldx, size, iterations, info);
}

void gels_size(cusolverDnHandle_t handle, int m, int n, int sides, void*, int lda, void*, int ldb,
               void*, int ldx, void*, size_t* size) {
  Solver s(handle);
  check_sizes(s, m, n, sides, lda, ldb, ldx, false);
  give_sizes(handle, 0, 0, nullptr, {size});
}

void gesv_size(cusolverDnHandle_t handle, int n, int sides, void* a, int lda, int*, void* b,
               int ldb, void* x, int ldx, void* work, size_t* size) {
  gels_size(handle, n, n, sides, a, lda, b, ldb, x, ldx, work, size);
}

std::shared_ptr<Parameters> parameters_of(const void* handle) {
  return Handles<Parameters>::get(handle, CUSOLVER_STATUS_IRS_PARAMS_NOT_INITIALIZED);
}

std::shared_ptr<Report> report_of(const void* handle) {
  return Handles<Report>::get(handle, CUSOLVER_STATUS_IRS_INFOS_NOT_INITIALIZED);
}

Type begin_expert(const void* parameters, const void* report) {
  const auto given = parameters_of(parameters);
  report_of(report)->most_iterations = given->most_iterations;
  switch (given->precision) {
    case CUSOLVER_R_32F:
      return kS;
    case CUSOLVER_R_64F:
      return kD;
    case CUSOLVER_C_32F:
      return kC;
    case CUSOLVER_C_64F:
      return kZ;
    default:
      fail(CUSOLVER_STATUS_IRS_PARAMS_INVALID_PREC);
  }
}

template <class T>
void create(void** handle) {
  out(handle) = Handles<T>::template make<void*>();
}

// For the options of the iteration.
template <class... Value>
void accept(const void* parameters, Value...) {
  parameters_of(parameters);
}

void count_iterations(const void* report, int* count) { report_of(report), out(count) = 0; }

}  // namespace

#define SOFTWARP_REFINED(letters, type)                               \
  SOFTWARP_ENTRY_AS(cusolverDn##letters##gesv, gesv, type);           \
  SOFTWARP_ENTRY_AS(cusolverDn##letters##gesv_bufferSize, gesv_size); \
  SOFTWARP_ENTRY_AS(cusolverDn##letters##gels, gels, type);           \
  SOFTWARP_ENTRY_AS(cusolverDn##letters##gels_bufferSize, gels_size)
#define SOFTWARP_REFINED_ALL(main, type, a, b, c) \
  SOFTWARP_REFINED(main##main, type);             \
  SOFTWARP_REFINED(main##a, type);                \
  SOFTWARP_REFINED(main##b, type);                \
  SOFTWARP_REFINED(main##c, type)
SOFTWARP_REFINED_ALL(S, kS, H, B, X);
SOFTWARP_REFINED_ALL(D, kD, H, B, X);
SOFTWARP_REFINED(DS, kD);
SOFTWARP_REFINED_ALL(C, kC, K, E, Y);
SOFTWARP_REFINED_ALL(Z, kZ, K, E, Y);
SOFTWARP_REFINED(ZC, kZ);

SOFTWARP_ENTRY(cusolverDnIRSXgesv, cusolverDnHandle_t handle, void* parameters, void* report, int n,
               int sides, void* a, int lda, void* b, int ldb, void* x, int ldx, void* work,
               size_t size, int* iterations, int* info) {
  gesv(begin_expert(parameters, report), handle, n, sides, a, lda, nullptr, b, ldb, x, ldx, work,
       size, iterations, info);
}
SOFTWARP_ENTRY(cusolverDnIRSXgels, cusolverDnHandle_t handle, void* parameters, void* report, int m,
               int n, int sides, void* a, int lda, void* b, int ldb, void* x, int ldx, void* work,
               size_t size, int* iterations, int* info) {
  gels(begin_expert(parameters, report), handle, m, n, sides, a, lda, b, ldb, x, ldx, work, size,
       iterations, info);
}
SOFTWARP_SIZE_QUERY(IRSXgesv);
SOFTWARP_SIZE_QUERY(IRSXgels);

SOFTWARP_ENTRY_AS(cusolverDnIRSParamsCreate, create<Parameters>);
SOFTWARP_ENTRY(cusolverDnIRSParamsDestroy, void* handle) {
  parameters_of(handle), Handles<Parameters>::remove(handle);
}
SOFTWARP_ENTRY(cusolverDnIRSParamsSetSolverMainPrecision, void* handle, int main) {
  parameters_of(handle)->precision = main;
}
SOFTWARP_ENTRY(cusolverDnIRSParamsSetSolverPrecisions, void* handle, int main, int) {
  parameters_of(handle)->precision = main;
}
SOFTWARP_ENTRY(cusolverDnIRSParamsSetMaxIters, void* handle, int most) {
  parameters_of(handle)->most_iterations = most;
}
SOFTWARP_ENTRY(cusolverDnIRSParamsGetMaxIters, void* handle, int* most) {
  out(most) = parameters_of(handle)->most_iterations;
}
SOFTWARP_ENTRY_AS(cusolverDnIRSParamsSetSolverLowestPrecision, accept<int>);
SOFTWARP_ENTRY_AS(cusolverDnIRSParamsSetRefinementSolver, accept<int>);
SOFTWARP_ENTRY_AS(cusolverDnIRSParamsSetMaxItersInner, accept<int>);
SOFTWARP_ENTRY_AS(cusolverDnIRSParamsSetTol, accept<double>);
SOFTWARP_ENTRY_AS(cusolverDnIRSParamsSetTolInner, accept<double>);
SOFTWARP_ENTRY_AS(cusolverDnIRSParamsEnableFallback, accept<>);
SOFTWARP_ENTRY_AS(cusolverDnIRSParamsDisableFallback, accept<>);

SOFTWARP_ENTRY_AS(cusolverDnIRSInfosCreate, create<Report>);
SOFTWARP_ENTRY(cusolverDnIRSInfosDestroy, void* handle) {
  report_of(handle), Handles<Report>::remove(handle);
}
SOFTWARP_ENTRY(cusolverDnIRSInfosGetMaxIters, void* handle, int* most) {
  out(most) = report_of(handle)->most_iterations;
}
SOFTWARP_ENTRY_AS(cusolverDnIRSInfosGetNiters, count_iterations);
SOFTWARP_ENTRY_AS(cusolverDnIRSInfosGetOuterNiters, count_iterations);

}  // namespace softwarp::libraries::dense::cusolver
