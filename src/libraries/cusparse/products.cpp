// Products with dense vectors and matrices: SpMV, SpMM, SDDMM, bsrmv and bsrmm.
#include "libraries/cusparse/legacy.h"
#include "libraries/cusparse/multiply.h"

namespace softwarp::libraries::cusparse {
namespace {

constexpr char kNoBuffer[] = "the buffer is null. Allocate as much as the _bufferSize call says.";

// On a GPU.
bool needs_buffer(const SparseMatrix& a) { return a.format == CUSPARSE_FORMAT_CSR && a.stored > 0; }

bool is_narrow(cudaDataType type) {
  return real_type_of(type) == CUDA_R_16F || real_type_of(type) == CUDA_R_16BF;
}

bool combine(cudaDataType a, cudaDataType b, cudaDataType c, cudaDataType compute) {
  if (a != b) return false;
  if (a == CUDA_R_8I) return c == compute && (c == CUDA_R_32I || c == CUDA_R_32F);
  if (!is_narrow(a)) return is_standard(a) && c == a && compute == a;
  return is_complex(a) ? c == a && compute == CUDA_C_32F
                       : (c == a || c == CUDA_R_32F) && compute == CUDA_R_32F;
}

// c = alpha op(a) b + beta c. If `b` is to be transposed, it has been.
struct SparseTimesDense {
  void check_sizes() const {
    check((op.transposes ? a.columns : a.rows) == c.rows &&
              (op.transposes ? a.rows : a.columns) == b.rows && b.columns == c.columns,
          kWrongSizes);
    check(a.batch == c.batch && b.batch == c.batch, kWrongBatches);
  }

  void submit(const Context& call, const void* alpha_pointer, const void* beta_pointer) {
    Job job;
    const Number alpha = call.scalar(job, "alpha", alpha_pointer, compute_type);
    const Number beta = call.scalar(job, "beta", beta_pointer, compute_type);
    if (c.rows == 0 || c.columns == 0) return;
    a = a.with_all(job, kA);
    b = b.declared(job, is_vector ? "x" : "B", Role::Read, Part::Some);
    c = c.declared(job, is_vector ? "y" : "C", role_for(beta));
    job.costs((is_complex(compute_type) ? 8.0 : 2.0) * a.stored * c.columns * c.batch,
              compute_type);
    job.submit(call.stream, [*this, alpha, beta](Accesses& late) {
      for (int i = 0; i < c.batch; ++i) {
        multiply({compute_type, *alpha, *beta, op.conjugates, conjugates_b}, a.member(i),
                 op.transposes, b.member(i), c.member(i), late);
      }
    });
  }

