// The calls that predate the generic API: sorts, sums, block formats, incomplete factorisations
// and banded solves.
// nvcc: -arch=sm_90 -lcusparse -Wno-deprecated-declarations
#include "sparse.h"

constexpr auto kLevels = CUSPARSE_SOLVE_POLICY_USE_LEVEL;
void* work;

cusparseMatDescr_t described(int base = 0, cusparseFillMode_t fill = CUSPARSE_FILL_MODE_LOWER) {
  cusparseMatDescr_t descr;
  MUST(cusparseCreateMatDescr(&descr)), MUST(cusparseSetMatFillMode(descr, fill));
  MUST(cusparseSetMatIndexBase(descr, cusparseIndexBase_t(base)));
  return descr;
}

void sorts() {
  const std::vector<int> r{2, 0, 2, 1, 0, 2, 0}, c{1, 3, 0, 1, 0, 1, 2};
  Array<int> rows(r), columns(c), order(7), offsets(std::vector{0, 3, 3, 7});
  MUST(cusparseCreateIdentityPermutation(sparse(), 7, order));
  for (auto sort : {cusparseXcoosortByRow, cusparseXcoosortByColumn}) {
    MUST(sort(sparse(), 3, 4, 7, rows, columns, order, work));
    exact("rows", rows.read()), exact("columns", columns.read()), exact("order", order.read());
  }
  columns.write(c);
  MUST(cusparseXcsrsort(sparse(), 3, 4, 7, described(), offsets, columns, order, work));
  exact("csrsort", columns.read()), exact("order", order.read());
  rows.write({1, 1, 3, 3, 3, 3, 3});
  MUST(cusparseXcoo2csr(sparse(), rows, 7, 3, offsets, CUSPARSE_INDEX_BASE_ONE));
  exact("coo2csr from one", offsets.read());
  MUST(cusparseXcoo2csr(sparse(), rows, 0, 3, offsets, kFromZero));
  exact("of nothing", offsets.read());
}

template <class T>
void sums_and_counts() {
  constexpr int m = 9, n = 7;
  const int base = kDouble<T>;
  const auto descr = described(base);
  Csr<T> a(scattered<T>(m, n, 1), base), b(scattered<T>(m, n, 2), base);
  Array<int> offsets(m + 1), counts(m);
  int count = -1;
  MUST(cusparseXcsrgeam2Nnz(sparse(), m, n, descr, a.count, a.offsets, a.columns, descr, b.count,
                            b.offsets, b.columns, descr, offsets, &count, work));
  Array<int> columns(count);
  Array<T> values(count);
  const T alpha = make<T>(2, 1), beta = make<T>(-1);
  MUST(TYPED(cusparse, csrgeam2)(sparse(), m, n, &alpha, descr, a.count, a.values, a.offsets,
                                 a.columns, &beta, descr, b.count, b.values, b.offsets, b.columns,
                                 descr, values, offsets, columns, work));
  exact("geam", offsets.read()), exact("columns", columns.read()), exact("values", values.read());

  const T tolerance = make<T>(0);
  // Against its manual, cuSPARSE 12.6 counts negative real values and then drops them.
  a.values.write(tabulate(a.count, [](int i) { return make<T>(i % 3 * 0.5, -(i % 2)); }));
  MUST(TYPED(cusparse, nnz_compress)(sparse(), m, descr, a.values, a.offsets, counts, &count,
                                     tolerance));
  SHOW(count), exact("in each row", counts.read());
  MUST(TYPED(cusparse, csr2csr_compress)(sparse(), m, n, descr, a.values, a.columns, a.offsets,
                                         a.count, counts, values, columns, offsets, tolerance));
  exact("compressed", offsets.read()), exact("columns", columns.read());
  exact("values", values.read());
  Array<T> dense(scattered<T>(m, n, 3).template stored<T>(m + 1));
  for (auto direction : {CUSPARSE_DIRECTION_ROW, CUSPARSE_DIRECTION_COLUMN}) {
    MUST(
        TYPED(cusparse, nnz)(sparse(), direction, m, n, described(), dense, m + 1, counts, &count));
    SHOW(count), exact("nnz", counts.read());
  }
}

// Hermitian and positive definite.
template <class T>
Matrix definite(int n) {
  const Matrix a = scattered<T>(n, n, 4);
  return {n, n, [&](int r, int c) { return r == c ? 8 + r % 3 : r > c ? a(r, c) : conj(a(c, r)); }};
}

