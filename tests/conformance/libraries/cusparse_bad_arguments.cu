// The statuses of cuSPARSE for descriptors and calls that are wrong, or only look so.
// nvcc: -arch=sm_90 -lcusparse -Wno-deprecated-declarations
#include "sparse.h"

constexpr auto k64 = CUSPARSE_INDEX_64I;
constexpr auto kAdjoint = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
constexpr auto kRows = CUSPARSE_ORDER_ROW, kColumns = CUSPARSE_ORDER_COL;
constexpr auto f16 = CUDA_R_16F, f32 = CUDA_R_32F, f64 = CUDA_R_64F, c32 = CUDA_C_32F;
const double one[2] = {1, 0};
size_t bytes;
int* p;  // zeros on the device

cusparseSpMatDescr_t csr(int rows, int cols, cudaDataType type = f32,
                         cusparseIndexType_t index = k32) {
  cusparseSpMatDescr_t a;
  MUST(cusparseCreateCsr(&a, rows, cols, 1, p, p, p, index, index, kFromZero, type));
  return a;
}
cusparseSpMatDescr_t coo(int rows, int cols) {
  cusparseSpMatDescr_t a;
  MUST(cusparseCreateCoo(&a, rows, cols, 1, p, p, p, k32, kFromZero, f32));
  return a;
}
cusparseDnVecDescr_t vec(int size, cudaDataType type = f32) {
  cusparseDnVecDescr_t x;
  MUST(cusparseCreateDnVec(&x, size, p, type));
  return x;
}
cusparseDnMatDescr_t mat(int rows, int cols, cudaDataType type = f32, cusparseOrder_t order = kRows,
                         int batch = 1) {
  cusparseDnMatDescr_t b;
  MUST(cusparseCreateDnMat(&b, rows, cols, 8, p, type, order));
  if (batch != 1) MUST(cusparseDnMatSetStridedBatch(b, batch, 64));
  return b;
}

int mv(cusparseSpMatDescr_t a, cusparseDnVecDescr_t x, cusparseDnVecDescr_t y,
       cudaDataType type = f32, cusparseOperation_t op = kPlain, int how = 0) {
  return cusparseSpMV_bufferSize(sparse(), op, one, a, x, one, y, type, cusparseSpMVAlg_t(how),
                                 &bytes);
}
int mm(cusparseSpMatDescr_t a, cusparseDnMatDescr_t b, cusparseDnMatDescr_t c,
       cudaDataType type = f32, cusparseOperation_t opa = kPlain, cusparseOperation_t opb = kPlain,
       int how = 0) {
  return cusparseSpMM_bufferSize(sparse(), opa, opb, one, a, b, one, c, type,
                                 cusparseSpMMAlg_t(how), &bytes);
}
int sampled(cusparseDnMatDescr_t a, cusparseDnMatDescr_t b, cusparseSpMatDescr_t c,
            cudaDataType type = f32, cusparseOperation_t op = kPlain) {
  return cusparseSDDMM_bufferSize(sparse(), op, kPlain, one, a, b, one, c, type,
                                  CUSPARSE_SDDMM_ALG_DEFAULT, &bytes);
}
int gemm(cusparseSpMatDescr_t a, cusparseSpMatDescr_t b, cusparseSpMatDescr_t c,
         cudaDataType type = f32, cusparseOperation_t op = kPlain) {
  cusparseSpGEMMDescr_t job;
  MUST(cusparseSpGEMM_createDescr(&job));
  const double zero[2] = {};
  return cusparseSpGEMM_workEstimation(sparse(), op, kPlain, one, a, b, zero, c, type,
                                       CUSPARSE_SPGEMM_DEFAULT, job, &bytes, nullptr);
}
int sv(cusparseSpMatDescr_t a, cusparseDnVecDescr_t x, cusparseDnVecDescr_t y,
       cudaDataType type = f32, bool solve = false) {
  cusparseSpSVDescr_t job;
  MUST(cusparseSpSV_createDescr(&job));
  const auto how = CUSPARSE_SPSV_ALG_DEFAULT;
  return solve ? cusparseSpSV_solve(sparse(), kPlain, one, a, x, y, type, how, job)
               : cusparseSpSV_bufferSize(sparse(), kPlain, one, a, x, y, type, how, job, &bytes);
}