  Op op;
  SparseMatrix a;
  DenseMatrix b, c;
  cudaDataType compute_type;
  bool is_vector;
  bool conjugates_b = false;
};

bool suits_vector(int algorithm, cusparseFormat_t format) {
  switch (algorithm) {
    case CUSPARSE_SPMV_CSR_ALG1:
    case CUSPARSE_SPMV_CSR_ALG2:
      return format <= CUSPARSE_FORMAT_CSC;
    case CUSPARSE_SPMV_COO_ALG1:
    case CUSPARSE_SPMV_COO_ALG2:
      return format == CUSPARSE_FORMAT_COO;
    case CUSPARSE_SPMV_SELL_ALG1:
      return format == CUSPARSE_FORMAT_SLICED_ELLPACK;
    case CUSPARSE_SPMV_BSR_ALG1:
      return format == CUSPARSE_FORMAT_BSR;
    default:
      return algorithm == CUSPARSE_SPMV_ALG_DEFAULT;
  }
}

bool suits_matrix(int algorithm, cusparseFormat_t format) {
  switch (algorithm) {
    case CUSPARSE_SPMM_CSR_ALG1:
    case CUSPARSE_SPMM_CSR_ALG2:
    case CUSPARSE_SPMM_CSR_ALG3:
      return format <= CUSPARSE_FORMAT_CSC;
    case CUSPARSE_SPMM_COO_ALG1:
    case CUSPARSE_SPMM_COO_ALG2:
    case CUSPARSE_SPMM_COO_ALG3:
    case CUSPARSE_SPMM_COO_ALG4:
      return format == CUSPARSE_FORMAT_COO;
    case CUSPARSE_SPMM_BLOCKED_ELL_ALG1:
      return format == CUSPARSE_FORMAT_BLOCKED_ELL;
    case CUSPARSE_SPMM_BSR_ALG1:
      return format == CUSPARSE_FORMAT_BSR;
    default:
      return algorithm == CUSPARSE_SPMM_ALG_DEFAULT;
  }
}

void spmv(Step step, cusparseHandle_t handle, int operation, const void* alpha,
          cusparseConstSpMatDescr_t matrix, cusparseConstDnVecDescr_t from, const void* beta,
          cusparseConstDnVecDescr_t to, cudaDataType compute, int algorithm, void* last) {
  const Context call = context(handle);
  const SparseMatrix a = sparse(matrix);
  const DenseMatrix x = dense(from), y = dense(to);
  check(suits_vector(algorithm, a.format), kWrongAlgorithm);
  check_support(a.format != CUSPARSE_FORMAT_BLOCKED_ELL, "there is no SpMV for Blocked ELL");
  const bool widens =
      x.type == compute && y.type == compute && is_standard(compute) &&
      (a.type == real_type_of(compute) || (a.type == CUDA_R_32F && compute == CUDA_R_64F));
  check_support(widens || combine(a.type, x.type, y.type, compute), kWrongTypes);
  SparseTimesDense product{op_of(operation, compute), a.member(0), x, y, compute, true};
  check_support(a.format != CUSPARSE_FORMAT_BSR || !product.op.transposes,
                "BSR cannot be transposed");
  product.check_sizes();
  if (step == Step::Size) out(static_cast<size_t*>(last)) = kBufferSize;
  if (step != Step::Run) return;
  check(last != nullptr || !needs_buffer(a), kNoBuffer);
  product.submit(call, alpha, beta);
}

void spmm(Step step, cusparseHandle_t handle, int left_op, int right_op, const void* alpha,
          cusparseConstSpMatDescr_t left, cusparseConstDnMatDescr_t right, const void* beta,
          cusparseConstDnMatDescr_t result, cudaDataType compute, int algorithm, void* last) {
  const Context call = context(handle);
  const SparseMatrix a = sparse(left);
  const DenseMatrix b = dense(right), c = dense(result);
  check(suits_matrix(algorithm, a.format), kWrongAlgorithm);
  check_support(a.format != CUSPARSE_FORMAT_SLICED_ELLPACK, "there is no SpMM for sliced ELL");
  check_support(a.has_row_major_blocks, "SpMM needs blocks in row-major order");
  const bool is_all_half = a.format == CUSPARSE_FORMAT_BLOCKED_ELL && compute == CUDA_R_16F &&
                           a.type == compute && b.type == compute && c.type == compute;
  check_support(is_all_half || combine(a.type, b.type, c.type, compute), kWrongTypes);
  const Op op = op_of(right_op, b.type);
  SparseTimesDense product{
      op_of(left_op, a.type), a, b.transposed(op.transposes), c, compute, false, op.conjugates};
  product.check_sizes();
  if (step == Step::Size) out(static_cast<size_t*>(last)) = kBufferSize;
  if (step != Step::Run) return;
  check(last != nullptr || !needs_buffer(a) || algorithm == CUSPARSE_SPMM_CSR_ALG3, kNoBuffer,
        CUSPARSE_STATUS_INTERNAL_ERROR);
  product.submit(call, alpha, beta);
}

void sddmm(Step step, cusparseHandle_t handle, int left_op, int right_op, const void* alpha_pointer,
           cusparseConstDnMatDescr_t left, cusparseConstDnMatDescr_t right,
           const void* beta_pointer, cusparseConstSpMatDescr_t result, cudaDataType compute,
           int algorithm, void* last) {
  const Context call = context(handle);
  const Op opa = op_of(left_op), opb = op_of(right_op);
  DenseMatrix a = dense(left).transposed(opa.transposes);
  DenseMatrix b = dense(right).transposed(opb.transposes);
  SparseMatrix c = sparse(result);
  check(algorithm == CUSPARSE_SDDMM_ALG_DEFAULT, kWrongAlgorithm);
  check_support(c.format == CUSPARSE_FORMAT_CSR || c.format == CUSPARSE_FORMAT_BSR,
                "SDDMM needs CSR or BSR");
  check_support(a.type != CUDA_R_8I && combine(a.type, b.type, c.type, compute), kWrongTypes);
  check(a.rows == c.rows && a.columns == b.rows && b.columns == c.columns, kWrongSizes);
  check_support(a.columns % c.block_rows == 0, "k must be a multiple of the block size");
  check((a.batch == 1 || a.batch == c.batch) && (b.batch == 1 || b.batch == c.batch),
        kWrongBatches);
  if (step == Step::Size) out(static_cast<size_t*>(last)) = kBufferSize;
  if (step != Step::Run) return;

  Job job;
  const Number alpha = call.scalar(job, "alpha", alpha_pointer, compute);
  const Number beta = call.scalar(job, "beta", beta_pointer, compute);
  a = a.declared(job, "A", Role::Read, Part::Some);
  b = b.declared(job, "B", Role::Read, Part::Some);
  c = c.with_all(job, kC, role_for(beta));
  job.costs((is_complex(compute) ? 8.0 : 2.0) * c.stored * a.columns * c.batch, compute);
  job.submit(call.stream, [=](Accesses& late) {
    for (int i = 0; i < c.batch; ++i) {
      multiply_sampled({compute, *alpha, *beta, opa.conjugates, opb.conjugates},
                       a.member(i % a.batch), b.member(i % b.batch), c.member(i),
                       Pattern(c.member(i), late));
    }
  });
}

void bsr_times(const SparseMatrix& a, int left_op, const DenseMatrix& b, const DenseMatrix& c,
               bool is_vector, const Context& call, const void* alpha, const void* beta) {
  check(a.block_rows > 1, "the block size must be at least 2");
  check(left_op == CUSPARSE_OPERATION_NON_TRANSPOSE, "the sparse matrix cannot be transposed");
  SparseTimesDense{{}, a, b, c, a.type, is_vector}.submit(call, alpha, beta);
}

void bsrmv(cudaDataType type, cusparseHandle_t handle, int direction, int op, int mb, int nb,
           int count, const void* alpha, cusparseMatDescr_t description, const void* values,
           const int* offsets, const int* indices, int side, const void* x, const void* beta,
           void* y) {
  const Context call = legacy_context(handle);
  const SparseMatrix a = of_blocks(csr(mb, nb, count, description, values, offsets, indices, type),
                                   direction, side, side);
  bsr_times(a, op, {a.columns, 1, a.columns, const_cast<void*>(x), type},
            {a.rows, 1, a.rows, y, type}, true, call, alpha, beta);
}

void bsrmm(cudaDataType type, cusparseHandle_t handle, int direction, int left_op, int right_op,
           int mb, int n, int kb, int count, const void* alpha, cusparseMatDescr_t description,
           const void* values, const int* offsets, const int* indices, int side, const void* b,
           int ldb, const void* beta, void* c, int ldc) {
  const Context call = legacy_context(handle);
  const SparseMatrix a = of_blocks(csr(mb, kb, count, description, values, offsets, indices, type),
                                   direction, side, side);
  const Op op = op_of(right_op);
  check(!op.conjugates, "B cannot be conjugated");
  check(n >= 0 && ldb >= (op.transposes ? n : a.columns) && ldc >= a.rows,
        "n is negative, or a leading dimension too small");
  bsr_times(a, left_op, {a.columns, n, ldb, const_cast<void*>(b), type, op.transposes},
            {a.rows, n, ldc, c, type}, false, call, alpha, beta);
}

}  // namespace

SOFTWARP_ENTRY_AS(cusparseSpMV_bufferSize, spmv, Step::Size);
SOFTWARP_ENTRY_AS(cusparseSpMV_preprocess, spmv, Step::Prepare);
SOFTWARP_ENTRY_AS(cusparseSpMV, spmv, Step::Run);
SOFTWARP_ENTRY_AS(cusparseSpMM_bufferSize, spmm, Step::Size);
SOFTWARP_ENTRY_AS(cusparseSpMM_preprocess, spmm, Step::Prepare);
SOFTWARP_ENTRY_AS(cusparseSpMM, spmm, Step::Run);
SOFTWARP_ENTRY_AS(cusparseSDDMM_bufferSize, sddmm, Step::Size);
SOFTWARP_ENTRY_AS(cusparseSDDMM_preprocess, sddmm, Step::Prepare);
SOFTWARP_ENTRY_AS(cusparseSDDMM, sddmm, Step::Run);
SOFTWARP_TYPED(bsrmv, bsrmv);
SOFTWARP_TYPED(bsrmm, bsrmm);

}  // namespace softwarp::libraries::cusparse
