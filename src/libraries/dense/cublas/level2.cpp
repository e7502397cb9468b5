// Operations on a matrix and vectors, but for gemv, which is in products.cpp.
#include <optional>

#include "libraries/dense/arithmetic/openblas.h"
#include "libraries/dense/arithmetic/product.h"
#include "libraries/dense/cublas/api.h"

namespace softwarp::libraries::dense::cublas {
namespace {

using Routine = const fortran::Routine*;

Extent packed(int64_t n) { return vector(n * (n + 1) / 2); }

Extent band(int64_t diagonals, int64_t n, int64_t lda) {
  check_ld("lda", lda, diagonals);
  return matrix(diagonals, n, lda).only(Part::Some);
}

const void* use_for_blas(Blas& blas, const char* name, Role role, const void* pointer, Type type,
                         int64_t size, int64_t increment) {
  check_size("an increment", std::abs(increment));
  return blas.uses(name, role, pointer, vector(size, increment).of(type));
}

// The operands of y = alpha A x + beta y.
struct Operands {
  Operands(Blas& blas, Type type, const Extent& extent, const void* alpha_pointer,
           const void* a_pointer, const void* x_pointer, int64_t x_size, int64_t incx,
           const void* beta_pointer, void* y_pointer, int64_t y_size, int64_t incy)
      : alpha(blas.scalar("alpha", alpha_pointer, type)),
        beta(blas.scalar("beta", beta_pointer, type)),
        a(use(blas, "A", Role::Read, a_pointer, type, unless_zero(alpha, extent))),
        x(use_for_blas(blas, "x", Role::Read, x_pointer, type, alpha.is_known_zero() ? 0 : x_size,
                       incx)),
        y(use_for_blas(blas, "y", role_under(beta), y_pointer, type, y_size, incy)) {
    costs(blas, type, 1.0 * extent.rows * extent.columns);
  }

