// Tridiagonal and pentadiagonal systems, by Gaussian elimination.
#include <vector>

#include "libraries/common/parallel.h"
#include "libraries/cusparse/legacy.h"

namespace softwarp::libraries::cusparse {
namespace {

// Column s of each matrix belongs to system s. A single system may have many right-hand sides.
struct Systems {
  std::vector<DenseMatrix> diagonals;  // from the lowest; element i is in row i
  DenseMatrix x;
  bool pivots;
};

DenseMatrix column_of(const DenseMatrix& matrix, int64_t column) {
  return {matrix.rows, 1, matrix.ld, matrix.at(0, column), matrix.type, matrix.is_row_major};
}

template <class T>
void solve(const Systems& systems, int64_t system, const DenseMatrix& unknowns) {
  const int64_t m = unknowns.rows, n = unknowns.columns;
  // Exchanges of rows widen the upper band to twice the lower.
  const int64_t below = std::ssize(systems.diagonals) / 2, width = 3 * below + 1;
  std::vector<T> band(m * width), diagonal(m), x(m * n);
  const auto a = [&](int64_t row, int64_t column) -> T& {
    return band[row * width + column - row + below];
  };
  for (int64_t offset = -below; offset <= below; ++offset) {
    column_of(systems.diagonals[offset + below], system).load_rows(0, m, diagonal.data());
    for (int64_t row = std::max<int64_t>(0, -offset); row < std::min(m, m - offset); ++row)
      a(row, row + offset) = diagonal[row];
  }
  unknowns.load_rows(0, m, x.data());

  for (int64_t k = 0; k < m; ++k) {
    const int64_t rows_end = std::min(m, k + below + 1),
                  columns_end = std::min(m, k + 2 * below + 1);
    for (int64_t row = k + 1; row < rows_end; ++row) {
      if (systems.pivots && std::abs(a(row, k)) > std::abs(a(k, k))) {
        for (int64_t j = k; j < columns_end; ++j) std::swap(a(k, j), a(row, j));
        for (int64_t j = 0; j < n; ++j) std::swap(x[k * n + j], x[row * n + j]);
      }
      if (a(row, k) == T{}) continue;
      const T factor = a(row, k) / a(k, k);
      for (int64_t j = k + 1; j < columns_end; ++j) a(row, j) -= factor * a(k, j);
      for (int64_t j = 0; j < n; ++j) x[row * n + j] -= factor * x[k * n + j];
    }
  }
  for (int64_t k = m - 1; k >= 0; --k) {
    for (int64_t later = k + 1; later < std::min(m, k + 2 * below + 1); ++later)
      for (int64_t j = 0; j < n; ++j) x[k * n + j] -= a(k, later) * x[later * n + j];
    for (int64_t j = 0; j < n; ++j) x[k * n + j] /= a(k, k);
  }
  unknowns.store_rows(0, m, x.data());
}

// `layout` is that of each diagonal.
void submit(cusparseHandle_t handle, std::initializer_list<const void*> diagonals,
            DenseMatrix layout, const DenseMatrix& x, bool pivots) {
  const Context call = legacy_context(handle);
  check(x.rows >= 3 && x.columns >= 0 && x.ld >= (x.is_row_major ? x.columns : x.rows),
        "m is less than 3, a count negative, or a stride less than m");
  if (x.columns == 0) return;
  Job job;
  Systems systems{{}, x.declared(job, "the right-hand side", Role::Update), pivots};
  for (const void* diagonal : diagonals) {
    layout.values = const_cast<void*>(diagonal);
    systems.diagonals.push_back(layout.declared(job, "a diagonal", Role::Read, Part::Some));
  }
  job.costs(8.0 * x.rows * x.columns, x.type);
  job.submit(call.stream, [systems, count = layout.columns] {
    const DenseMatrix& x = systems.x;
    const auto solve_one = is_complex(x.type) ? solve<ComplexDouble> : solve<double>;
    parallel_for(count, 64.0 * x.rows, [&](int64_t system, int64_t end) {
      for (; system < end; ++system)
        solve_one(systems, system, count == 1 ? x : column_of(x, system));
    });
  });
}

void gtsv(bool pivots, cudaDataType type, cusparseHandle_t handle, int m, int n, const void* dl,
          const void* d, const void* du, void* b, int ldb, void*) {
  submit(handle, {dl, d, du}, {m, 1, m, nullptr, type}, {m, n, ldb, b, type}, pivots);
}

void gtsv_strided(cudaDataType type, cusparseHandle_t handle, int m, const void* dl, const void* d,
                  const void* du, void* x, int count, int stride, void*) {
  const DenseMatrix layout{m, count, stride, x, type};
  submit(handle, {dl, d, du}, layout, layout, false);
}

void gtsv_strided_size(cudaDataType, cusparseHandle_t handle, int m, const void*, const void*,
                       const void*, const void*, int, int stride, size_t* size) {
  legacy_context(handle);
  check(stride >= m, "the stride is less than m");
  out(size) = kBufferSize;
}

// Algorithm 0 is Thomas's; 1 and 2 are stable.
void gtsv_interleaved(cudaDataType type, cusparseHandle_t handle, unsigned algorithm, int m,
                      const void* dl, const void* d, const void* du, void* x, int count, void*) {
  require(algorithm <= 2);
  const DenseMatrix layout{m, count, count, x, type, true};
  submit(handle, {dl, d, du}, layout, layout, algorithm != 0);
}

void gtsv_interleaved_size(cudaDataType, cusparseHandle_t handle, unsigned algorithm, int,
                           const void*, const void*, const void*, const void*, int, size_t* size) {
  legacy_context(handle);
  require(algorithm <= 2);
  out(size) = kBufferSize;
}

void gpsv_interleaved(cudaDataType type, cusparseHandle_t handle, int, int m, const void* ds,
                      const void* dl, const void* d, const void* du, const void* dw, void* x,
                      int count, void*) {
  const DenseMatrix layout{m, count, count, x, type, true};
  submit(handle, {ds, dl, d, du, dw}, layout, layout, true);
}

}  // namespace

SOFTWARP_SIZE_QUERIES(gtsv2_bufferSizeExt);
SOFTWARP_TYPED(gtsv2, gtsv, true);
SOFTWARP_SIZE_QUERIES(gtsv2_nopivot_bufferSizeExt);
SOFTWARP_TYPED(gtsv2_nopivot, gtsv, false);
SOFTWARP_TYPED(gtsv2StridedBatch_bufferSizeExt, gtsv_strided_size);
SOFTWARP_TYPED(gtsv2StridedBatch, gtsv_strided);
SOFTWARP_TYPED(gtsvInterleavedBatch_bufferSizeExt, gtsv_interleaved_size);
SOFTWARP_TYPED(gtsvInterleavedBatch, gtsv_interleaved);
SOFTWARP_SIZE_QUERIES(gpsvInterleavedBatch_bufferSizeExt);
SOFTWARP_TYPED(gpsvInterleavedBatch, gpsv_interleaved);

}  // namespace softwarp::libraries::cusparse
