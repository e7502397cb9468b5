// Eigenvalues. Jacobi's method and the search of a range are served by one full decomposition.
#include <algorithm>
#include <optional>
#include <utility>

#include "libraries/dense/arithmetic/spectra.h"
#include "libraries/dense/cusolver/api.h"

namespace softwarp::libraries::dense::cusolver {
namespace {

struct Range {
  int kind;
  double above, up_to;
  int64_t first, last;
  Matrix found;  // on the host
};

// The arguments of any of the Hermitian routines.
struct Problem {
  Type type;
  int jobz, uplo;
  int64_t n;
  void* a;
  int64_t lda;
  void* w;
  int* info;
  std::optional<int> kind;  // of a generalised problem
  void* b = nullptr;
  int64_t ldb = 0;
  std::optional<Range> range;
  std::optional<int64_t> count;
  bool is_generic = false;
  bool is_jacobi = false;
};

// Gives LAPACK's letters. The number of an argument depends on which come before it.
std::pair<char, char> check(Solver& s, const Problem& p) {
  int number = p.is_generic;
  if (p.kind) s.letter(++number, "itype", *p.kind, " 123");
  const char job = s.letter(++number, "jobz", p.jobz, "NV");
  if (p.range) s.letter(++number, "range", p.range->kind - CUSOLVER_EIG_RANGE_ALL, "AIV");
  const char triangle = s.triangle(++number, p.uplo);
  s.size(++number, "n", p.n);
  s.ld(number += 2 + p.is_generic, "lda", p.lda, p.n);
  if (p.kind) s.ld(number += 2, "ldb", p.ldb, p.n);
  if (p.range && p.range->kind == CUSOLVER_EIG_RANGE_V)
    s.check(number + 2, p.range->above < p.range->up_to, "vl must be below vu");
  if (p.range && p.range->kind == CUSOLVER_EIG_RANGE_I) {
    s.check(number + 3,
            p.range->first >= 1 && p.range->first <= std::max<int64_t>(p.n, 1) && p.n != 0,
            "il must be from 1 to n");
    s.check(number + 4, p.range->last >= p.range->first && p.range->last <= p.n,
            "iu must be from il to n");
  }
  return {job, triangle};
}

// Moves the wanted pairs to the front, and gives their number.
int64_t keep_range(const Range& range, int64_t n, const Matrix& values, const Matrix& vectors) {
  int64_t first = 0, end = n;
  if (range.kind == CUSOLVER_EIG_RANGE_I) first = range.first - 1, end = range.last;
  if (range.kind == CUSOLVER_EIG_RANGE_V) {
    while (first < n && values.get(first, 0).real() <= range.above) ++first;
    while (end > first && values.get(end - 1, 0).real() > range.up_to) --end;
  }
  copy(values.from(first, 0), values, end - first, 1);
  if (vectors.data != nullptr) copy(vectors.from(0, first), vectors, n, end - first);
  return end - first;
}

void solve(Solver s, const Problem& p) {
  const int64_t n = p.n, count = p.count.value_or(1);
  s.reports_to(p.info, count);
  const auto [job, triangle] = check(s, p);
  if (p.count && p.is_generic) s.size(16, "batchSize", count, 1);
  if (count <= 0 || (p.count && n == 0)) return;
  if (!p.count) s.status_in_capture = kWaits;
  const Extent half = triangle_of(triangle, n, p.lda).batch(count, n * p.lda);
  use(s, "A", Role::Read, p.a, p.type, half);
  const Matrix as = use(s, "A", Role::Write, p.a, p.type, job == 'V' ? half.only(Part::All) : half);
  const Matrix bs =
      p.kind ? use(s, "B", Role::Update, p.b, p.type, triangle_of(triangle, n, p.ldb)) : Matrix();
  const Matrix ws = use(s, "W", Role::Write, p.w, real_type_of(p.type), matrix(n, count, n));
  const double work = (job == 'V' ? 4.0 : 1.0) * n * n * n;
  costs(s, p.type, work * count);
  s.run_batch(16 * work, [=](int64_t i) {
    const int info =
        hermitian_eigen(job, triangle, n, as.from(0, i * n), ws.from(0, i), p.kind.value_or(0), bs);
    if (p.range)
      p.range->found.set(0, 0,
                         info == 0 ? keep_range(*p.range, n, ws, job == 'V' ? as : Matrix()) : 0);
    return p.is_jacobi && p.kind && info > n ? info - static_cast<int>(n) : info;
  });
}

void syevd(Type type, cusolverDnHandle_t handle, int jobz, int uplo, int n, void* a, int lda,
           void* w, void*, int, int* info) {
  solve(handle, {type, jobz, uplo, n, a, lda, w, info});
}

void syevj(Type type, cusolverDnHandle_t handle, int jobz, int uplo, int n, void* a, int lda,
           void* w, void*, int, int* info, void*) {
  solve(handle, {type, jobz, uplo, n, a, lda, w, info});
}

void syevjBatched(Type type, cusolverDnHandle_t handle, int jobz, int uplo, int n, void* a, int lda,
                  void* w, void*, int, int* info, void*, int count) {
  Problem problem{type, jobz, uplo, n, a, lda, w, info};
  problem.count = count;
  solve(handle, problem);
}

void sygvd(Type type, cusolverDnHandle_t handle, int kind, int jobz, int uplo, int n, void* a,
           int lda, void* b, int ldb, void* w, void*, int, int* info) {
  solve(handle, {type, jobz, uplo, n, a, lda, w, info, kind, b, ldb});
}

void sygvj(Type type, cusolverDnHandle_t handle, int kind, int jobz, int uplo, int n, void* a,
           int lda, void* b, int ldb, void* w, void*, int, int* info, void*) {
  Problem problem{type, jobz, uplo, n, a, lda, w, info, kind, b, ldb};
  problem.is_jacobi = true;
  solve(handle, problem);
}

template <class Integer>
Matrix on_host(Integer* pointer) {
  return {api::services::host_view(&out(pointer)), sizeof(Integer) == 4 ? CUDA_R_32I : CUDA_R_64I,
          1};
}

void syevdx(Type type, cusolverDnHandle_t handle, int jobz, int range, int uplo, int n, void* a,
            int lda, double above, double up_to, int first, int last, int* found, void* w, void*,
            int, int* info) {
  solve(handle, {type,
                 jobz,
                 uplo,
                 n,
                 a,
                 lda,
                 w,
                 info,
                 {},
                 nullptr,
                 0,
                 Range{range, above, up_to, first, last, on_host(found)}});
}

void sygvdx(Type type, cusolverDnHandle_t handle, int kind, int jobz, int range, int uplo, int n,
            void* a, int lda, void* b, int ldb, double above, double up_to, int first, int last,
            int* found, void* w, void*, int, int* info) {
  solve(handle, {type, jobz, uplo, n, a, lda, w, info, kind, b, ldb,
                 Range{range, above, up_to, first, last, on_host(found)}});
}

void generic_syevd(cusolverDnHandle_t handle, void*, int jobz, int uplo, int64_t n, Type type,
                   void* a, int64_t lda, Type w_type, void* w, Type compute, void*, size_t, void*,
                   size_t, int* info) {
  check_types(type, {compute}, {w_type});
  solve(handle, {type, jobz, uplo, n, a, lda, w, info, {}, nullptr, 0, {}, {}, true});
}

void generic_syev_batched(cusolverDnHandle_t handle, void*, int jobz, int uplo, int64_t n,
                          Type type, void* a, int64_t lda, Type w_type, void* w, Type compute,
                          void*, size_t, void*, size_t, int* info, int64_t count) {
  check_types(type, {compute}, {w_type});
  solve(handle, {type, jobz, uplo, n, a, lda, w, info, {}, nullptr, 0, {}, count, true});
}

void generic_syevdx(cusolverDnHandle_t handle, void*, int jobz, int range, int uplo, int64_t n,
                    Type type, void* a, int64_t lda, const void* above, const void* up_to,
                    int64_t first, int64_t last, int64_t* found, Type w_type, void* w, Type compute,
                    void*, size_t, void*, size_t, int* info) {
  check_types(type, {compute}, {w_type});
  const auto bound = [&](const void* pointer) {
    return range == CUSOLVER_EIG_RANGE_V ? *Job().scalar<double>("a bound", pointer, false, w_type)
                                         : 0;
  };
  solve(handle, {type,
                 jobz,
                 uplo,
                 n,
                 a,
                 lda,
                 w,
                 info,
                 {},
                 nullptr,
                 0,
                 Range{range, bound(above), bound(up_to), first, last, on_host(found)},
                 {},
                 true});
}

void check_geev(int jobvl, int64_t n, int64_t lda, int64_t ldvr, bool has_vectors) {
  check_size("n", n), check_ld("lda", lda, n), check_ld("ldvr", ldvr, has_vectors ? n : 1);
  if (jobvl != CUSOLVER_EIG_MODE_VECTOR) return;
  api::services::complain("cuSOLVER computes no left eigenvectors");
  fail(CUSOLVER_STATUS_INTERNAL_ERROR);
}

void geev_size(cusolverDnHandle_t handle, void*, int jobvl, int jobvr, int64_t n, Type, const void*,
               int64_t lda, Type, const void*, Type, const void*, int64_t, Type, const void*,
               int64_t ldvr, Type, size_t* on_device, size_t* on_host) {
  check_geev(jobvl, n, lda, ldvr, jobvr == CUSOLVER_EIG_MODE_VECTOR);
  give_sizes(handle, 0, 0, nullptr, {on_device, on_host});
}

void geev(Solver s, void*, int jobvl, int jobvr, int64_t n, Type type, void* a, int64_t lda,
          Type w_type, void* w, Type, void*, int64_t, Type vr_type, void* vr, int64_t ldvr,
          Type compute, void*, size_t, void*, size_t, int* info) {
  const bool has_vectors = jobvr == CUSOLVER_EIG_MODE_VECTOR;
  check_types(type, {compute, has_vectors ? vr_type : type,
                     is_complex(type) ? w_type : real_type_of(w_type)});
  check_geev(jobvl, n, lda, ldvr, has_vectors);
  s.reports_to(info);
  s.status_in_capture = kWaits;
  const Matrix as = use(s, "A", Role::Update, a, type, matrix(n, n, lda));
  const Matrix ws = use(s, "W", Role::Write, w, w_type, vector(is_complex(w_type) ? n : 2 * n));
  const Matrix vs =
      has_vectors ? use(s, "VR", Role::Write, vr, type, matrix(n, n, ldvr)) : Matrix();
  costs(s, type, (has_vectors ? 13.0 : 5.0) * n * n * n);
  s.run([=](Accesses&) { return general_eigen(n, as, ws, vs); });
}

}  // namespace

SOFTWARP_SOLVER_PAIR(syevd, heevd, 3);
SOFTWARP_SOLVER_PAIR(syevdx, heevdx, 4);
SOFTWARP_SOLVER_PAIR(syevj, heevj, 3);
SOFTWARP_SOLVER_PAIR(syevjBatched, heevjBatched, 3);
SOFTWARP_SOLVER_PAIR(sygvd, hegvd, 4, 3);
SOFTWARP_SOLVER_PAIR(sygvdx, hegvdx, 5, 4);
SOFTWARP_SOLVER_PAIR(sygvj, hegvj, 4, 3);
SOFTWARP_GENERIC(syevd, generic_syevd);
SOFTWARP_GENERIC(syevdx, generic_syevdx);
SOFTWARP_GENERIC(syevBatched, generic_syev_batched);
SOFTWARP_ENTRY_AS(cusolverDnXgeev, geev);
SOFTWARP_ENTRY_AS(cusolverDnXgeev_bufferSize, geev_size);

}  // namespace softwarp::libraries::dense::cusolver