  Scalar<Number> alpha, beta;
  Matrix a;
  const void *x, *y;
};

void check_increments(int64_t incx, int64_t incy) {
  check_increment("incx", incx);
  check_increment("incy", incy);
}

void gbmv(Type type, Blas blas, int trans, int64_t m, int64_t n, int64_t kl, int64_t ku,
          const void* alpha, const void* a, int64_t lda, const void* x, int64_t incx,
          const void* beta, void* y, int64_t incy) {
  const char op = operation_letter(trans);
  check_size("m", m), check_size("n", n), check_size("kl", kl), check_size("ku", ku);
  const Extent extent = band(kl + ku + 1, n, lda);
  check_increments(incx, incy);
  if (m == 0 || n == 0) return;
  const Operands o(blas, type, extent, alpha, a, x, op == 'N' ? n : m, incx, beta, y,
                   op == 'N' ? m : n, incy);
  blas.run([=](Accesses&) {
    fortran::gbmv(type, {op, m, n, kl, ku, *o.alpha, o.a, lda, o.x, incx, *o.beta, o.y, incy});
  });
}

void symv(Type type, Routine routine, Blas blas, int uplo, int64_t n, const void* alpha,
          const void* a, int64_t lda, const void* x, int64_t incx, const void* beta, void* y,
          int64_t incy) {
  const char triangle = triangle_letter(uplo);
  check_size("n", n), check_ld("lda", lda, n), check_increments(incx, incy);
  if (n == 0) return;
  const Operands o(blas, type, triangle_of(triangle, n, lda), alpha, a, x, n, incx, beta, y, n,
                   incy);
  blas.run([=](Accesses&) {
    (*routine)(type, {triangle, n, *o.alpha, o.a, lda, o.x, incx, *o.beta, o.y, incy});
  });
}

void hbmv(Type type, Blas blas, int uplo, int64_t n, int64_t k, const void* alpha, const void* a,
          int64_t lda, const void* x, int64_t incx, const void* beta, void* y, int64_t incy) {
  const char triangle = triangle_letter(uplo);
  check_size("n", n), check_size("k", k), check_increments(incx, incy);
  const Extent extent = band(k + 1, n, lda);
  if (n == 0) return;
  const Operands o(blas, type, extent, alpha, a, x, n, incx, beta, y, n, incy);
  blas.run([=](Accesses&) {
    fortran::hbmv(type, {triangle, n, k, *o.alpha, o.a, lda, o.x, incx, *o.beta, o.y, incy});
  });
}

void hpmv(Type type, Blas blas, int uplo, int64_t n, const void* alpha, const void* a,
          const void* x, int64_t incx, const void* beta, void* y, int64_t incy) {
  const char triangle = triangle_letter(uplo);
  check_size("n", n), check_increments(incx, incy);
  if (n == 0) return;
  const Operands o(blas, type, packed(n), alpha, a, x, n, incx, beta, y, n, incy);
  blas.run([=](Accesses&) {
    fortran::hpmv(type, {triangle, n, *o.alpha, o.a, o.x, incx, *o.beta, o.y, incy});
  });
}

enum class Storage : uint8_t { Full, Band, Packed };

// x = op(A) x or its solve, as `routine` does.
void triangular(Storage storage, Type type, Routine routine, Blas& blas, int uplo, int trans,
                int diag, int64_t n, int64_t k, const void* a, int64_t lda, void* x, int64_t incx) {
  const char triangle = triangle_letter(uplo), op = operation_letter(trans),
             unit = diagonal_letter(diag);
  check_size("n", n), check_size("k", k), check_increment("incx", incx);
  if (storage == Storage::Full) check_ld("lda", lda, n);
  const Extent extent = storage == Storage::Full ? triangle_of(triangle, n, lda, unit)
                        : storage == Storage::Band
                            ? band(k + 1, n, lda)
                            : packed(n).only(unit == 'U' ? Part::Some : Part::All);
  if (n == 0) return;
  const Matrix as = use(blas, "A", Role::Read, a, type, extent);
  const void* xs = use_for_blas(blas, "x", Role::Update, x, type, n, incx);
  costs(blas, type, storage == Storage::Band ? 1.0 * n * (k + 1) : 0.5 * n * n);
  blas.run([=](Accesses&) {
    switch (storage) {
      case Storage::Full:
        return (*routine)(type, {triangle, op, unit, n, as, lda, xs, incx});
      case Storage::Band:
        return (*routine)(type, {triangle, op, unit, n, k, as, lda, xs, incx});
      case Storage::Packed:
        return (*routine)(type, {triangle, op, unit, n, as, xs, incx});
    }
  });
}

void trmv(Type type, Routine routine, Blas blas, int uplo, int trans, int diag, int64_t n,
          const void* a, int64_t lda, void* x, int64_t incx) {
  triangular(Storage::Full, type, routine, blas, uplo, trans, diag, n, 0, a, lda, x, incx);
}

void tbmv(Type type, Routine routine, Blas blas, int uplo, int trans, int diag, int64_t n,
          int64_t k, const void* a, int64_t lda, void* x, int64_t incx) {
  triangular(Storage::Band, type, routine, blas, uplo, trans, diag, n, k, a, lda, x, incx);
}

void tpmv(Type type, Routine routine, Blas blas, int uplo, int trans, int diag, int64_t n,
          const void* a, void* x, int64_t incx) {
  triangular(Storage::Packed, type, routine, blas, uplo, trans, diag, n, 0, a, 0, x, incx);
}

// In these updates `op` is what turns a vector into a row: T, or C for the Hermitian forms.

void ger(Type type, char op, Blas blas, int64_t m, int64_t n, const void* alpha, const void* x,
         int64_t incx, const void* y, int64_t incy, void* a, int64_t lda) {
  check_least("m", m, 0), check_least("n", n, 0), check_increments(incx, incy);
  const Extent extent = operand("lda", 'N', m, n, lda);
  if (m == 0 || n == 0) return;
  const auto factor = blas.scalar("alpha", alpha, type);
  if (factor.is_known_zero()) return;
  const Matrix xs = use_vector(blas, "x", Role::Read, x, type, m, incx);
  const Matrix ys = use_vector(blas, "y", Role::Read, y, type, n, incy);
  const Matrix as = use(blas, "A", Role::Update, a, type, extent);
  costs(blas, type, 1.0 * m * n);
  blas.run([=](Accesses&) { multiply({type, m, n, 1, *factor, 1, xs, ys.under(op), as}); });
}

// Of rank 1 without `y`, and else of rank 2. Without a leading dimension the matrix is packed.
void update_triangle(Type type, char op, Blas& blas, int uplo, int64_t n, const void* alpha,
                     const void* x, int64_t incx, std::optional<const void*> y, int64_t incy,
                     void* a, std::optional<int64_t> lda) {
  const char triangle = triangle_letter(uplo);
  check_size("n", n), check_increments(incx, incy);
  if (lda) check_ld("lda", *lda, n);
  if (n == 0) return;
  const auto factor = blas.scalar("alpha", alpha, op == 'C' && !y ? real_type_of(type) : type);
  if (factor.is_known_zero()) return;
  const void* xs = use_for_blas(blas, "x", Role::Read, x, type, n, incx);
  const void* ys = y ? use_for_blas(blas, "y", Role::Read, *y, type, n, incy) : xs;
  const Matrix as =
      use(blas, "A", Role::Update, a, type, lda ? triangle_of(triangle, n, *lda) : packed(n));
  costs(blas, type, (y ? 1.0 : 0.5) * n * n);
  blas.run([=](Accesses&) {
    if (!lda && y) return fortran::hpr2(type, {triangle, n, *factor, xs, incx, ys, incy, as});
    if (!lda) return fortran::hpr(type, {triangle, n, (*factor).real(), xs, incx, as});
    const Matrix u = Matrix::column(xs, type, n, incx), v = Matrix::column(ys, type, n, incy);
    multiply_triangle({type, n, n, 1, *factor, 1, u, v.under(op), as}, triangle, op == 'C');
    const Number other = op == 'C' ? std::conj(*factor) : *factor;
    if (y) multiply_triangle({type, n, n, 1, other, 1, v, u.under(op), as}, triangle, op == 'C');
  });
}

void syr(Type type, char op, Blas blas, int uplo, int64_t n, const void* alpha, const void* x,
         int64_t incx, void* a, int64_t lda) {
  update_triangle(type, op, blas, uplo, n, alpha, x, incx, {}, incx, a, lda);
}

void syr2(Type type, char op, Blas blas, int uplo, int64_t n, const void* alpha, const void* x,
          int64_t incx, const void* y, int64_t incy, void* a, int64_t lda) {
  update_triangle(type, op, blas, uplo, n, alpha, x, incx, y, incy, a, lda);
}

void hpr(Type type, Blas blas, int uplo, int64_t n, const void* alpha, const void* x, int64_t incx,
         void* a) {
  update_triangle(type, 'C', blas, uplo, n, alpha, x, incx, {}, incx, a, {});
}

void hpr2(Type type, Blas blas, int uplo, int64_t n, const void* alpha, const void* x, int64_t incx,
          const void* y, int64_t incy, void* a) {
  update_triangle(type, 'C', blas, uplo, n, alpha, x, incx, y, incy, a, {});
}

void tpttr(Type type, Blas blas, int uplo, int64_t n, const void* ap, void* a, int64_t lda) {
  const char triangle = triangle_letter(uplo);
  check_size("n", n), check_ld("lda", lda, n);
  const Matrix from = use(blas, "AP", Role::Read, ap, type, packed(n));
  const Matrix to = use(blas, "A", Role::Write, a, type, triangle_of(triangle, n, lda));
  blas.run([=](Accesses&) {
    int info = 0;
    fortran::tpttr(type, {triangle, n, from, to, lda, &info});
  });
}

void trttp(Type type, Blas blas, int uplo, int64_t n, const void* a, int64_t lda, void* ap) {
  const char triangle = triangle_letter(uplo);
  check_size("n", n), check_ld("lda", lda, n);
  const Matrix from = use(blas, "A", Role::Read, a, type, triangle_of(triangle, n, lda));
  const Matrix to = use(blas, "AP", Role::Write, ap, type, packed(n));
  blas.run([=](Accesses&) {
    int info = 0;
    fortran::trttp(type, {triangle, n, from, lda, to, &info});
  });
}

}  // namespace

SOFTWARP_BLAS_ALL(gbmv_v2, gbmv);
SOFTWARP_BLAS_ALL(symv_v2, symv, &fortran::symv);
SOFTWARP_BLAS_COMPLEX(hemv_v2, symv, &fortran::hemv);
SOFTWARP_BLAS_REAL(sbmv_v2, hbmv);
SOFTWARP_BLAS_COMPLEX(hbmv_v2, hbmv);
SOFTWARP_BLAS_REAL(spmv_v2, hpmv);
SOFTWARP_BLAS_COMPLEX(hpmv_v2, hpmv);

SOFTWARP_BLAS_ALL(trmv_v2, trmv, &fortran::trmv);
SOFTWARP_BLAS_ALL(trsv_v2, trmv, &fortran::trsv);
SOFTWARP_BLAS_ALL(tbmv_v2, tbmv, &fortran::tbmv);
SOFTWARP_BLAS_ALL(tbsv_v2, tbmv, &fortran::tbsv);
SOFTWARP_BLAS_ALL(tpmv_v2, tpmv, &fortran::tpmv);
SOFTWARP_BLAS_ALL(tpsv_v2, tpmv, &fortran::tpsv);

SOFTWARP_BLAS_REAL(ger_v2, ger, 'T');
SOFTWARP_BLAS_COMPLEX(geru_v2, ger, 'T');
SOFTWARP_BLAS_COMPLEX(gerc_v2, ger, 'C');
SOFTWARP_BLAS_ALL(syr_v2, syr, 'T');
SOFTWARP_BLAS_COMPLEX(her_v2, syr, 'C');
SOFTWARP_BLAS_ALL(syr2_v2, syr2, 'T');
SOFTWARP_BLAS_COMPLEX(her2_v2, syr2, 'C');
SOFTWARP_BLAS_REAL(spr_v2, hpr);
SOFTWARP_BLAS_COMPLEX(hpr_v2, hpr);
SOFTWARP_BLAS_REAL(spr2_v2, hpr2);
SOFTWARP_BLAS_COMPLEX(hpr2_v2, hpr2);

SOFTWARP_ENTRIES(cublas, tpttr, tpttr);
SOFTWARP_ENTRIES(cublas, trttp, trttp);

}  // namespace softwarp::libraries::dense::cublas
