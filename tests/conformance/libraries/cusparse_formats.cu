// The generic API beyond CSR in one type: blocked and sliced formats, batches, mixed precision,
// sparse vectors, triangular solves, and products whose pattern is used again.
// nvcc: -arch=sm_90 -lcusparse -Wno-deprecated-declarations
#include "sparse.h"

template <class T>
void spmm(const char* label, cusparseSpMatDescr_t a, cusparseDnMatDescr_t b, Dense<T>& c,
          cusparseOperation_t opa = kPlain, cusparseOperation_t opb = kPlain) {
  using Scalar = std::conditional_t<kComplex<T>, T, float>;
  const Scalar alpha = make<Scalar>(2, 1), beta = make<Scalar>(-0.5);
  const auto how = CUSPARSE_SPMM_ALG_DEFAULT;
  size_t bytes = 0;
  MUST(cusparseSpMM_bufferSize(sparse(), opa, opb, &alpha, a, b, &beta, c.desc, kType<Scalar>, how,
                               &bytes));
  MUST(cusparseSpMM(sparse(), opa, opb, &alpha, a, b, &beta, c.desc, kType<Scalar>, how,
                    Array<char>(bytes)));
  exact(label, c.read());
}

void blocks() {
  cusparseSpMatDescr_t a;
  Array<int> offsets(std::vector{0, 2, 2, 3}), columns(std::vector{0, 3, 1});
  Array<float> values(eighths<float>(48, 1));
  for (auto order : {CUSPARSE_ORDER_ROW, CUSPARSE_ORDER_COL}) {
    MUST(cusparseCreateBsr(&a, 3, 4, 3, 4, 4, offsets, columns, values, k32, k32, kFromZero,
                           CUDA_R_32F, order));
    int64_t rows, cols, count;
    MUST(cusparseSpMatGetSize(a, &rows, &cols, &count));
    printf("BSR of %ld by %ld, %ld\n", rows, cols, count);
    Dense<float> p(12, 8, true, 2), q(8, 16, false, 3);
    const float alpha = 1, beta = 2;
    const auto how = CUSPARSE_SDDMM_ALG_DEFAULT;
    size_t bytes = 0;
    MUST(cusparseSDDMM_bufferSize(sparse(), kPlain, kPlain, &alpha, p.desc, q.desc, &beta, a,
                                  CUDA_R_32F, how, &bytes));
    MUST(cusparseSDDMM(sparse(), kPlain, kPlain, &alpha, p.desc, q.desc, &beta, a, CUDA_R_32F, how,
                       Array<char>(bytes)));
    exact("SDDMM", values.read());
    Dense<float> b(16, 3, false, 4), c(12, 3, false, 5);
    if (order == CUSPARSE_ORDER_ROW) spmm("SpMM", a, b.desc, c);
  }

  Array<int> slots(std::vector{1, 3, 0, -1, 2, 3});
  auto padded = eighths<__half>(24, 6);
  for (int i : {10, 11, 14, 15}) padded[i] = 0;
  Array<__half> halves(padded);
  MUST(cusparseCreateBlockedEll(&a, 6, 8, 2, 4, slots, halves, k32, kFromZero, CUDA_R_16F));
  Dense<__half> b(8, 6, false, 7, 1, CUDA_R_16F), c(6, 6, false, 8, 1, CUDA_R_16F);
  spmm("Blocked ELL", a, b.desc, c);
  Dense<__half> source(6, 8, true, 9, 1, CUDA_R_16F);
  slots.write({1, 3, 0, 2, 2, 3});
  const auto compress = CUSPARSE_DENSETOSPARSE_ALG_DEFAULT;
  size_t bytes = 0;
  MUST(cusparseDenseToSparse_bufferSize(sparse(), source.desc, a, compress, &bytes));
  Array<char> work(bytes);
  MUST(cusparseDenseToSparse_analysis(sparse(), source.desc, a, compress, work));
  MUST(cusparseDenseToSparse_convert(sparse(), source.desc, a, compress, work));
  exact("from dense", halves.read());

  Array<int> slices(std::vector{0, 4, 10, 12}),
      places(std::vector{0, 1, 2, -1, 0, 1, 2, -1, 3, -1, 2, -1});
  Array<float> sliced(std::vector<float>{1, 2, 3, 0, 4, 5, 6, 0, 7, 0, 8, 0});
  MUST(cusparseCreateSlicedEll(&a, 5, 4, 8, 12, 2, slices, places, sliced, k32, k32, kFromZero,
                               CUDA_R_32F));
  Vector<float> x(eighths<float>(4, 10)), y(eighths<float>(5, 11));
  MUST(spmv(kPlain, 2.0f, a, x, 1.0f, y));
  exact("sliced ELL", y.read());
}

