// Operations on symmetric, Hermitian and triangular matrices, and those that go element by element.
#include "libraries/dense/arithmetic/openblas.h"
#include "libraries/dense/arithmetic/product.h"
#include "libraries/dense/arithmetic/vectors.h"
#include "libraries/dense/cublas/api.h"

#include <cublasXt.h>

namespace softwarp::libraries::dense::cublas {
namespace {

enum class Rank : uint8_t { K, Mixed, TwoK };  // A A', A B', or that and B A'

// In these `flip` is T, or C for the Hermitian forms.
void update_rank(Type type, char flip, Rank rank, Blas& blas, int uplo, int trans, int64_t n,
                 int64_t k, const void* alpha, const void* a, Type input, int64_t lda,
                 const void* b, int64_t ldb, const void* beta, void* c, int64_t ldc) {
  const char triangle = triangle_letter(uplo), op = operation_letter(trans) == 'N' ? 'N' : flip;

  check_least("n", n, 0), check_least("k", k, 0), operand("ldc", 'N', n, n, ldc);
  const Extent of_a = operand("lda", op, n, k, lda), of_b = operand("ldb", op, n, k, ldb);
  if (n == 0) return;
  const bool is_hermitian = flip == 'C';
  const auto first =
      blas.scalar("alpha", alpha, is_hermitian && rank == Rank::K ? real_type_of(type) : type);
  const auto second = blas.scalar("beta", beta, is_hermitian ? real_type_of(type) : type);
  const Matrix as = use(blas, "A", Role::Read, a, input, unless_zero(first, of_a)).under(op);
  const Matrix bs = rank == Rank::K
                        ? as
                        : use(blas, "B", Role::Read, b, input, unless_zero(first, of_b)).under(op);
  const Matrix cs = use(blas, "C", role_under(second), c, type, triangle_of(triangle, n, ldc));
  costs(blas, type, (rank == Rank::TwoK ? 1.0 : 0.5) * n * n * k, real_type_of(type) == kD);
  blas.run([=](Accesses&) {
    if ((k == 0 || *first == 0.0) && *second == 1.0) return;
    multiply_triangle({type, n, n, k, *first, *second, as, bs.under(flip), cs}, triangle,
                      is_hermitian);
    if (rank != Rank::TwoK) return;
    multiply_triangle(
        {type, n, n, k, is_hermitian ? std::conj(*first) : *first, 1, bs, as.under(flip), cs},
        triangle, is_hermitian);
  });
}

void syrk(Type type, char flip, Blas blas, int uplo, int trans, int64_t n, int64_t k,
          const void* alpha, const void* a, int64_t lda, const void* beta, void* c, int64_t ldc) {
  update_rank(type, flip, Rank::K, blas, uplo, trans, n, k, alpha, a, type, lda, a, lda, beta, c,
              ldc);
}

void syrk_ex(char flip, Blas blas, int uplo, int trans, int64_t n, int64_t k, const void* alpha,
             const void* a, Type input, int64_t lda, const void* beta, void* c, Type type,
             int64_t ldc) {
  require_support(type == kC && (input == kC || input == CUDA_C_8I), kWrongTypes);
  update_rank(type, flip, Rank::K, blas, uplo, trans, n, k, alpha, a, input, lda, a, lda, beta, c,
              ldc);
}

void syr2k(Type type, char flip, Rank rank, Blas blas, int uplo, int trans, int64_t n, int64_t k,
           const void* alpha, const void* a, int64_t lda, const void* b, int64_t ldb,
           const void* beta, void* c, int64_t ldc) {
  update_rank(type, flip, rank, blas, uplo, trans, n, k, alpha, a, type, lda, b, ldb, beta, c, ldc);
}

// A square A on one side of an m x n matrix, whose strips are independent.
struct Sided {
  Sided(int side_mode, int64_t m, int64_t n, int64_t lda, int64_t ldb)
      : side(side_letter(side_mode)), m(m), n(n) {
    check_size("m", m), check_size("n", n), check_ld("lda", lda, order()), check_ld("ldb", ldb, m);
  }
  int64_t order() const { return side == 'L' ? m : n; }
  bool is_empty() const { return m == 0 || n == 0; }
  void for_each(const std::function<void(const Tile&)>& work) const {
    for_each_strip(side == 'L' ? n : m, order(), [&](int64_t first, int64_t count) {
      work(side == 'L' ? Tile{0, first, m, count} : Tile{first, 0, count, n});
    });
  }

