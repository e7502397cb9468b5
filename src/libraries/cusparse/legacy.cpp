#include "libraries/cusparse/legacy.h"

#include "libraries/cusparse/pattern.h"

namespace softwarp::libraries::cusparse {
namespace {

struct Description {
  int type = CUSPARSE_MATRIX_TYPE_GENERAL;
  int fill = CUSPARSE_FILL_MODE_LOWER;
  int diagonal = CUSPARSE_DIAG_TYPE_NON_UNIT;
  int base = CUSPARSE_INDEX_BASE_ZERO;
};

template <int Description::* field, unsigned last>
void set(cusparseMatDescr_t handle, unsigned value) {
  check(value <= last, "there is no such value of this setting");
  *descriptor<Description>(handle).*field = static_cast<int>(value);
}

int get(cusparseMatDescr_t handle, int Description::* field) {
  const auto found = Handles<Description>::find(handle);
  return found != nullptr ? *found.*field : 0;
}

Description general(cusparseMatDescr_t handle) {
  const Description description = *descriptor<Description>(handle);
  check(description.type == CUSPARSE_MATRIX_TYPE_GENERAL, "the matrix's type must be general",
        CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED);
  return description;
}

void zero_pivot(cusparseHandle_t handle, const void* info_handle, int* position) {
  const Context call = legacy_context(handle);
  const auto info = descriptor<Info>(info_handle);
  Job job;
  call.submit_for(position, CUDA_R_32I, job, [info](Accesses&) { return info->zero_pivot.load(); });
  if (call.has_device_pointers) Job().submit_and_wait(call.stream, [] {});
  require(info->zero_pivot < 0, CUSPARSE_STATUS_ZERO_PIVOT);
}

}  // namespace

int base_of(int base) {
  check(base == 0 || base == 1, "there is no such index base");
  return base;
}

int base_of(cusparseMatDescr_t description) { return general(description).base; }

SparseMatrix csr(int rows, int columns, int count, const int* offsets, const int* indices, int base,
                 const void* values, cudaDataType type) {
  check(std::min({rows, columns, count}) >= 0, "a size is negative");
  return {CUSPARSE_FORMAT_CSR,
          rows,
          columns,
          count,
          const_cast<int*>(offsets),
          const_cast<int*>(indices),
          const_cast<void*>(values),
          type,
          CUSPARSE_INDEX_32I,
          base_of(base)};
}

SparseMatrix csr(int rows, int columns, int count, cusparseMatDescr_t handle, const void* values,
                 const int* offsets, const int* indices, cudaDataType type) {
  const Description description = general(handle);
  SparseMatrix matrix = csr(rows, columns, count, offsets, indices, description.base, values, type);
  matrix.fill = description.fill;
  matrix.diagonal = description.diagonal;
  return matrix;
}

SparseMatrix of_blocks(SparseMatrix matrix, int direction, int height, int width) {
  check(height > 0 && width > 0 && int64_t{height} * width <= INT32_MAX, "the block size is wrong");
  check(direction == CUSPARSE_DIRECTION_ROW || direction == CUSPARSE_DIRECTION_COLUMN,
        "there is no such direction");
  matrix.format = CUSPARSE_FORMAT_BSR;
  matrix.rows *= matrix.block_rows = height;
  matrix.columns *= matrix.block_columns = width;
  matrix.stored *= int64_t{height} * width;
  matrix.has_row_major_blocks = direction == CUSPARSE_DIRECTION_ROW;
  return matrix;
}

SparseMatrix with_count_of_offsets(SparseMatrix matrix, const Accesses& late) {
  const Indices offsets = matrix.as_indices(matrix.offsets);
  const int64_t count = matrix.offset_count();
  check_offsets(late, offsets, count, INT32_MAX);
  matrix.stored = count == 0 ? 0 : offsets[count - 1] * matrix.block_rows * matrix.block_columns;
  return matrix;
}

SOFTWARP_ENTRY_AS(cusparseCreateMatDescr, create<Description, cusparseMatDescr_t>);
SOFTWARP_ENTRY_AS(cusparseDestroyMatDescr, destroy<Description>);
SOFTWARP_ENTRY_AS(cusparseSetMatType, set<&Description::type, CUSPARSE_MATRIX_TYPE_TRIANGULAR>);
SOFTWARP_ENTRY_AS(cusparseSetMatFillMode, set<&Description::fill, CUSPARSE_FILL_MODE_UPPER>);
SOFTWARP_ENTRY_AS(cusparseSetMatDiagType, set<&Description::diagonal, CUSPARSE_DIAG_TYPE_UNIT>);
SOFTWARP_ENTRY_AS(cusparseSetMatIndexBase, set<&Description::base, CUSPARSE_INDEX_BASE_ONE>);

SOFTWARP_PLAIN_ENTRY(int, cusparseGetMatType, cusparseMatDescr_t handle) {
  return get(handle, &Description::type);
}
SOFTWARP_PLAIN_ENTRY(int, cusparseGetMatFillMode, cusparseMatDescr_t handle) {
  return get(handle, &Description::fill);
}
SOFTWARP_PLAIN_ENTRY(int, cusparseGetMatDiagType, cusparseMatDescr_t handle) {
  return get(handle, &Description::diagonal);
}
SOFTWARP_PLAIN_ENTRY(int, cusparseGetMatIndexBase, cusparseMatDescr_t handle) {
  return get(handle, &Description::base);
}

#define SOFTWARP_INFO(Name, name)                                            \
  SOFTWARP_ENTRY_AS(cusparseCreate##Name##Info, create<Info, name##Info_t>); \
  SOFTWARP_ENTRY_AS(cusparseDestroy##Name##Info, destroy<Info>);             \
  SOFTWARP_ENTRY_AS(cusparseX##name##_zeroPivot, zero_pivot)

SOFTWARP_INFO(Bsrsv2, bsrsv2);
SOFTWARP_INFO(Bsrsm2, bsrsm2);
SOFTWARP_INFO(Csrilu02, csrilu02);
SOFTWARP_INFO(Bsrilu02, bsrilu02);
SOFTWARP_INFO(Csric02, csric02);
SOFTWARP_INFO(Bsric02, bsric02);

}  // namespace softwarp::libraries::cusparse