void descriptors() {
  cusparseSpMatDescr_t a;
  cusparseDnVecDescr_t x;
  cusparseDnMatDescr_t b;
  cusparseSpVecDescr_t v;
  SHOW(cusparseCreate(nullptr)), SHOW(cusparseDestroy(nullptr));
  SHOW(cusparseSetStream(nullptr, nullptr));
  SHOW(cusparseSetPointerMode(sparse(), cusparsePointerMode_t(2)));
  SHOW(cusparseCreateCsr(nullptr, 4, 4, 1, p, p, p, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, -1, 4, 1, p, p, p, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 0, 0, 0, nullptr, nullptr, nullptr, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 0, nullptr, nullptr, nullptr, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 0, p, p, p, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, nullptr, p, p, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, nullptr, p, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, p, nullptr, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 17, p, p, p, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, p, p, k64, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, p, p, k32, k64, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, p, p, CUSPARSE_INDEX_16U, CUSPARSE_INDEX_16U, {}, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, p, p, {}, {}, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 1ll << 32, 1, p, p, p, k32, k32, kFromZero, f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, p, p, k32, k32, cusparseIndexBase_t(2), f32));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, p, p, k32, k32, kFromZero, cudaDataType(63)));
  SHOW(cusparseCreateCsr(&a, 4, 4, 1, p, p, p + 1, k32, k32, kFromZero, f64));
  SHOW(cusparseCreateCoo(&a, 4, 4, 17, p, p, p, k32, kFromZero, f32));
  SHOW(cusparseCreateCoo(&a, 4, 4, 1, nullptr, p, p, k32, kFromZero, f32));
  SHOW(cusparseCreateBlockedEll(&a, 5, 4, 2, 2, p, p, k32, kFromZero, f32));
  SHOW(cusparseCreateBsr(&a, 2, 2, 1, 2, 3, p, p, p, k32, k32, kFromZero, f32, kRows));
  SHOW(cusparseCreateBsr(&a, 2, 2, 1, 0, 0, p, p, p, k32, k32, kFromZero, f32, kRows));
  SHOW(cusparseCreateDnVec(&x, -1, p, f32)), SHOW(cusparseCreateDnVec(&x, 0, nullptr, f32));
  SHOW(cusparseCreateDnVec(&x, 4, nullptr, f32)), SHOW(cusparseCreateDnVec(&x, 4, p + 1, f64));
  SHOW(cusparseCreateDnMat(&b, 4, 3, 3, p, f32, kColumns));
  SHOW(cusparseCreateDnMat(&b, 4, 3, 3, p, f32, {}));
  SHOW(cusparseCreateDnMat(&b, 4, 3, 3, nullptr, f32, kRows));
  SHOW(cusparseCreateDnMat(&b, 0, 0, 0, nullptr, f32, kRows));
  SHOW(cusparseCreateSpVec(&v, 4, 5, p, p, k32, kFromZero, f32));
  SHOW(cusparseDestroySpMat(nullptr)), SHOW(cusparseDestroyDnVec(nullptr));
  SHOW(cusparseDestroyMatDescr(nullptr)), SHOW(cusparseSpGEMM_destroyDescr(nullptr));
  SHOW(cusparseCsrSetPointers(coo(4, 4), p, p, p));
  SHOW(cusparseCsrSetPointers(csr(4, 4), p, nullptr, nullptr));
  SHOW(cusparseSpMatSetValues(csr(4, 4), nullptr)), SHOW(cusparseDnVecSetValues(vec(4), nullptr));
  SHOW(cusparseCsrSetStridedBatch(csr(4, 4), 0, 0, 0));
  SHOW(cusparseCooSetStridedBatch(csr(4, 4), 2, 1));
  SHOW(cusparseDnMatSetStridedBatch(mat(4, 4), 2, 3));
  SHOW(cusparseDnMatSetStridedBatch(mat(4, 4), 2, 0));
  SHOW(cusparseDnMatSetStridedBatch(mat(4, 4), 0, 64));
  int value = 5;
  SHOW(cusparseSpMatGetAttribute(csr(4, 4), CUSPARSE_SPMAT_FILL_MODE, &value, 8));
  SHOW(cusparseSpMatGetAttribute(csr(4, 4), CUSPARSE_SPMAT_FILL_MODE, &value, 4)), SHOW(value);
  SHOW(cusparseSpMatGetStridedBatch(csr(4, 4), &value)), SHOW(value);
}

