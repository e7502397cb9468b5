// QR, and the reductions to two and three diagonals, with the Householder reflectors they leave.
#include <algorithm>

#include "libraries/dense/arithmetic/openblas.h"
#include "libraries/dense/cusolver/api.h"

namespace softwarp::libraries::dense::cusolver {
namespace {

// The operations that apply an orthogonal or unitary matrix.
std::string_view operations_of(Type type) { return is_complex(type) ? "N C" : "NT"; }

Matrix use_tau(Solver& s, Role role, const void* tau, Type type, int64_t count,
               const char* name = "tau") {
  return use(s, name, role, tau, type, vector(count));
}

void geqrf(Type type, Solver s, int64_t m, int64_t n, void* a, int64_t lda, void* tau, void* work,
           int64_t, int* info) {
  s.reports_to(info);
  s.size(1, "m", m), s.size(2, "n", n), s.ld(4, "lda", lda, m);
  const int64_t steps = std::min(m, n);
  if (steps != 0) s.borrows(work);
  const Matrix as = use(s, "A", Role::Update, a, type, matrix(m, n, lda)),
               taus = use_tau(s, Role::Write, tau, type, steps);
  costs(s, type, 1.0 * steps * steps * (std::max(m, n) - steps / 3.0));
  s.run([=](Accesses&) { return fortran::geqrf.with_work(type, {m, n, as, lda, taus}); });
}

void generic_geqrf(cusolverDnHandle_t handle, void*, int64_t m, int64_t n, Type type, void* a,
                   int64_t lda, Type tau_type, void* tau, Type compute, void* work, size_t, void*,
                   size_t, int* info) {
  check_types(type, {tau_type, compute});
  geqrf(type, handle, m, n, a, lda, tau, work, 0, info);
}

// Only the reflectors in such a matrix have been written, and then all of it is.
Matrix use_for_basis(Solver& s, void* a, Type type, int64_t m, int64_t n, int64_t lda,
                     int64_t reflectors) {
  use(s, "A", Role::Read, a, type, matrix(m, reflectors, lda).only(Part::Some));
  costs(s, type, 1.0 * m * n * reflectors);
  return use(s, "A", Role::Write, a, type, matrix(m, n, lda));
}

void orgqr(Type type, Solver s, int m, int n, int k, void* a, int lda, const void* tau, void*, int,
           int* info) {
  s.reports_to(info);
  s.size(1, "m", m), s.check(2, n >= 0 && n <= m, "n must be from 0 to m"),
      s.check(3, k >= 0 && k <= n, "k must be from 0 to n");
  s.ld(5, "lda", lda, m);
  const Matrix as = use_for_basis(s, a, type, m, n, lda, k),
               taus = use_tau(s, Role::Read, tau, type, k);
  s.run([=](Accesses&) { return fortran::ungqr.with_work(type, {m, n, k, as, lda, taus}); });
}

void ormqr(Type type, Solver s, int side_mode, int trans, int m, int n, int k, const void* a,
           int lda, const void* tau, void* c, int ldc, void*, int, int* info) {
  s.reports_to(info);
  const char side = s.letter(1, "side", side_mode, "LR"),
             op = s.letter(2, "trans", trans, operations_of(type));
  const int order = side == 'L' ? m : n;
  s.size(3, "m", m), s.size(4, "n", n),
      s.check(5, k >= 0 && k <= order, "k must be from 0 to the order of Q");
  s.ld(7, "lda", lda, order), s.ld(10, "ldc", ldc, m);
  const Matrix as =
      use(s, "A", Role::Read, a, type, matrix(order, k, lda).only(Part::StrictlyLower));
  const Matrix taus = use_tau(s, Role::Read, tau, type, k),
               cs = use(s, "C", Role::Update, c, type, matrix(m, n, ldc));
  costs(s, type, 2.0 * m * n * k);
  s.run([=](Accesses&) {
    // LAPACK changes A for a while, which another stream may be reading.
    const Temporary own(as, order, k);
    return fortran::unmqr.with_work(type, {side, op, m, n, k, own, own.ld(), taus, cs, ldc});
  });
}

void larft(Solver s, void*, int direct, int storev, int64_t n, int64_t k, Type type, const void* v,
           int64_t ldv, Type tau_type, const void* tau, Type t_type, void* t, int64_t ldt,
           Type compute, void*, size_t, void*, size_t) {
  check_types(type, {tau_type, t_type, compute});
  const char direction = option_letter("direct", direct, "FB");
  option_letter("storev", storev, "C");
  check_size("k", k), check_size("n", n, k), check_ld("ldv", ldv, n), check_ld("ldt", ldt, k);
  const Matrix vs = use(s, "V", Role::Read, v, type, matrix(n, k, ldv).only(Part::Some)),
               taus = use_tau(s, Role::Read, tau, type, k);
  const Matrix ts = use(s, "T", Role::Write, t, type, matrix(k, k, ldt));
  costs(s, type, 0.5 * n * k * k);
  s.run([=](Accesses&) {
    fill(ts, k, k, 0);
    fortran::larft(type, {direction, 'C', n, k, vs, ldv, taus, ts, ldt});
    return 0;
  });
}

void gebrd(Type type, Solver s, int m, int n, void* a, int lda, void* d, void* e, void* tauq,
           void* taup, void*, int, int* info) {
  s.reports_to(info);
  s.size(1, "m", m), s.size(2, "n", n), s.ld(4, "lda", lda, m);
  if (m < n) s.wrong_argument = CUSOLVER_STATUS_NOT_SUPPORTED, s.reject(0, "m must be at least n");
  const Matrix as = use(s, "A", Role::Update, a, type, matrix(m, n, lda));
  const Matrix ds = use_tau(s, Role::Write, d, real_type_of(type), n, "D"),
               es = use_tau(s, Role::Write, e, real_type_of(type), n - 1, "E");
  const Matrix qs = use_tau(s, Role::Write, tauq, type, n, "TAUQ"),
               ps = use_tau(s, Role::Write, taup, type, n, "TAUP");
  costs(s, type, 2.0 * n * n * (m - n / 3.0));
  s.run([=](Accesses&) { return fortran::gebrd.with_work(type, {m, n, as, lda, ds, es, qs, ps}); });
}

void orgbr(Type type, Solver s, int side, int m, int n, int k, void* a, int lda, const void* tau,
           void*, int, int* info) {
  s.reports_to(info);
  const char which = s.letter(1, "side", side, "QP");
  const int longer = which == 'Q' ? m : n, shorter = which == 'Q' ? n : m;
  s.size(2, "m", m);
  s.check(3, n >= 0 && shorter <= longer && shorter >= std::min(longer, k),
          "n does not suit m and k");
  s.size(4, "k", k), s.ld(6, "lda", lda, m);
  const Matrix as = use_for_basis(s, a, type, m, n, lda, std::min(n, k));
  const Matrix taus = use_tau(s, Role::Read, tau, type, std::min(longer - 1, k));
  s.run([=](Accesses&) { return fortran::ungbr.with_work(type, {which, m, n, k, as, lda, taus}); });
}

void sytrd(Type type, Solver s, int uplo, int n, void* a, int lda, void* d, void* e, void* tau,
           void*, int, int* info) {
  s.reports_to(info);
  const char triangle = s.triangle(1, uplo);
  s.size(2, "n", n), s.ld(4, "lda", lda, n);
  const Matrix as = use(s, "A", Role::Update, a, type, triangle_of(triangle, n, lda)),
               taus = use_tau(s, Role::Write, tau, type, n - 1);
  const Matrix ds = use_tau(s, Role::Write, d, real_type_of(type), n, "d"),
               es = use_tau(s, Role::Write, e, real_type_of(type), n - 1, "e");
  costs(s, type, 2.0 * n * n * n / 3);
  s.run([=](Accesses&) {
    return fortran::hetrd.with_work(type, {triangle, n, as, lda, ds, es, taus});
  });
}

void orgtr(Type type, Solver s, int uplo, int n, void* a, int lda, const void* tau, void*, int,
           int* info) {
  s.reports_to(info);
  const char triangle = s.triangle(1, uplo);
  s.size(2, "n", n), s.ld(4, "lda", lda, n);
  const Matrix as = use_for_basis(s, a, type, n, n, lda, n),
               taus = use_tau(s, Role::Read, tau, type, n - 1);
  s.run([=](Accesses&) { return fortran::ungtr.with_work(type, {triangle, n, as, lda, taus}); });
}

void ormtr(Type type, Solver s, int side_mode, int uplo, int trans, int m, int n, const void* a,
           int lda, const void* tau, void* c, int ldc, void*, int, int* info) {
  s.reports_to(info);
  const char side = s.letter(1, "side", side_mode, "LR"), triangle = s.triangle(2, uplo);
  const char op = s.letter(3, "trans", trans, operations_of(type));
  const int order = side == 'L' ? m : n;
  s.size(4, "m", m), s.size(5, "n", n), s.ld(7, "lda", lda, order), s.ld(10, "ldc", ldc, m);
  const Matrix as = use(s, "A", Role::Read, a, type, matrix(order, order, lda).only(Part::Some));
  const Matrix taus = use_tau(s, Role::Read, tau, type, order - 1),
               cs = use(s, "C", Role::Update, c, type, matrix(m, n, ldc));
  costs(s, type, 1.0 * m * n * order);
  s.run([=](Accesses&) {
    const Temporary own(as, order, order);
    return fortran::unmtr.with_work(type, {side, triangle, op, m, n, own, own.ld(), taus, cs, ldc});
  });
}

}  // namespace

SOFTWARP_SOLVER(geqrf);
SOFTWARP_GENERIC(geqrf, generic_geqrf);
SOFTWARP_SOLVER_PAIR(orgqr, ungqr);
SOFTWARP_SOLVER_PAIR(ormqr, unmqr);
SOFTWARP_GENERIC(larft, larft);
SOFTWARP_SOLVER(gebrd);
SOFTWARP_SOLVER_PAIR(orgbr, ungbr);
SOFTWARP_SOLVER_PAIR(sytrd, hetrd);
SOFTWARP_SOLVER_PAIR(orgtr, ungtr, 2);
SOFTWARP_SOLVER_PAIR(ormtr, unmtr);

}  // namespace softwarp::libraries::dense::cusolver