void batches() {
  Csr<float2> a(scattered<float2>(9, 8, 1));
  Dense<float2> b(4, 9, true, 2, 3), c(8, 4, true, 3, 3);
  const auto adjoint = CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE;
  MUST(cusparseCsrSetStridedBatch(a.desc, 3, 0, 0));
  spmm("one matrix for a batch, adjoints", a.desc, b.desc, c, adjoint, adjoint);
  Array<int> offsets(std::vector{0, 1, 3}), rows(std::vector{0, 1, 1, 0, 0, 1}),
      columns(std::vector{2, 0, 1, 0, 2, 2});
  Array<float> values(eighths<float>(6, 4));
  Dense<float> p(3, 4, false, 5, 2), q(2, 4, false, 6, 2);
  cusparseSpMatDescr_t many;
  MUST(cusparseCreateCoo(&many, 2, 3, 3, rows, columns, values, k32, kFromZero, CUDA_R_32F));
  MUST(cusparseCooSetStridedBatch(many, 2, 3));
  spmm("a batch of COO", many, p.desc, q);
  columns.write({2, 0, 1, 0, 1, 2});
  MUST(
      cusparseCreateCsr(&many, 2, 3, 3, offsets, columns, values, k32, k32, kFromZero, CUDA_R_32F));
  MUST(cusparseCsrSetStridedBatch(many, 2, 0, 3));
  spmm("a batch of CSR", many, p.desc, q);
}

void mixed() {
  Csr<float> a(scattered<float>(9, 8, 1));
  Vector<float2> x(eighths<float2>(8, 2)), y(eighths<float2>(9, 3));
  MUST(spmv(kPlain, float2{1, 2}, a.desc, x, float2{0, 1}, y));
  exact("a real matrix and complex vectors", y.read());
  const auto bytes_of = [](size_t n) { return tabulate(n, [](int i) { return int8_t(37 * i); }); };
  Array<int8_t> values(bytes_of(a.count)), u(bytes_of(8));
  Array<int> v(std::vector(9, 5)), scalars(std::vector{3, -2});
  cusparseSpMatDescr_t small;
  cusparseDnVecDescr_t from, to;
  MUST(cusparseCreateCsr(&small, 9, 8, a.count, a.offsets, a.columns, values, k32, k32, kFromZero,
                         CUDA_R_8I));
  MUST(cusparseCreateDnVec(&from, 8, u, CUDA_R_8I)),
      MUST(cusparseCreateDnVec(&to, 9, v, CUDA_R_32I));
  Array<char> work(1 << 16);
  const cudaStream_t stream = new_stream();
  MUST(cusparseSetPointerMode(sparse(), CUSPARSE_POINTER_MODE_DEVICE));
  MUST(cusparseSetStream(sparse(), stream));
  const auto step = capture(stream, [&] {
    MUST(cusparseSpMV(sparse(), kPlain, scalars, small, from, scalars + 1, to, CUDA_R_32I,
                      CUSPARSE_SPMV_ALG_DEFAULT, work));
  });
  MUST(cudaGraphLaunch(step, stream));
  scalars.write({1, 1});
  MUST(cudaGraphLaunch(step, stream));
  exact("int8, replayed with other scalars", v.read());
  MUST(cusparseSetPointerMode(sparse(), CUSPARSE_POINTER_MODE_HOST));
  MUST(cusparseSetStream(sparse(), nullptr));
}

void vectors() {
  Array<int64_t> places(std::vector<int64_t>{1, 4, 6});
  Array<double2> values(eighths<double2>(3, 1));
  Vector<double2> y(eighths<double2>(7, 2));
  cusparseSpVecDescr_t x;
  MUST(cusparseCreateSpVec(&x, 7, 3, places, values, CUSPARSE_INDEX_64I, CUSPARSE_INDEX_BASE_ONE,
                           CUDA_C_64F));
  const double2 alpha{0.5, 1}, beta{2, -1};
  for (auto op : {kPlain, CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE}) {
    double2 dot;
    size_t bytes = 0;
    MUST(cusparseSpVV_bufferSize(sparse(), op, x, y.desc, &dot, CUDA_C_64F, &bytes));
    MUST(cusparseSpVV(sparse(), op, x, y.desc, &dot, CUDA_C_64F, Array<char>(bytes)));
    exact("SpVV", std::vector{dot});
  }
  MUST(cusparseAxpby(sparse(), &alpha, x, &beta, y.desc)), exact("Axpby", y.read());
  MUST(cusparseRot(sparse(), &alpha, &beta, x, y.desc));
  exact("Rot", y.read()), exact("and", values.read());
  places.write({2, 3, 7});
  MUST(cusparseScatter(sparse(), x, y.desc)), exact("Scatter", y.read());
  places.write({1, 5, 6});
  MUST(cusparseGather(sparse(), y.desc, x)), exact("Gather", values.read());
}