void products() {
  SHOW(mv(nullptr, vec(4), vec(3)));
  SHOW(mv(csr(3, 4), vec(4), vec(3), f64));
  SHOW(mv(csr(3, 4), vec(4, f64), vec(3, f64), f64));
  SHOW(mv(csr(3, 4, f64), vec(4), vec(3), f32));
  SHOW(mv(csr(3, 4), vec(4, c32), vec(3, c32), c32));
  SHOW(mv(csr(3, 4, f16), vec(4, f16), vec(3, f16), f16));
  SHOW(mv(csr(3, 4, f16), vec(4, f16), vec(3)));
  SHOW(mv(csr(3, 4), vec(5), vec(3)));
  SHOW(mv(csr(3, 4), vec(3), vec(4), f32, kAdjoint));
  SHOW(mv(csr(3, 4), vec(3), vec(4), f32, cusparseOperation_t(3)));
  SHOW(mv(csr(3, 4), vec(4), vec(3), f32, kPlain, CUSPARSE_SPMV_COO_ALG1));
  SHOW(mv(csr(3, 4), vec(4), vec(3), f32, kPlain, 7));
  SHOW(mm(csr(3, 4), mat(5, 2), mat(3, 2)));
  SHOW(mm(csr(3, 4), mat(4, 2), mat(3, 2, f64)));
  SHOW(mm(csr(3, 4), mat(4, 2), mat(3, 2, f32, kColumns)));
  SHOW(mm(csr(3, 4), mat(3, 2), mat(4, 2), f32, kAdjoint));
  SHOW(mm(csr(3, 4), mat(2, 4), mat(3, 2), f32, kPlain, kAdjoint));
  SHOW(mm(csr(3, 4, f16), mat(4, 2, f16), mat(3, 2, f16), f16));
  SHOW(mm(csr(3, 4), mat(4, 2, f32, kRows, 2), mat(3, 2, f32, kRows, 3)));
  SHOW(mm(csr(3, 4), mat(4, 2), mat(3, 2, f32, kRows, 3)));
  SHOW(mm(csr(3, 4), mat(4, 2), mat(3, 2), f32, kPlain, kPlain, CUSPARSE_SPMM_COO_ALG1));
  SHOW(sampled(mat(3, 2), mat(2, 4), csr(3, 5)));
  SHOW(sampled(mat(3, 2), mat(2, 4), coo(3, 4)));
  SHOW(sampled(mat(2, 3, c32), mat(2, 4, c32), csr(3, 4, c32), c32, kAdjoint));
  SHOW(gemm(csr(3, 4), csr(5, 2), csr(3, 2)));
  SHOW(gemm(csr(4, 4), csr(4, 4), csr(4, 4), f32, kFlipped));
  SHOW(gemm(coo(4, 4), csr(4, 4), csr(4, 4)));
  SHOW(gemm(csr(4, 4), csr(4, 4), csr(4, 4), f64));
  SHOW(gemm(csr(4, 4, f16), csr(4, 4, f16), csr(4, 4, f16), f16));
  SHOW(gemm(csr(4, 4, f32, k64), csr(4, 4, f32, k64), csr(4, 4, f32, k64)));
  SHOW(cusparseSpMV(sparse(), kPlain, one, csr(3, 4, f64), vec(4, f64), one, vec(3, f64), f64, {},
                    nullptr));
  SHOW(cusparseSpMV(sparse(), kPlain, nullptr, csr(3, 4), vec(4), one, vec(3), f32, {}, p));
  SHOW(sv(csr(3, 4), vec(4), vec(3)));
  SHOW(sv(csr(4, 4, f16), vec(4, f16), vec(4, f16)));
  SHOW(sv(csr(4, 4), vec(4), vec(4), f32, true));
  const auto expand = CUSPARSE_SPARSETODENSE_ALG_DEFAULT;
  SHOW(cusparseSparseToDense_bufferSize(sparse(), csr(3, 4), mat(4, 3), expand, &bytes));
  SHOW(cusparseSparseToDense_bufferSize(sparse(), csr(3, 4), mat(3, 4, f64), expand, &bytes));
}

void legacy() {
  const auto f = reinterpret_cast<float*>(p);
  const float alpha = 1;
  cusparseMatDescr_t general, symmetric;
  MUST(cusparseCreateMatDescr(&general)), MUST(cusparseCreateMatDescr(&symmetric));
  MUST(cusparseSetMatType(symmetric, CUSPARSE_MATRIX_TYPE_SYMMETRIC));
  const auto bsrmv = [&](cusparseOperation_t op, cusparseMatDescr_t descr, int block) {
    return cusparseSbsrmv(sparse(), CUSPARSE_DIRECTION_ROW, op, 2, 2, 0, &alpha, descr, f, p, p,
                          block, f, &alpha, f + 64);
  };
  SHOW(cusparseSetMatIndexBase(general, cusparseIndexBase_t(2)));
  SHOW(bsrmv(kFlipped, general, 2)), SHOW(bsrmv(kPlain, symmetric, 2));
  SHOW(bsrmv(kPlain, general, 1)), SHOW(bsrmv(kPlain, general, 0)), SHOW(bsrmv(kPlain, nullptr, 2));
  SHOW(cusparseXcoo2csr(sparse(), p, -1, 4, p, kFromZero));
  SHOW(cusparseXcoo2csr(sparse(), nullptr, 0, 0, nullptr, kFromZero));
  SHOW(cusparseXcsr2coo(sparse(), p, 0, 4, nullptr, kFromZero));
  SHOW(cusparseXcsr2coo(nullptr, p, 0, 4, p, kFromZero));
  SHOW(cusparseCreateIdentityPermutation(sparse(), -1, p));
  SHOW(cusparseSgtsv2(sparse(), 2, 1, f, f, f, f + 64, 2, p + 128));
  SHOW(cusparseSgtsv2(sparse(), 4, 1, f, f, f, f + 64, 3, p + 128));
  SHOW(cusparseSgtsv2_nopivot(sparse(), 2, 1, f, f, f, f + 64, 2, p + 128));
  SHOW(cusparseSgtsv2StridedBatch_bufferSizeExt(sparse(), 4, f, f, f, f, 2, 3, &bytes));
  SHOW(cusparseSgtsvInterleavedBatch_bufferSizeExt(sparse(), 3, 4, f, f, f, f, 2, &bytes));
}

int main() {
  for (int i = 0; i < 13; ++i) {
    const auto status = cusparseStatus_t(i);
    printf("%s: %s\n", cusparseGetErrorName(status), cusparseGetErrorString(status));
  }
  Array<int> zeros(1 << 16);
  p = zeros;
  descriptors(), products(), legacy();
  return finish();
}
