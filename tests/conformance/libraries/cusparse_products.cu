// Products with sparse matrices in several formats, and conversions between the formats.
// nvcc: -arch=sm_90 -lcusparse
#include "sparse.h"

constexpr int m = 21, k = 17, n = 6;

template <class T, class Index>
void times_vector(int base) {
  printf("%c, indices of %zu bytes from %d\n", kLetter<T>, sizeof(Index), base);
  const T alpha = make<T>(1.5, 0.5), beta = make<T>(-0.5, 1);
  const auto back = kComplex<T> ? CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE : kFlipped;
  Csr<T, Index> a(scattered<T>(m, k, 1), base);
  Vector<T> x(eighths<T>(k, 2)), y(filled<T>(m, NAN));
  MUST(spmv(kPlain, alpha, a.desc, x, make<T>(0), y));
  exact("SpMV with beta 0 over NaN", y.read());
  MUST(spmv(back, alpha, a.desc, y, beta, x));
  exact("SpMV by the adjoint", x.read());
  SHOW(spmv(kPlain, alpha, a.desc, y, beta, x));
}

void times_matrix() {
  const float alpha = 2, beta = -0.5;
  Csr<float> a(scattered<float>(m, k, 3));
  size_t bytes;
  for (auto [opa, opb, by_rows] : {std::tuple{kPlain, kPlain, false},
                                   {kPlain, kPlain, true},
                                   {kFlipped, kPlain, false},
                                   {kPlain, kFlipped, true}}) {
    const int inner = opa == kPlain ? k : m;
    Dense<float> b(opb == kPlain ? inner : n, opb == kPlain ? n : inner, by_rows, 4),
        c(m + k - inner, n, by_rows, 5);
    const auto how = CUSPARSE_SPMM_ALG_DEFAULT;
    MUST(cusparseSpMM_bufferSize(sparse(), opa, opb, &alpha, a.desc, b.desc, &beta, c.desc,
                                 CUDA_R_32F, how, &bytes));
    MUST(cusparseSpMM(sparse(), opa, opb, &alpha, a.desc, b.desc, &beta, c.desc, CUDA_R_32F, how,
                      Array<char>(bytes)));
    printf("operations %c%c, by rows %d, ", "NT"[opa], "NT"[opb], by_rows), exact("SpMM", c.read());
  }
  Dense<float> p(m, n, true, 6), q(n, k, true, 7);
  const auto how = CUSPARSE_SDDMM_ALG_DEFAULT;
  MUST(cusparseSDDMM_bufferSize(sparse(), kPlain, kPlain, &alpha, p.desc, q.desc, &beta, a.desc,
                                CUDA_R_32F, how, &bytes));
  MUST(cusparseSDDMM(sparse(), kPlain, kPlain, &alpha, p.desc, q.desc, &beta, a.desc, CUDA_R_32F,
                     how, Array<char>(bytes)));
  exact("SDDMM", a.values.read());
}

void times_sparse(const Matrix& left, const Matrix& right) {
  const double one = 1, zero = 0;
  Csr<double> a(left), b(right);
  Array<int> offsets(left.rows + 1);
  cusparseSpMatDescr_t c;
  cusparseSpGEMMDescr_t job;
  MUST(cusparseCreateCsr(&c, left.rows, right.cols, 0, offsets, nullptr, nullptr, k32, k32,
                         kFromZero, CUDA_R_64F));
  MUST(cusparseSpGEMM_createDescr(&job));
  const auto step = [&](auto call, auto... buffer) {
    return call(sparse(), kPlain, kPlain, &one, a.desc, b.desc, &zero, c, CUDA_R_64F,
                CUSPARSE_SPGEMM_DEFAULT, job, buffer...);
  };
  size_t first = 0, second = 0;
  MUST(step(cusparseSpGEMM_workEstimation, &first, nullptr));
  Array<char> estimate(first);
  MUST(step(cusparseSpGEMM_workEstimation, &first, estimate.get()));
  MUST(step(cusparseSpGEMM_compute, &second, nullptr));
  Array<char> work(second);
  MUST(step(cusparseSpGEMM_compute, &second, work.get()));
  int64_t rows, cols, count;
  MUST(cusparseSpMatGetSize(c, &rows, &cols, &count));
  Array<int> columns(count);
  Array<double> values(count);
  MUST(cusparseCsrSetPointers(c, offsets, columns, values));
  MUST(step(cusparseSpGEMM_copy));
  printf("SpGEMM: %ld by %ld, %ld entries\n", rows, cols, count);
  exact("offsets", offsets.read()), exact("columns", columns.read()),
      exact("values", values.read());
  MUST(cusparseSpGEMM_destroyDescr(job)), MUST(cusparseDestroySpMat(c));
}

