// gemm and gemv in all their forms: each is a batch of products.
#include <algorithm>

#include "libraries/dense/arithmetic/product.h"
#include "libraries/dense/cublas/compute_types.h"

#include <cublasXt.h>

namespace softwarp::libraries::dense::cublas {
namespace {

using Pointers = const void* const*;

struct Operand {
  Members members;
  int64_t ld;  // for a vector, the increment
};

struct Shape {
  char a, b;  // the operations
  int64_t m, n, k;
  bool has_vectors = false;  // b and c, whose `ld` is an increment
};

// Products that are declared and wait for their turn.
class Products {
 public:
  Products(Blas& blas, const Precision& p, const Shape& s, const void* alpha, Operand a, Operand b,
           const void* beta, Operand c, int64_t count)
      : shape_(s),
        sum_type_(sum_type_for(p.input)),
        count_(count),
        incx_(b.ld),
        incy_(c.ld),
        alpha_(blas.scalar("alpha", alpha, p.scale)),
        beta_(blas.scalar("beta", beta, p.scale)),
        a_(blas, "A", Role::Read, a.members, p.input,
           unless_zero(alpha_, operand("lda", s.a, s.m, s.k, a.ld)), count),
        b_(blas, s.has_vectors ? "x" : "B", Role::Read, b.members, p.input,
           unless_zero(alpha_,
                       s.has_vectors ? vector(s.k, b.ld) : operand("ldb", s.b, s.k, s.n, b.ld)),
           count),
        c_(blas, s.has_vectors ? "y" : "C", role_under(beta_), c.members, p.output,
           s.has_vectors ? vector(s.m, c.ld) : matrix(s.m, s.n, c.ld), count) {}

  bool read_inputs() const { return shape_.k != 0 && !alpha_.is_known_zero(); }
  bool change_nothing() const { return !read_inputs() && beta_.device == nullptr && *beta_ == 1.0; }

  void operator()(Accesses& late) const {
    const auto [op_a, op_b, m, n, k, has_vectors] = shape_;
    const std::vector<Matrix> a = a_.resolve(late), b = b_.resolve(late), c = c_.resolve(late);
    const Number alpha = *alpha_, beta = *beta_;
    for_each_tile(m, n, k, count_, [&](int64_t i, const Tile& tile) {
      if (late.execution().is_cancelled()) return;
      multiply({sum_type_, m, n, k, alpha, beta, a[i].under(op_a),
                has_vectors ? Matrix::column(b[i].data, b[i].type, k, incx_) : b[i].under(op_b),
                has_vectors ? Matrix::column(c[i].data, c[i].type, m, incy_) : c[i]},
               tile);
    });
  }