  char side;
  int64_t m, n;
};

void symm(Type type, const fortran::Routine* routine, Blas blas, int side, int uplo, int64_t m,
          int64_t n, const void* alpha, const void* a, int64_t lda, const void* b, int64_t ldb,
          const void* beta, void* c, int64_t ldc) {
  const Sided s(side, m, n, lda, ldb);
  const char triangle = triangle_letter(uplo);
  check_ld("ldc", ldc, m);
  if (s.is_empty()) return;
  const auto first = blas.scalar("alpha", alpha, type), second = blas.scalar("beta", beta, type);
  const Matrix as = use(blas, "A", Role::Read, a, type,
                        unless_zero(first, triangle_of(triangle, s.order(), lda)));
  const Matrix bs = use(blas, "B", Role::Read, b, type, unless_zero(first, matrix(m, n, ldb)));
  const Matrix cs = use(blas, "C", role_under(second), c, type, matrix(m, n, ldc));
  costs(blas, type, 1.0 * m * n * s.order());
  blas.run([=](Accesses&) {
    s.for_each([&](const Tile& t) {
      (*routine)(type, {s.side, triangle, t.rows, t.columns, *first, as, lda,
                        bs.from(t.row, t.column), ldb, *second, cs.from(t.row, t.column), ldc});
    });
  });
}

void trmm(Type type, Blas blas, int side, int uplo, int trans, int diag, int64_t m, int64_t n,
          const void* alpha, const void* a, int64_t lda, const void* b, int64_t ldb, void* c,
          int64_t ldc) {
  const Sided s(side, m, n, lda, ldb);
  const char triangle = triangle_letter(uplo), op = operation_letter(trans),
             unit = diagonal_letter(diag);
  check_ld("ldc", ldc, m);
  if (s.is_empty()) return;
  const auto factor = blas.scalar("alpha", alpha, type);
  const Matrix as = use(blas, "A", Role::Read, a, type,
                        unless_zero(factor, triangle_of(triangle, s.order(), lda, unit)));
  const Matrix bs = use(blas, "B", Role::Read, b, type, unless_zero(factor, matrix(m, n, ldb)));
  const Matrix cs = use(blas, "C", Role::Write, c, type, matrix(m, n, ldc));
  costs(blas, type, 0.5 * m * n * s.order());
  blas.run([=](Accesses&) {
    if (*factor == 0.0) return fill(cs, m, n, 0);
    s.for_each([&](const Tile& t) {
      const Matrix strip = cs.from(t.row, t.column);
      if (bs.data != cs.data) copy(bs.from(t.row, t.column), strip, t.rows, t.columns);
      fortran::trmm(type,
                    {s.side, triangle, op, unit, t.rows, t.columns, *factor, as, lda, strip, ldc});
    });
  });
}

void solve(Type type, Blas& blas, int side, int uplo, int trans, int diag, int64_t m, int64_t n,
           const void* alpha, Members a, int64_t lda, Members b, int64_t ldb, int64_t count) {
  const Sided s(side, m, n, lda, ldb);
  const Triangle how{s.side, triangle_letter(uplo), operation_letter(trans), diagonal_letter(diag)};
  check_least("batchCount", count, 0);
  if (s.is_empty() || count == 0) return;
  const auto factor = blas.scalar("alpha", alpha, type);
  const Batch as(blas, "A", Role::Read, a, type,
                 unless_zero(factor, triangle_of(how.triangle, s.order(), lda, how.diagonal)),
                 count);
  const Batch bs(blas, "B", factor.is_known_zero() ? Role::Write : Role::Update, b, type,
                 matrix(m, n, ldb), count);
  const double work = 0.5 * m * n * s.order();
  costs(blas, type, work * count);
  blas.run([=](Accesses& late) {
    const std::vector<Matrix> triangles = as.resolve(late), sides = bs.resolve(late);
    for_each_member(count, work,
                    [&](int64_t i) { solve_triangle(how, m, n, *factor, triangles[i], sides[i]); });
  });
}

void trsm(Type type, Blas blas, int side, int uplo, int trans, int diag, int64_t m, int64_t n,
          const void* alpha, const void* a, int64_t lda, void* b, int64_t ldb) {
  solve(type, blas, side, uplo, trans, diag, m, n, alpha, {a}, lda, {b}, ldb, 1);
}

void trsm_batched(Type type, Blas blas, int side, int uplo, int trans, int diag, int64_t m,
                  int64_t n, const void* alpha, const void* a, int64_t lda, const void* b,
                  int64_t ldb, int64_t count) {
  solve(type, blas, side, uplo, trans, diag, m, n, alpha, listed(a), lda, listed(b), ldb, count);
}

void geam(Type type, Blas blas, int transa, int transb, int64_t m, int64_t n, const void* alpha,
          const void* a, int64_t lda, const void* beta, const void* b, int64_t ldb, void* c,
          int64_t ldc) {
  const char op_a = operation_letter(transa), op_b = operation_letter(transb);
  check_least("m", m, 0), check_least("n", n, 0);
  const Extent of_a = operand("lda", op_a, m, n, lda), of_b = operand("ldb", op_b, m, n, ldb);
  const Extent of_c = operand("ldc", 'N', m, n, ldc);
  if ((a == c && (op_a != 'N' || lda != ldc)) || (b == c && (op_b != 'N' || ldb != ldc)))
    reject("an operand that is also C must have C's leading dimension, and may not be transposed");
  if (m == 0 || n == 0) return;
  const auto first = blas.scalar("alpha", alpha, type), second = blas.scalar("beta", beta, type);
  const Matrix cs = use(blas, "C", Role::Write, c, type, of_c);
  costs(blas, type, 1.0 * m * n);
  // A factor of 0 on the device lets its matrix be null.
  const auto term = [&](const char* name, const void* pointer, const Scalar<Number>& factor,
                        const Extent& extent) {
    const bool is_absent = pointer == nullptr && factor.device != nullptr;
    return use(blas, name, Role::Read, pointer, type,
               is_absent ? Extent{} : unless_zero(factor, extent));
  };
  const Matrix as = term("A", a, first, of_a).under(op_a),
               bs = term("B", b, second, of_b).under(op_b);
  blas.run([=](Accesses& late) {
    if (a == nullptr) use(late, "A", Role::Read, a, type, *first == 0.0 ? Extent{} : of_a);
    if (b == nullptr) use(late, "B", Role::Read, b, type, *second == 0.0 ? Extent{} : of_b);
    add(type, m, n, *first, as, *second, bs, cs);
  });
}

void dgmm(Type type, Blas blas, int side, int64_t m, int64_t n, const void* a, int64_t lda,
          const void* x, int64_t incx, void* c, int64_t ldc) {
  const bool is_left = side_letter(side) == 'L';
  check_least("m", m, 0), check_least("n", n, 0);
  const Matrix as = use(blas, "A", Role::Read, a, type, operand("lda", 'N', m, n, lda));
  const Matrix cs = use(blas, "C", Role::Write, c, type, operand("ldc", 'N', m, n, ldc));
  if (m == 0 || n == 0) return;
  const Matrix diagonal = use_vector(blas, "x", Role::Read, x, type, is_left ? m : n, incx);
  const Matrix factors = is_left ? diagonal : diagonal.under('T');
  blas.costs(1.0 * m * n, type);
  blas.run([=](Accesses&) {
    for_each_member(n, 16.0 * m, [&](int64_t j) {
      multiply_elements(m, as.from(0, j), factors.from(0, j), cs.from(0, j));
    });
  });
}

}  // namespace

// With cuBLASXt's form, which lacks the suffix.
#define SOFTWARP_LEVEL3(name, suffix, ...)      \
  SOFTWARP_BLAS_ALL(name##suffix, __VA_ARGS__); \
  SOFTWARP_ENTRIES(cublasXt, name, __VA_ARGS__)
#define SOFTWARP_HERMITIAN(name, suffix, ...)       \
  SOFTWARP_BLAS_COMPLEX(name##suffix, __VA_ARGS__); \
  SOFTWARP_ENTRIES_COMPLEX(cublasXt, name, __VA_ARGS__)
SOFTWARP_LEVEL3(syrk, _v2, syrk, 'T');
SOFTWARP_HERMITIAN(herk, _v2, syrk, 'C');
SOFTWARP_LEVEL3(syr2k, _v2, syr2k, 'T', Rank::TwoK);
SOFTWARP_HERMITIAN(her2k, _v2, syr2k, 'C', Rank::TwoK);
SOFTWARP_LEVEL3(syrkx, , syr2k, 'T', Rank::Mixed);
SOFTWARP_HERMITIAN(herkx, , syr2k, 'C', Rank::Mixed);
SOFTWARP_LEVEL3(symm, _v2, symm, &fortran::symm);
SOFTWARP_HERMITIAN(hemm, _v2, symm, &fortran::hemm);
SOFTWARP_LEVEL3(trmm, _v2, trmm);
SOFTWARP_LEVEL3(trsm, _v2, trsm);
SOFTWARP_BLAS_ALL(trsmBatched, trsm_batched);
SOFTWARP_BLAS(CsyrkEx, syrk_ex, 'T');
SOFTWARP_BLAS(Csyrk3mEx, syrk_ex, 'T');
SOFTWARP_BLAS(CherkEx, syrk_ex, 'C');
SOFTWARP_BLAS(Cherk3mEx, syrk_ex, 'C');
SOFTWARP_BLAS_ALL(geam, geam);
SOFTWARP_BLAS_ALL(dgmm, dgmm);

}  // namespace softwarp::libraries::dense::cublas