template <class T>
void factorisations(const Matrix& matrix, bool boost = false) {
  const int n = matrix.rows;
  Csr<T> a(matrix), b(matrix, 1);
  csrilu02Info_t lu;
  csric02Info_t cholesky;
  MUST(cusparseCreateCsrilu02Info(&lu)), MUST(cusparseCreateCsric02Info(&cholesky));
  double tolerance = 0.1;
  T instead = make<T>(3);
  MUST(TYPED(cusparse, csrilu02_numericBoost)(sparse(), lu, boost, &tolerance, &instead));
  int at, pivots = 0;
  const auto step = [&](auto call, Csr<T>& m, auto info, auto pivot) {
    MUST(call(sparse(), n, m.count, described(&m == &b), m.values, m.offsets, m.columns, info,
              kLevels, work));
    const int status = pivot(sparse(), info, &at);
    printf("pivot: status %d at %d\n", status, at);
    pivots += status != 0;
  };
  step(TYPED(cusparse, csrilu02_analysis), a, lu, cusparseXcsrilu02_zeroPivot);
  step(TYPED(cusparse, csrilu02), a, lu, cusparseXcsrilu02_zeroPivot);
  if (pivots == 0) near("ILU", a.values.read());
  step(TYPED(cusparse, csric02_analysis), b, cholesky, cusparseXcsric02_zeroPivot);
  step(TYPED(cusparse, csric02), b, cholesky, cusparseXcsric02_zeroPivot);
  if (pivots == 0) near("IC", b.values.read());
  MUST(cusparseDestroyCsrilu02Info(lu)), MUST(cusparseDestroyCsric02Info(cholesky));
}

template <class T>
void blocks(cusparseDirection_t direction, cusparseFillMode_t fill, cusparseOperation_t op) {
  constexpr int n = 12, side = 2, mb = n / side;
  Csr<T> a(definite<T>(n));
  const auto descr = described(0, fill);
  Array<int> offsets(mb + 1);
  int count;
  MUST(cusparseXcsr2bsrNnz(sparse(), direction, n, n, descr, a.offsets, a.columns, side, descr,
                           offsets, &count));
  Array<int> columns(count);
  Array<T> values(count * side * side), x(eighths<T>(3 * n, 5)), y(eighths<T>(3 * n, 6));
  MUST(TYPED(cusparse, csr2bsr)(sparse(), direction, n, n, descr, a.values, a.offsets, a.columns,
                                side, descr, values, offsets, columns));
  const auto stored = values.read();
  exact("BSR", offsets.read()), exact("columns", columns.read()), exact("values", stored);
  Array<int> back_offsets(n + 1), back_columns(stored.size());
  Array<T> back(stored.size());
  MUST(TYPED(cusparse, bsr2csr)(sparse(), direction, mb, mb, descr, values, offsets, columns, side,
                                descr, back, back_offsets, back_columns));
  exact("CSR", back_offsets.read()), exact("columns", back_columns.read());
  exact("values", back.read());

  const T alpha = make<T>(2, 1), beta = make<T>(0.5);
  MUST(TYPED(cusparse, bsrmv)(sparse(), direction, kPlain, mb, mb, count, &alpha, descr, values,
                              offsets, columns, side, x, &beta, y));
  exact("bsrmv", y.read());
  MUST(TYPED(cusparse, bsrmm)(sparse(), direction, kPlain, kFlipped, mb, 3, mb, count, &alpha,
                              descr, values, offsets, columns, side, x, 3, &beta, y, n));
  exact("bsrmm", y.read());

  bsrsv2Info_t sv;
  bsrsm2Info_t sm;
  MUST(cusparseCreateBsrsv2Info(&sv)), MUST(cusparseCreateBsrsm2Info(&sm));
  y.write(filled<T>(3 * n, 0));
  MUST(TYPED(cusparse, bsrsv2_analysis)(sparse(), direction, op, mb, count, descr, values, offsets,
                                        columns, side, sv, kLevels, work));
  MUST(TYPED(cusparse, bsrsv2_solve)(sparse(), direction, op, mb, count, &alpha, descr, values,
                                     offsets, columns, side, sv, x, y, kLevels, work));
  near("bsrsv2", y.read());
  for (auto opx : {kPlain, kFlipped}) {
    const int ld = opx == kPlain ? n : 3;
    int bytes;
    MUST(TYPED(cusparse, bsrsm2_bufferSize)(sparse(), direction, op, opx, mb, 3, count, descr,
                                            values, offsets, columns, side, sm, &bytes));
    MUST(TYPED(cusparse, bsrsm2_analysis)(sparse(), direction, op, opx, mb, 3, count, descr, values,
                                          offsets, columns, side, sm, kLevels, work));
    MUST(TYPED(cusparse, bsrsm2_solve)(sparse(), direction, op, opx, mb, 3, count, &alpha, descr,
                                       values, offsets, columns, side, sm, x, ld, y, ld, kLevels,
                                       work));
    near("bsrsm2", y.read());
  }

  bsrilu02Info_t lu;
  bsric02Info_t cholesky;
  MUST(cusparseCreateBsrilu02Info(&lu)), MUST(cusparseCreateBsric02Info(&cholesky));
  const auto step = [&](auto call, auto info) {
    MUST(call(sparse(), direction, mb, count, descr, values, offsets, columns, side, info, kLevels,
              work));
  };
  step(TYPED(cusparse, bsrilu02_analysis), lu), step(TYPED(cusparse, bsrilu02), lu);
  near("block ILU", values.read());
  values.write(stored);
  step(TYPED(cusparse, bsric02_analysis), cholesky), step(TYPED(cusparse, bsric02), cholesky);
  near("block IC", values.read());
}