void conversions() {
  Csr<float> a(scattered<float>(m, k, 10));
  Array<int> rows(a.count), starts(k + 1), offsets(m + 1);
  Array<float> values(a.count);
  Vector<float> x(eighths<float>(k, 11)), y(filled<float>(m, 0));
  cusparseSpMatDescr_t coo, csc, csr;
  size_t bytes;
  MUST(cusparseXcsr2coo(sparse(), a.offsets, a.count, m, rows, kFromZero));
  MUST(cusparseXcoo2csr(sparse(), rows, a.count, m, offsets, kFromZero));
  agree("csr2coo", rows.read(), a.host.rows, 0),
      agree("coo2csr", offsets.read(), a.host.offsets, 0);
  MUST(cusparseCreateCoo(&coo, m, k, a.count, rows, a.columns, a.values, k32, kFromZero,
                         CUDA_R_32F));
  MUST(spmv(kPlain, 1.0f, coo, x, 0.0f, y));
  exact("SpMV from COO", y.read());

  const auto transpose = [&](auto call, auto last) {
    return call(sparse(), m, k, a.count, a.values, a.offsets, a.columns, values, starts, rows,
                CUDA_R_32F, CUSPARSE_ACTION_NUMERIC, kFromZero, CUSPARSE_CSR2CSC_ALG1, last);
  };
  MUST(transpose(cusparseCsr2cscEx2_bufferSize, &bytes));
  MUST(transpose(cusparseCsr2cscEx2, Array<char>(bytes).get()));
  exact("CSC starts", starts.read()), exact("CSC rows", rows.read()),
      exact("CSC values", values.read());
  MUST(cusparseCreateCsc(&csc, m, k, a.count, starts, rows, values, k32, k32, kFromZero,
                         CUDA_R_32F));
  MUST(spmv(kPlain, 1.0f, csc, x, 0.0f, y));
  exact("SpMV from CSC", y.read());

  Dense<float> dense(m, k, true, 12);
  const auto expand = CUSPARSE_SPARSETODENSE_ALG_DEFAULT;
  MUST(cusparseSparseToDense_bufferSize(sparse(), csc, dense.desc, expand, &bytes));
  MUST(cusparseSparseToDense(sparse(), csc, dense.desc, expand, Array<char>(bytes)));
  exact("to dense", Matrix(dense.read(), k, m, k + 2).values);
  const auto compress = CUSPARSE_DENSETOSPARSE_ALG_DEFAULT;
  MUST(
      cusparseCreateCsr(&csr, m, k, 0, offsets, nullptr, nullptr, k32, k32, kFromZero, CUDA_R_32F));
  MUST(cusparseDenseToSparse_bufferSize(sparse(), dense.desc, csr, compress, &bytes));
  Array<char> work(bytes);
  int64_t height, width, count;
  MUST(cusparseDenseToSparse_analysis(sparse(), dense.desc, csr, compress, work));
  MUST(cusparseSpMatGetSize(csr, &height, &width, &count));
  SHOW(count);
  MUST(cusparseCsrSetPointers(csr, offsets, rows, values));
  MUST(cusparseDenseToSparse_convert(sparse(), dense.desc, csr, compress, work));
  agree("and back, columns", rows.read(), a.host.columns, 0),
      agree("values", values.read(), a.host.values, 0);
  for (auto used : {coo, csc, csr}) MUST(cusparseDestroySpMat(used));
}

int main() {
  times_vector<float, int>(0), times_vector<double, int64_t>(0);
  times_vector<float2, int>(1), times_vector<double2, int>(0);
  times_matrix();
  times_sparse(scattered<double>(m, k, 8), scattered<double>(k, 12, 9));
  const Matrix signs(std::vector{1, 1, 1, -1}, 2, 2, 2);  // Its square has two sums that cancel.
  times_sparse(signs, signs);
  conversions();
  return finish();
}