 private:
  Shape shape_;
  Type sum_type_;
  int64_t count_, incx_, incy_;
  Scalar<Number> alpha_, beta_;
  Batch a_, b_, c_;
};

// For the routines that are named for their types.
Precision named(Type input, Type output, const Blas& blas) {
  return {input, output, input, real_type_of(input) != kS || blas.allows_tf32};
}

Shape check_shape(int transa, int transb, int64_t m, int64_t n, int64_t k, int64_t lda, int64_t ldb,
                  int64_t ldc, int64_t count) {
  const Shape shape{operation_letter(transa), operation_letter(transb), m, n, k};
  check_least("m", m, 0), check_least("n", n, 0), check_least("k", k, 0);
  operand("lda", shape.a, m, k, lda), operand("ldb", shape.b, k, n, ldb),
      operand("ldc", 'N', m, n, ldc);
  check_least("batchCount", count, 0);
  return shape;
}

void submit(Blas& blas, const Precision& precision, const Shape& s, const void* alpha, Operand a,
            Operand b, const void* beta, Operand c, int64_t count) {
  if (s.m == 0 || s.n == 0 || count == 0) return;
  if (precision.output == CUDA_R_32I) {
    const auto is_aligned = [](const Operand& o) {
      return o.ld % 4 == 0 &&
             (o.members.is_array || reinterpret_cast<uintptr_t>(o.members.pointer) % 4 == 0);
    };
    require_support(is_aligned(a) && is_aligned(b),
                    "for 8-bit integers A, B, lda and ldb must be multiples of 4");
    require_support(s.b == 'N' || (s.m % 4 == 0 && c.ld % 4 == 0 &&
                                   (s.a == 'N' || (s.n % 4 == 0 && s.k % 4 == 0))),
                    "for 8-bit integers and a transposed B the sizes must be multiples of 4");
  }
  costs(blas, precision, 1.0 * s.m * s.n * s.k * count);
  Products products(blas, precision, s, alpha, a, b, beta, c, count);
  if (products.change_nothing()) return;
  const bool lacks_input = a.members.pointer == nullptr || b.members.pointer == nullptr;
  if (c.members.pointer == nullptr || (lacks_input && products.read_inputs()))
    reject("a matrix is a null pointer");
  blas.run(std::move(products));
}

void gemm_strided(Type type, Blas blas, int transa, int transb, int64_t m, int64_t n, int64_t k,
                  const void* alpha, const void* a, int64_t lda, int64_t stride_a, const void* b,
                  int64_t ldb, int64_t stride_b, const void* beta, void* c, int64_t ldc,
                  int64_t stride_c, int64_t count) {
  submit(blas, named(type, type, blas), check_shape(transa, transb, m, n, k, lda, ldb, ldc, count),
         alpha, {{a, stride_a}, lda}, {{b, stride_b}, ldb}, beta, {{c, stride_c}, ldc}, count);
}

void gemm(Type type, Blas blas, int transa, int transb, int64_t m, int64_t n, int64_t k,
          const void* alpha, const void* a, int64_t lda, const void* b, int64_t ldb,
          const void* beta, void* c, int64_t ldc) {
  gemm_strided(type, std::move(blas), transa, transb, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c,
               ldc, 0, 1);
}

void gemm_batched(Type type, Blas blas, int transa, int transb, int64_t m, int64_t n, int64_t k,
                  const void* alpha, const void* a, int64_t lda, const void* b, int64_t ldb,
                  const void* beta, const void* c, int64_t ldc, int64_t count) {
  submit(blas, named(type, type, blas), check_shape(transa, transb, m, n, k, lda, ldb, ldc, count),
         alpha, {listed(a), lda}, {listed(b), ldb}, beta, {listed(c), ldc}, count);
}

void check_ex(int algorithm, Type a_type, Type c_type, int64_t count) {
  constexpr int kAutotune = 999;
  const bool exists =
      (algorithm >= CUBLAS_GEMM_DEFAULT && algorithm <= CUBLAS_GEMM_ALGO23) ||
      algorithm == kAutotune ||
      (algorithm >= CUBLAS_GEMM_DEFAULT_TENSOR_OP && algorithm <= CUBLAS_GEMM_ALGO15_TENSOR_OP);
  if (!exists) reject("there is no such algorithm");
  if (std::max(a_type, c_type) >= CUDA_R_8F_E4M3) reject("8-bit floats are for cuBLASLt");
  require(count >= 0, CUBLAS_STATUS_EXECUTION_FAILED);
}

void gemm_strided_ex(Blas blas, int transa, int transb, int64_t m, int64_t n, int64_t k,
                     const void* alpha, const void* a, Type a_type, int64_t lda, int64_t stride_a,
                     const void* b, Type b_type, int64_t ldb, int64_t stride_b, const void* beta,
                     void* c, Type c_type, int64_t ldc, int64_t stride_c, int64_t count,
                     int compute, int algorithm) {
  check_ex(algorithm, a_type, c_type, count);
  const Shape shape = check_shape(transa, transb, m, n, k, lda, ldb, ldc, count);
  submit(blas, precision_of(compute, a_type, b_type, c_type), shape, alpha, {{a, stride_a}, lda},
         {{b, stride_b}, ldb}, beta, {{c, stride_c}, ldc}, count);
}

void gemm_ex(Blas blas, int transa, int transb, int64_t m, int64_t n, int64_t k, const void* alpha,
             const void* a, Type a_type, int64_t lda, const void* b, Type b_type, int64_t ldb,
             const void* beta, void* c, Type c_type, int64_t ldc, int compute, int algorithm) {
  gemm_strided_ex(std::move(blas), transa, transb, m, n, k, alpha, a, a_type, lda, 0, b, b_type,
                  ldb, 0, beta, c, c_type, ldc, 0, 1, compute, algorithm);
}

// SgemmEx and CgemmEx.
void single_gemm_ex(Type scale, Blas blas, int transa, int transb, int64_t m, int64_t n, int64_t k,
                    const void* alpha, const void* a, Type a_type, int64_t lda, const void* b,
                    Type b_type, int64_t ldb, const void* beta, void* c, Type c_type, int64_t ldc) {
  require_support(
      is_complex(c_type) == is_complex(scale) && std::max(a_type, c_type) < CUDA_R_8F_E4M3,
      kWrongTypes);
  gemm_ex(std::move(blas), transa, transb, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c,
          c_type, ldc, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

void gemm_batched_ex(Blas blas, int transa, int transb, int64_t m, int64_t n, int64_t k,
                     const void* alpha, const void* a, Type a_type, int64_t lda, const void* b,
                     Type b_type, int64_t ldb, const void* beta, const void* c, Type c_type,
                     int64_t ldc, int64_t count, int compute, int algorithm) {
  check_ex(algorithm, a_type, c_type, count);
  const Shape shape = check_shape(transa, transb, m, n, k, lda, ldb, ldc, count);
  submit(blas, precision_of(compute, a_type, b_type, c_type), shape, alpha, {listed(a), lda},
         {listed(b), ldb}, beta, {listed(c), ldc}, count);
}

// An array on the host, with a number for each group.
struct Sizes {
  Sizes(const int* narrow) : narrow(&in(narrow)) {}
  Sizes(const int64_t* wide) : wide(&in(wide)) {}
  int64_t operator[](int64_t i) const { return narrow != nullptr ? narrow[i] : wide[i]; }

  const int* narrow = nullptr;
  const int64_t* wide = nullptr;
};

void gemm_grouped_ex(Blas blas, const int* transa, const int* transb, Sizes m, Sizes n, Sizes k,
                     const void* alpha, const void* a, Type a_type, Sizes lda, const void* b,
                     Type b_type, Sizes ldb, const void* beta, const void* c, Type c_type,
                     Sizes ldc, int64_t group_count, Sizes counts, int compute) {
  check_least("group_count", group_count, 0);
  require(transa != nullptr && transb != nullptr && alpha != nullptr && beta != nullptr);
  require_support(!blas.has_scalars_on_device, "grouped products take their scalars from the host");
  const Precision p = precision_of(compute, a_type, b_type, c_type);
  const bool is_usual = compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_64F ||
                        (p.input == kS && (compute == CUBLAS_COMPUTE_32F_PEDANTIC ||
                                           compute == CUBLAS_COMPUTE_32F_FAST_TF32));
  require_support(p.input == p.output && !is_complex(p.input) && is_usual, kWrongTypes);
  std::vector<Products> groups;
  double multiply_adds = 0;
  for (int64_t g = 0, first = 0; g < group_count; first += counts[g++]) {
    const Shape s =
        check_shape(transa[g], transb[g], m[g], n[g], k[g], lda[g], ldb[g], ldc[g], counts[g]);
    if (s.m == 0 || s.n == 0) continue;
    const auto from = [&](const void* all) { return listed(static_cast<Pointers>(all) + first); };
    groups.emplace_back(blas, p, s, element_at(alpha, p.scale, g), Operand{from(a), lda[g]},
                        Operand{from(b), ldb[g]}, element_at(beta, p.scale, g),
                        Operand{from(c), ldc[g]}, counts[g]);
    multiply_adds += 1.0 * s.m * s.n * s.k * counts[g];
  }
  costs(blas, p, multiply_adds);
  blas.run([groups = std::move(groups)](Accesses& late) {
    for (const Products& group : groups) group(late);
  });
}

void gemm_grouped(Type type, Blas blas, const int* transa, const int* transb, Sizes m, Sizes n,
                  Sizes k, const void* alpha, const void* a, Sizes lda, const void* b, Sizes ldb,
                  const void* beta, const void* c, Sizes ldc, int64_t group_count, Sizes counts) {
  gemm_grouped_ex(std::move(blas), transa, transb, m, n, k, alpha, a, type, lda, b, type, ldb, beta,
                  c, type, ldc, group_count, counts,
                  type == kD ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F);
}

void submit_gemv(Type input, Type output, Blas& blas, int trans, int64_t m, int64_t n,
                 const void* alpha, Operand a, Operand x, const void* beta, Operand y,
                 int64_t count) {
  // NVIDIA's gemv checks little, whatever its manual says.
  const char op = trans == CUBLAS_OP_T ? 'T' : trans == CUBLAS_OP_C ? 'C' : 'N';
  operand("lda", 'N', m, n, a.ld);
  require(count >= 0, CUBLAS_STATUS_EXECUTION_FAILED);
  if (m <= 0 || n <= 0) return;
  submit(blas, {input, output, sum_type_for(input), false},
         {op, 'N', op == 'N' ? m : n, 1, op == 'N' ? n : m, true}, alpha, a, x, beta, y, count);
}

void gemv(Type type, Blas blas, int trans, int64_t m, int64_t n, const void* alpha, const void* a,
          int64_t lda, const void* x, int64_t incx, const void* beta, void* y, int64_t incy) {
  submit_gemv(type, type, blas, trans, m, n, alpha, {{a}, lda}, {{x}, incx}, beta, {{y}, incy}, 1);
}

void gemv_batched(Type type, bool gives_floats, Blas blas, int trans, int64_t m, int64_t n,
                  const void* alpha, const void* a, int64_t lda, const void* x, int64_t incx,
                  const void* beta, const void* y, int64_t incy, int64_t count) {
  submit_gemv(type, gives_floats ? kS : type, blas, trans, m, n, alpha, {listed(a), lda},
              {listed(x), incx}, beta, {listed(y), incy}, count);
}

void gemv_strided(Type type, bool gives_floats, Blas blas, int trans, int64_t m, int64_t n,
                  const void* alpha, const void* a, int64_t lda, int64_t stride_a, const void* x,
                  int64_t incx, int64_t stride_x, const void* beta, void* y, int64_t incy,
                  int64_t stride_y, int64_t count) {
  submit_gemv(type, gives_floats ? kS : type, blas, trans, m, n, alpha, {{a, stride_a}, lda},
              {{x, stride_x}, incx}, beta, {{y, stride_y}, incy}, count);
}

}  // namespace

#define SOFTWARP_GEMM(form, body)               \
  SOFTWARP_BLAS(Hgemm##form, body, CUDA_R_16F); \
  SOFTWARP_BLAS(Cgemm3m##form, body, kC)
SOFTWARP_BLAS_ALL(gemm_v2, gemm);
SOFTWARP_GEMM(, gemm);
SOFTWARP_BLAS(Zgemm3m, gemm, kZ);
SOFTWARP_ENTRIES(cublasXt, gemm, gemm);
SOFTWARP_BLAS_ALL(gemmBatched, gemm_batched);
SOFTWARP_GEMM(Batched, gemm_batched);
SOFTWARP_BLAS_ALL(gemmStridedBatched, gemm_strided);
SOFTWARP_GEMM(StridedBatched, gemm_strided);
SOFTWARP_BLAS_REAL(gemmGroupedBatched, gemm_grouped);

SOFTWARP_BLAS(GemmEx, gemm_ex);
SOFTWARP_BLAS(GemmBatchedEx, gemm_batched_ex);
SOFTWARP_BLAS(GemmStridedBatchedEx, gemm_strided_ex);
SOFTWARP_BLAS(GemmGroupedBatchedEx, gemm_grouped_ex);
SOFTWARP_BLAS(SgemmEx, single_gemm_ex, kS);
SOFTWARP_BLAS(CgemmEx, single_gemm_ex, kC);
SOFTWARP_BLAS(Cgemm3mEx, single_gemm_ex, kC);

#define SOFTWARP_GEMV(form, body)                         \
  SOFTWARP_BLAS_ALL(gemv##form, body, false);             \
  SOFTWARP_BLAS(HSHgemv##form, body, CUDA_R_16F, false);  \
  SOFTWARP_BLAS(HSSgemv##form, body, CUDA_R_16F, true);   \
  SOFTWARP_BLAS(TSTgemv##form, body, CUDA_R_16BF, false); \
  SOFTWARP_BLAS(TSSgemv##form, body, CUDA_R_16BF, true)
SOFTWARP_BLAS_ALL(gemv_v2, gemv);
SOFTWARP_GEMV(Batched, gemv_batched);
SOFTWARP_GEMV(StridedBatched, gemv_strided);

}  // namespace softwarp::libraries::dense::cublas