// The matrix has both triangles, and the solve takes one.
template <class T>
void solves(cusparseFillMode_t fill, cusparseDiagType_t diagonal, cusparseOperation_t op) {
  constexpr int n = 10;
  const Matrix rest = scattered<T>(n, n, 1);
  Csr<T> a(Matrix(n, n, [&](int r, int c) { return r == c ? 2 + r % 3 : rest(r, c); }));
  MUST(cusparseSpMatSetAttribute(a.desc, CUSPARSE_SPMAT_FILL_MODE, &fill, sizeof fill));
  MUST(cusparseSpMatSetAttribute(a.desc, CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof diagonal));
  const T alpha = make<T>(2, 1);
  Vector<T> x(eighths<T>(n, 2)), y(filled<T>(n, NAN));
  cusparseSpSVDescr_t one;
  MUST(cusparseSpSV_createDescr(&one));
  const auto sv = [&](auto call, auto... last) {
    return call(sparse(), op, &alpha, a.desc, x.desc, y.desc, kType<T>, CUSPARSE_SPSV_ALG_DEFAULT,
                one, last...);
  };
  size_t bytes = 0;
  MUST(sv(cusparseSpSV_bufferSize, &bytes));
  Array<char> work(bytes);
  MUST(sv(cusparseSpSV_analysis, work.get())), MUST(sv(cusparseSpSV_solve));
  near("SpSV", y.read());

  Dense<T> b(3, n, true, 3), c(n, 3, false, 4);
  cusparseSpSMDescr_t many;
  MUST(cusparseSpSM_createDescr(&many));
  const auto sm = [&](auto call, auto... last) {
    return call(sparse(), op, kFlipped, &alpha, a.desc, b.desc, c.desc, kType<T>,
                CUSPARSE_SPSM_ALG_DEFAULT, many, last...);
  };
  MUST(sm(cusparseSpSM_bufferSize, &bytes));
  Array<char> more(bytes);
  MUST(sm(cusparseSpSM_analysis, more.get())), MUST(sm(cusparseSpSM_solve));
  near("SpSM", c.read());

  a.values.write(tabulate(a.count, [&](int i) {
    return a.host.rows[i] == a.host.columns[i] ? make<T>(-3) : make<T>(0.25, 0.5);
  }));
  MUST(sv(cusparseSpSV_solve)), near("other values, without an update", y.read());
  MUST(cusparseSpSV_updateMatrix(sparse(), one, a.values, CUSPARSE_SPSV_UPDATE_GENERAL));
  MUST(sv(cusparseSpSV_solve)), near("with one", y.read());
  if (diagonal == CUSPARSE_DIAG_TYPE_NON_UNIT) {
    Array<T> fives(filled<T>(n, 5));
    MUST(cusparseSpSV_updateMatrix(sparse(), one, fives, CUSPARSE_SPSV_UPDATE_DIAGONAL));
    MUST(sv(cusparseSpSV_solve)), near("another diagonal", y.read());
  }
  MUST(cusparseSpSV_destroyDescr(one)), MUST(cusparseSpSM_destroyDescr(many));
}

void reused_pattern() {
  Csr<float> a(scattered<float>(9, 8, 1)), b(scattered<float>(8, 6, 2));
  Array<int> offsets(10);
  Array<char> w1(1 << 20), w2(1 << 20), w3(1 << 20), w4(1 << 20), w5(1 << 20);
  cusparseSpMatDescr_t c;
  cusparseSpGEMMDescr_t job;
  MUST(cusparseCreateCsr(&c, 9, 6, 0, offsets, nullptr, nullptr, k32, k32, kFromZero, CUDA_R_32F));
  MUST(cusparseSpGEMM_createDescr(&job));
  const auto how = CUSPARSE_SPGEMM_DEFAULT;
  const auto step = [&](auto call, auto... last) {
    return call(sparse(), kPlain, kPlain, a.desc, b.desc, c, how, job, last...);
  };
  size_t s[5] = {};
  MUST(step(cusparseSpGEMMreuse_workEstimation, s, nullptr));
  MUST(step(cusparseSpGEMMreuse_workEstimation, s, w1.get()));
  MUST(step(cusparseSpGEMMreuse_nnz, s + 1, nullptr, s + 2, nullptr, s + 3, nullptr));
  MUST(step(cusparseSpGEMMreuse_nnz, s + 1, w2.get(), s + 2, w3.get(), s + 3, w4.get()));
  int64_t rows, cols, count;
  MUST(cusparseSpMatGetSize(c, &rows, &cols, &count));
  Array<int> columns(count);
  Array<float> values(count);
  MUST(cusparseCsrSetPointers(c, offsets, columns, values));
  MUST(step(cusparseSpGEMMreuse_copy, s + 4, nullptr));
  MUST(step(cusparseSpGEMMreuse_copy, s + 4, w5.get()));
  exact("reused offsets", offsets.read()), exact("columns", columns.read());
  for (float beta : {0.0f, 0.5f}) {
    const float alpha = 2;
    MUST(cusparseSpGEMMreuse_compute(sparse(), kPlain, kPlain, &alpha, a.desc, b.desc, &beta, c,
                                     CUDA_R_32F, how, job));
    exact("values", values.read());
    a.values.write(eighths<float>(a.count, 3));
  }
}

int main() {
  batches(), mixed(), vectors();
  solves<float>(CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT, kPlain);
  solves<double>(CUSPARSE_FILL_MODE_UPPER, CUSPARSE_DIAG_TYPE_UNIT, kFlipped);
  solves<float2>(CUSPARSE_FILL_MODE_LOWER, CUSPARSE_DIAG_TYPE_NON_UNIT,
                 CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE);
  reused_pattern(), blocks();
  return finish();
}
