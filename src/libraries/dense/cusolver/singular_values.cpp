// Singular values. One exact decomposition serves the iterative, approximate and random routines.
#include <algorithm>
#include <cctype>

#include "libraries/dense/arithmetic/spectra.h"

#include "libraries/dense/cusolver/api.h"

namespace softwarp::libraries::dense::cusolver {
namespace {

// An argument with `columns` columns for each member of a batch.
struct Piece {
  void* pointer;
  int64_t columns, ld, stride = 0;
};

struct Request {
  Type type;
  int64_t m, n;
  Piece a, s, u, v;
  int64_t count = 1;
  bool wants_vt = false;  // V', in place of V
  bool keeps_a = false;
};

void decompose(Solver& s, const Request& r) {
  const auto declare = [&](const char* name, Role role, const Piece& part, Type type,
                           const Extent& each) {
    return use(s, name, role, part.pointer, type, each.batch(r.count, part.stride));
  };
  const Matrix as =
      declare("A", r.keeps_a ? Role::Read : Role::Update, r.a, r.type, matrix(r.m, r.n, r.a.ld));
  const Matrix values = declare("S", Role::Write, r.s, real_type_of(r.type), vector(r.s.columns));
  const Matrix us = declare("U", Role::Write, r.u, r.type, matrix(r.m, r.u.columns, r.u.ld));
  const Matrix vs = r.wants_vt
                        ? declare("VT", Role::Write, r.v, r.type, matrix(r.v.columns, r.n, r.v.ld))
                        : declare("V", Role::Write, r.v, r.type, matrix(r.n, r.v.columns, r.v.ld));
  const double least = std::min(r.m, r.n),
               work = (r.u.columns + r.v.columns != 0 ? 6 : 2) * least * r.m * r.n;
  costs(s, r.type, work * r.count);
  s.run_batch(16 * work, [=](int64_t i) {
    const Matrix a = as.from(i * r.a.stride, 0);
    const Temporary own(a, r.keeps_a ? r.m : 0, r.keeps_a ? r.n : 0);
    const Svd svd(r.m, r.n, r.keeps_a ? static_cast<const Matrix&>(own) : a, r.u.columns,
                  r.v.columns);
    copy(svd.values, values.from(i * r.s.stride, 0), r.s.columns, 1);
    copy(svd.u, us.from(i * r.u.stride, 0), r.m, r.u.columns);
    if (r.wants_vt) copy(svd.vt, vs.from(i * r.v.stride, 0), r.v.columns, r.n);
    if (!r.wants_vt) copy(svd.v(), vs.from(i * r.v.stride, 0), r.n, r.v.columns);

    return svd.info;
  });
}

void gesvd(Type type, Solver s, char jobu, char jobvt, int64_t m, int64_t n, void* a, int64_t lda,
           void* values, void* u, int64_t ldu, void* vt, int64_t ldvt, void*, int64_t, void*,
           int* info) {
  constexpr std::string_view kJobs = "ASON";
  s.reports_to(info);
  s.check(1, kJobs.find(jobu) != kJobs.npos, "jobu must be A, S, O or N");
  s.check(2, kJobs.find(jobvt) != kJobs.npos && (jobu != 'O' || jobvt != 'O'),
          "jobvt must be A, S, N, or O if jobu is not");
  s.size(3, "m", m), s.size(4, "n", n), s.ld(6, "lda", lda, m);
  const auto is_apart = [](char job) { return job == 'A' || job == 'S'; };
  s.ld(9, "ldu", ldu, is_apart(jobu) ? m : 1),
      s.ld(11, "ldvt", ldvt, is_apart(jobvt) ? std::min(m, n) : 1);
  s.check(0, m >= n || m == 0, "m must be at least n");
  if (m == 0 || n == 0) return s.run([](Accesses&) { return 0; });
  s.status_in_capture = kWaits;
  const auto part = [&](char job, void* pointer, int64_t ld, int64_t all) {
    return job == 'O' ? Piece{a, n, lda}
                      : Piece{pointer,
                              job == 'A'   ? all
                              : job == 'S' ? n
                                           : 0,
                              ld};
  };
  decompose(s, {type,
                m,
                n,
                {a, n, lda},
                {values, n},
                part(jobu, u, ldu, m),
                part(jobvt, vt, ldvt, n),
                1,
                true});
}

void generic_gesvd(cusolverDnHandle_t handle, void*, char jobu, char jobvt, int64_t m, int64_t n,
                   Type type, void* a, int64_t lda, Type s_type, void* values, Type u_type, void* u,
                   int64_t ldu, Type vt_type, void* vt, int64_t ldvt, Type compute, void*, size_t,
                   void*, size_t, int* info) {
  check_types(type, {u_type, vt_type, compute}, {s_type});
  gesvd(type, handle, jobu, jobvt, m, n, a, lda, values, u, ldu, vt, ldvt, nullptr, 0, nullptr,
        info);
}

// For the routines that give V, of any shape. A batch has no `econ`, so its numbers are one less.
void either_shape(Solver& s, Type type, int jobz, bool is_thin, int64_t m, int64_t n, void* a,
                  int64_t lda, void* values, void* u, int64_t ldu, void* v, int64_t ldv,
                  int64_t count, int shift) {
  const bool has_vectors = s.letter(1, "jobz", jobz, "NV") == 'V';
  s.size(3 - shift, "m", m), s.size(4 - shift, "n", n), s.ld(6 - shift, "lda", lda, m);
  s.ld(9 - shift, "ldu", ldu, m), s.ld(11 - shift, "ldv", ldv, n);
  const int64_t least = std::min(m, n);
  if (least == 0 || count == 0) return;
  const auto columns = [&](int64_t all) { return !has_vectors ? 0 : is_thin ? least : all; };
  decompose(s, {type,
                m,
                n,
                {a, n, lda, lda * n},
                {values, least, 0, least},
                {u, columns(m), ldu, ldu * m},
                {v, columns(n), ldv, ldv * n},
                count});
}

void gesvdj(Type type, Solver s, int jobz, int econ, int m, int n, void* a, int lda, void* values,
            void* u, int ldu, void* v, int ldv, void*, int, int* info, void*) {
  s.reports_to(info);
  s.status_in_capture = CUSOLVER_STATUS_EXECUTION_FAILED;
  either_shape(s, type, jobz, econ != 0, m, n, a, lda, values, u, ldu, v, ldv, 1, 0);
}

void gesvdjBatched(Type type, Solver s, int jobz, int m, int n, void* a, int lda, void* values,
                   void* u, int ldu, void* v, int ldv, void*, int size, int* info, void*,
                   int count) {
  s.reports_to(info, count);
  s.check(2, m <= 32, "m may be at most 32"), s.check(3, n <= 32, "n may be at most 32");
  s.size(12, "lwork", size, 1), s.size(15, "batchSize", count);
  either_shape(s, type, jobz, false, m, n, a, lda, values, u, ldu, v, ldv, count, 1);
}

void gesvdp(Solver s, void*, int jobz, int econ, int64_t m, int64_t n, Type type, void* a,
            int64_t lda, Type s_type, void* values, Type u_type, void* u, int64_t ldu, Type v_type,
            void* v, int64_t ldv, Type compute, void*, size_t, void*, size_t, int* info,
            double* perturbation) {
  check_types(type, {u_type, v_type, compute}, {s_type});
  s.reports_to(info);
  s.status_in_capture = kWaits;
  either_shape(s, type, jobz, econ != 0, m, n, a, lda, values, u, ldu, v, ldv, 1, 0);
  if (perturbation != nullptr) out(perturbation) = 0;
}

void gesvdaStridedBatched(Type type, Solver s, int jobz, int rank, int m, int n, const void* a,
                          int lda, int64_t stride_a, void* values, int64_t stride_s, void* u,
                          int ldu, int64_t stride_u, void* v, int ldv, int64_t stride_v, void*, int,
                          int* info, double* residuals, int count) {
  s.reports_to(info, count);
  const int columns = s.letter(1, "jobz", jobz, "NV") == 'V' ? rank : 0;
  s.check(2, rank >= 0 && rank <= n, "the rank must be from 0 to n"), s.size(3, "m", m, n),
      s.ld(6, "lda", lda, m);
  s.ld(11, "ldu", ldu, columns != 0 ? m : 1), s.ld(14, "ldv", ldv, columns != 0 ? n : 1),
      s.size(20, "batchSize", count);
  if (rank == 0 || count == 0) return s.run([](Accesses&) { return 0; });
  s.status_in_capture = kWaits;
  // They measure how far the vectors are from exact ones.
  if (residuals != nullptr) std::fill_n(&out(residuals), count, 0);
  decompose(s, {type,
                m,
                n,
                {const_cast<void*>(a), n, lda, stride_a},
                {values, rank, 0, stride_s},
                {u, columns, ldu, stride_u},
                {v, columns, ldv, stride_v},
                count,
                false,
                true});
}

void gesvdr(Solver s, void*, char jobu, char jobv, int64_t m, int64_t n, int64_t k, int64_t p,
            int64_t iterations, Type type, void* a, int64_t lda, Type s_type, void* values,
            Type u_type, void* u, int64_t ldu, Type v_type, void* v, int64_t ldv, Type compute,
            void*, size_t, void*, size_t, int* info) {
  check_types(type, {u_type, v_type, compute}, {s_type});
  s.reports_to(info);
  const auto columns = [&](int number, char job) {
    s.check(number, std::toupper(job) == 'S' || std::toupper(job) == 'N', "a job must be S or N");
    return std::toupper(job) == 'S' ? k : 0;
  };
  const int64_t u_columns = columns(2, jobu), v_columns = columns(3, jobv);
  s.size(6, "k", k),
      s.check(7, p >= 0 && k + p <= std::min(m, n), "k + p may be at most the smaller of m and n");
  s.size(8, "niters", iterations), s.ld(11, "lda", lda, m);
  s.ld(16, "ldUrand", ldu, u_columns != 0 ? m : 1),
      s.ld(19, "ldVrand", ldv, v_columns != 0 ? n : 1);
  s.status_in_capture = kWaits;
  decompose(s, {type,
                m,
                n,
                {a, n, lda},
                {values, k},
                {u, u_columns, ldu},
                {v, v_columns, ldv},
                1,
                false,
                true});
}

}  // namespace

SOFTWARP_SOLVER(gesvd);
SOFTWARP_SOLVER(gesvdj, 4);
SOFTWARP_SOLVER(gesvdjBatched);
SOFTWARP_SOLVER(gesvdaStridedBatched, 4);
SOFTWARP_GENERIC(gesvd, generic_gesvd, 4);
SOFTWARP_GENERIC(gesvdp, gesvdp);
SOFTWARP_GENERIC(gesvdr, gesvdr);

}  // namespace softwarp::libraries::dense::cusolver
