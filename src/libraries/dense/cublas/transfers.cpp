// Strided copies between the host and the device.
#include <algorithm>
#include <utility>

#include "libraries/dense/cublas/api.h"

namespace softwarp::libraries::dense::cublas {
namespace {

void copy_matrix(bool is_asynchronous, int64_t rows, int64_t columns, int64_t size,
                 const void* from, int64_t from_ld, void* to, int64_t to_ld, cudaStream_t stream) {
  check_least("the number of rows", rows, 0);
  check_least("the number of columns", columns, 0);
  check_least("elemSize", size, 1);
  check_least("the source's stride", from_ld, 1);
  check_least("the target's stride", to_ld, 1);
  if (rows == 0 || columns == 0) return;
  if (from_ld == rows && to_ld == rows) rows *= std::exchange(columns, 1);
  require(columns == 1 || std::min(from_ld, to_ld) >= rows, CUBLAS_STATUS_MAPPING_ERROR);
  try {
    api::services::copy(stream, device::Box::matrix(to, rows, columns, to_ld, size),
                        device::Box::matrix(from, rows, columns, from_ld, size).rows,
                        is_asynchronous);
  } catch (const device::Error&) {
    fail(CUBLAS_STATUS_MAPPING_ERROR);
  }
}

void copy_matrix_now(int64_t rows, int64_t columns, int64_t size, const void* from, int64_t from_ld,
                     void* to, int64_t to_ld) {
  copy_matrix(false, rows, columns, size, from, from_ld, to, to_ld, nullptr);
}

void copy_vector(bool is_asynchronous, int64_t n, int64_t size, const void* from, int64_t from_step,
                 void* to, int64_t to_step, cudaStream_t stream) {
  require(n >= 0, CUBLAS_STATUS_MAPPING_ERROR);
  copy_matrix(is_asynchronous, 1, n, size, from, from_step, to, to_step, stream);
}

void copy_vector_now(int64_t n, int64_t size, const void* from, int64_t from_step, void* to,
                     int64_t to_step) {
  copy_vector(false, n, size, from, from_step, to, to_step, nullptr);
}

}  // namespace

SOFTWARP_BLAS(SetVector, copy_vector_now);
SOFTWARP_BLAS(GetVector, copy_vector_now);
SOFTWARP_BLAS(SetMatrix, copy_matrix_now);
SOFTWARP_BLAS(GetMatrix, copy_matrix_now);
SOFTWARP_BLAS(SetVectorAsync, copy_vector, true);
SOFTWARP_BLAS(GetVectorAsync, copy_vector, true);
SOFTWARP_BLAS(SetMatrixAsync, copy_matrix, true);
SOFTWARP_BLAS(GetMatrixAsync, copy_matrix, true);

}  // namespace softwarp::libraries::dense::cublas