template <class T>
void bands() {
  constexpr int m = 9, batch = 3;
  // Diagonal `offset` of each system, zero outside the matrix.
  const auto band = [&](int offset, bool interleaved, double diagonal = 6) {
    const auto v = eighths<T>(m * batch, 10 + offset);
    return tabulate(m * batch, [&](int i) {
      const int column = (interleaved ? i / batch : i % m) + offset;
      return offset == 0 ? make<T>(diagonal) : column < 0 || column >= m ? make<T>(0) : v[i];
    });
  };
  const auto b = eighths<T>(m * batch, 1);
  Array<T> lower(band(-1, false)), middle(band(0, false)), upper(band(1, false)), x(b);
  const auto report = [&](const char* label) { near(label, x.read()), x.write(b); };
  MUST(TYPED(cusparse, gtsv2_nopivot)(sparse(), m, batch, lower, middle, upper, x, m, work));
  report("gtsv2 without pivoting");
  MUST(TYPED(cusparse, gtsv2StridedBatch)(sparse(), m, lower, middle, upper, x, batch, m, work));
  report("strided");
  auto needy = band(0, false, 1);
  needy[0] = make<T>(0);
  middle.write(needy);
  MUST(TYPED(cusparse, gtsv2)(sparse(), m, batch, lower, middle, upper, x, m, work));
  report("gtsv2");
  for (int algorithm = 0; algorithm < 4; ++algorithm) {
    lower.write(band(-1, true)), middle.write(band(0, true)), upper.write(band(1, true));
    Array<T> lowest(band(-2, true)), highest(band(2, true));
    MUST(algorithm < 3
             ? TYPED(cusparse, gtsvInterleavedBatch)(sparse(), algorithm, m, lower, middle, upper,
                                                     x, batch, work)
             : TYPED(cusparse, gpsvInterleavedBatch)(sparse(), 0, m, lowest, lower, middle, upper,
                                                     highest, x, batch, work));
    report("interleaved");
  }
}

int main() {
  Array<char> plenty(1 << 22);
  work = plenty;
  sorts(), sums_and_counts<float>(), sums_and_counts<double2>();
  factorisations<double>(definite<double>(12)), factorisations<float2>(definite<float2>(12));
  const Matrix singular(std::vector{1, 2, 0, 2, 4, 1, 0, 1, 5}, 3, 3, 3);
  factorisations<float>(singular), factorisations<float>(singular, true);
  factorisations<float>(Matrix(std::vector{1, 0, 1, 0, 2, 1, 1, 1, 0}, 3, 3, 3));
  factorisations<float>(Matrix(std::vector{1, 2, 0, 2, 1, 1, 0, 1, 5}, 3, 3, 3));
  bands<float>(), bands<double2>();
  blocks<double>(CUSPARSE_DIRECTION_ROW, CUSPARSE_FILL_MODE_LOWER, kPlain);
  blocks<float2>(CUSPARSE_DIRECTION_COLUMN, CUSPARSE_FILL_MODE_UPPER,
                 CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE);
  return finish();
}
