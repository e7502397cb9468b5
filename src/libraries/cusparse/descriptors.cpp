// The descriptors of the generic API. A constant one is the same object as any other.
#include "libraries/cusparse/operands.h"

namespace softwarp::libraries::cusparse {
namespace {

using Wide = unsigned __int128;

void* aligned(void* array, int size) {
  check(size > 0, "there is no such type of values");
  check(reinterpret_cast<uintptr_t>(array) % size == 0, "an array is not aligned for its type");
  return array;
}

cusparseIndexType_t index_type_of(int first, int second) {
  for (const int type : {first, second})
    check(type >= CUSPARSE_INDEX_16U && type <= CUSPARSE_INDEX_64I, "there is no such index type");
  check_support(first == second, "offsets and indices must have the same type");
  return static_cast<cusparseIndexType_t>(first);
}

bool is_row_major(int order) {
  check(order == CUSPARSE_ORDER_ROW || order == CUSPARSE_ORDER_COL, "there is no such order");
  return order == CUSPARSE_ORDER_ROW;
}

void set_pointers(SparseMatrix& matrix, void* offsets, void* indices, void* values) {
  aligned(offsets, matrix.index_size());
  aligned(indices, matrix.index_size());
  matrix.values = aligned(values, size_of(matrix.type));
  matrix.offsets = offsets;
  matrix.indices = indices;
}

template <class T>
void add_sparse(void** handle, T matrix) {
  require_host_pointer(handle);
  check(matrix.rows >= 0 && matrix.columns >= 0 && matrix.stored >= 0, "a size is negative");
  check(matrix.base == 0 || matrix.base == 1, "there is no such index base");
  check(matrix.format == CUSPARSE_FORMAT_SLICED_ELLPACK ||
            Wide(matrix.stored) <= Wide(matrix.rows) * matrix.columns,
        "there are more values than elements");
  const int64_t largest = std::max({matrix.rows / matrix.block_rows,
                                    matrix.columns / matrix.block_columns, matrix.index_count()});
  check(largest <= (matrix.index_size() == 8 ? INT64_MAX - 1 : INT32_MAX - matrix.base),
        "a size is too large for the index type");
  set_pointers(matrix, matrix.offsets, matrix.indices, matrix.values);
  *handle = Handles<T>::template make<void*>(matrix);
}

template <class T>
void add_dense(void** handle, const T& matrix) {
  require_host_pointer(handle);
  check(matrix.rows >= 0 && matrix.columns >= 0, "a size is negative");
  check(matrix.ld >= (matrix.is_row_major ? matrix.columns : matrix.rows),
        "the leading dimension is too small");
  aligned(matrix.values, size_of(matrix.type));
  *handle = Handles<T>::template make<void*>(matrix);
}

int64_t times(int64_t a, int64_t b) {
  check(!__builtin_mul_overflow(a, b, &a), "a size is too large");
  return a;
}

SparseMatrix& in_format(const void* handle, cusparseFormat_t format) {
  SparseMatrix& matrix = *descriptor<SparseMatrix>(handle);
  check(matrix.format == format, "the matrix has another format");
  return matrix;
}

void set_batch(SparseMatrix& matrix, int count, int64_t offsets, int64_t indices, int64_t values) {
  check(count > 0 && std::min({offsets, indices, values}) >= 0,
        "a batch needs a positive count, and strides that are not negative");
  matrix.batch = count;
  matrix.offset_stride = offsets;
  matrix.index_stride = indices;
  matrix.value_stride = values;
}

int& attribute(const void* handle, unsigned which, size_t size) {
  SparseMatrix& matrix = *descriptor<SparseMatrix>(handle);
  check(which <= CUSPARSE_SPMAT_DIAG_TYPE && size == sizeof(int),
        "there is no attribute of that number and size");
  return which == CUSPARSE_SPMAT_FILL_MODE ? matrix.fill : matrix.diagonal;
}

}  // namespace

// A call that has a twin for constant descriptors.
#define SOFTWARP_TWINS(name, twin, ...)                                                    \
  static void do_##name(__VA_ARGS__);                                                      \
  SOFTWARP_GUARDED_(#twin, label_##twin, softwarp_##twin, decltype(do_##name), do_##name); \
  SOFTWARP_ENTRY(name, __VA_ARGS__)

SOFTWARP_TWINS(cusparseCreateCsr, cusparseCreateConstCsr, void** handle, int64_t rows,
               int64_t columns, int64_t count, void* offsets, void* indices, void* values,
               int offset_type, int index_type, int base, cudaDataType type) {
  add_sparse(handle, SparseMatrix{CUSPARSE_FORMAT_CSR, rows, columns, count, offsets, indices,
                                  values, type, index_type_of(offset_type, index_type), base});
}

SOFTWARP_TWINS(cusparseCreateCsc, cusparseCreateConstCsc, void** handle, int64_t rows,
               int64_t columns, int64_t count, void* offsets, void* indices, void* values,
               int offset_type, int index_type, int base, cudaDataType type) {
  add_sparse(handle, SparseMatrix{CUSPARSE_FORMAT_CSC, rows, columns, count, offsets, indices,
                                  values, type, index_type_of(offset_type, index_type), base});
}

SOFTWARP_TWINS(cusparseCreateCoo, cusparseCreateConstCoo, void** handle, int64_t rows,
               int64_t columns, int64_t count, void* row_indices, void* indices, void* values,
               int index_type, int base, cudaDataType type) {
  add_sparse(handle, SparseMatrix{CUSPARSE_FORMAT_COO, rows, columns, count, row_indices, indices,
                                  values, type, index_type_of(index_type, index_type), base});
}

SOFTWARP_TWINS(cusparseCreateBsr, cusparseCreateConstBsr, void** handle, int64_t rows,
               int64_t columns, int64_t count, int64_t height, int64_t width, void* offsets,
               void* indices, void* values, int offset_type, int index_type, int base,
               cudaDataType type, int order) {
  check(height > 0 && height == width, "blocks must be square");
  add_sparse(handle, SparseMatrix{CUSPARSE_FORMAT_BSR, times(rows, height), times(columns, width),
                                  times(count, times(height, width)), offsets, indices, values,
                                  type, index_type_of(offset_type, index_type), base, height, width,
                                  is_row_major(order)});
}

SOFTWARP_TWINS(cusparseCreateBlockedEll, cusparseCreateConstBlockedEll, void** handle, int64_t rows,
               int64_t columns, int64_t side, int64_t stored_columns, void* indices, void* values,
               int index_type, int base, cudaDataType type) {
  check(side > 0 && side <= INT32_MAX && rows % side == 0 && columns % side == 0 &&
            stored_columns % side == 0,
        "the sizes must be multiples of the block size");
  add_sparse(handle, SparseMatrix{CUSPARSE_FORMAT_BLOCKED_ELL, rows, columns,
                                  times(rows, stored_columns), nullptr, indices, values, type,
                                  index_type_of(index_type, index_type), base, side, side});
}

SOFTWARP_TWINS(cusparseCreateSlicedEll, cusparseCreateConstSlicedEll, void** handle, int64_t rows,
               int64_t columns, int64_t count, int64_t stored, int64_t slice_rows, void* offsets,
               void* indices, void* values, int offset_type, int index_type, int base,
               cudaDataType type) {
  check(slice_rows > 0 && count >= 0 && count <= stored, "the sizes of the slices are wrong");
  add_sparse(handle, SparseMatrix{CUSPARSE_FORMAT_SLICED_ELLPACK, rows, columns, stored, offsets,
                                  indices, values, type, index_type_of(offset_type, index_type),
                                  base, 1, 1, true, slice_rows, count});
}

SOFTWARP_TWINS(cusparseCreateSpVec, cusparseCreateConstSpVec, void** handle, int64_t size,
               int64_t count, void* indices, void* values, int index_type, int base,
               cudaDataType type) {
  add_sparse(handle, SparseVector{{CUSPARSE_FORMAT_COO, size, 1, count, indices, nullptr, values,
                                   type, index_type_of(index_type, index_type), base}});
}

SOFTWARP_TWINS(cusparseCreateDnMat, cusparseCreateConstDnMat, void** handle, int64_t rows,
               int64_t columns, int64_t ld, void* values, cudaDataType type, int order) {
  add_dense(handle, DenseMatrix{rows, columns, ld, values, type, is_row_major(order)});
}

SOFTWARP_TWINS(cusparseCreateDnVec, cusparseCreateConstDnVec, void** handle, int64_t size,
               void* values, cudaDataType type) {
  add_dense(handle, DenseVector{{size, 1, size, values, type}});
}

SOFTWARP_ENTRY_AS(cusparseDestroySpMat, destroy<SparseMatrix>);
SOFTWARP_ENTRY_AS(cusparseDestroySpVec, destroy<SparseVector>);
SOFTWARP_ENTRY_AS(cusparseDestroyDnMat, destroy<DenseMatrix>);
SOFTWARP_ENTRY_AS(cusparseDestroyDnVec, destroy<DenseVector>);

// Sets each of `pointers` to the value at its place in `values`.
template <class... T>
static auto give(T*... pointers) {
  (require_host_pointer(pointers), ...);
  return [=](auto... values) { ((*pointers = values), ...); };
}

SOFTWARP_TWINS(cusparseCsrGet, cusparseConstCsrGet, const void* handle, int64_t* rows,
               int64_t* columns, int64_t* count, void** offsets, void** indices, void** values,
               int* offset_type, int* index_type, int* base, int* type) {
  const SparseMatrix& a = in_format(handle, CUSPARSE_FORMAT_CSR);
  give(rows, columns, count, offsets, indices, values, offset_type, index_type, base, type)(
      a.rows, a.columns, a.stored, a.offsets, a.indices, a.values, a.index_type, a.index_type,
      a.base, a.type);
}

SOFTWARP_TWINS(cusparseCscGet, cusparseConstCscGet, const void* handle, int64_t* rows,
               int64_t* columns, int64_t* count, void** offsets, void** indices, void** values,
               int* offset_type, int* index_type, int* base, int* type) {
  const SparseMatrix& a = in_format(handle, CUSPARSE_FORMAT_CSC);
  give(rows, columns, count, offsets, indices, values, offset_type, index_type, base, type)(
      a.rows, a.columns, a.stored, a.offsets, a.indices, a.values, a.index_type, a.index_type,
      a.base, a.type);
}

SOFTWARP_TWINS(cusparseCooGet, cusparseConstCooGet, const void* handle, int64_t* rows,
               int64_t* columns, int64_t* count, void** row_indices, void** indices, void** values,
               int* index_type, int* base, int* type) {
  const SparseMatrix& a = in_format(handle, CUSPARSE_FORMAT_COO);
  give(rows, columns, count, row_indices, indices, values, index_type, base, type)(
      a.rows, a.columns, a.stored, a.offsets, a.indices, a.values, a.index_type, a.base, a.type);
}

SOFTWARP_TWINS(cusparseBlockedEllGet, cusparseConstBlockedEllGet, const void* handle, int64_t* rows,
               int64_t* columns, int64_t* side, int64_t* stored_columns, void** indices,
               void** values, int* index_type, int* base, int* type) {
  const SparseMatrix& a = in_format(handle, CUSPARSE_FORMAT_BLOCKED_ELL);
  give(rows, columns, side, stored_columns, indices, values, index_type, base, type)(
      a.rows, a.columns, a.block_rows, a.stored / std::max<int64_t>(a.rows, 1), a.indices, a.values,
      a.index_type, a.base, a.type);
}

SOFTWARP_TWINS(cusparseSpVecGet, cusparseConstSpVecGet, const void* handle, int64_t* size,
               int64_t* count, void** indices, void** values, int* index_type, int* base,
               int* type) {
  const SparseMatrix& x = *descriptor<SparseVector>(handle);
  give(size, count, indices, values, index_type, base, type)(x.rows, x.stored, x.offsets, x.values,
                                                             x.index_type, x.base, x.type);
}

SOFTWARP_TWINS(cusparseDnMatGet, cusparseConstDnMatGet, const void* handle, int64_t* rows,
               int64_t* columns, int64_t* ld, void** values, int* type, int* order) {
  const DenseMatrix& a = *descriptor<DenseMatrix>(handle);
  give(rows, columns, ld, values, type, order)(
      a.rows, a.columns, a.ld, a.values, a.type,
      a.is_row_major ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL);
}

SOFTWARP_TWINS(cusparseDnVecGet, cusparseConstDnVecGet, const void* handle, int64_t* size,
               void** values, int* type) {
  const DenseMatrix& x = *descriptor<DenseVector>(handle);
  give(size, values, type)(x.rows, x.values, x.type);
}

SOFTWARP_ENTRY(cusparseSpMatGetSize, const void* handle, int64_t* rows, int64_t* columns,
               int64_t* count) {
  const SparseMatrix& a = *descriptor<SparseMatrix>(handle);
  give(rows, columns, count)(a.rows, a.columns,
                             a.format == CUSPARSE_FORMAT_SLICED_ELLPACK ? a.nonzeros : a.stored);
}

SOFTWARP_ENTRY(cusparseSpMatGetFormat, const void* handle, int* format) {
  out(format) = descriptor<SparseMatrix>(handle)->format;
}

SOFTWARP_ENTRY(cusparseSpMatGetIndexBase, const void* handle, int* base) {
  out(base) = descriptor<SparseMatrix>(handle)->base;
}

SOFTWARP_ENTRY(cusparseSpVecGetIndexBase, const void* handle, int* base) {
  out(base) = descriptor<SparseVector>(handle)->base;
}

#define SOFTWARP_VALUES_OF(name, T)                                                             \
  SOFTWARP_TWINS(cusparse##name##GetValues, cusparseConst##name##GetValues, const void* handle, \
                 void** values) {                                                               \
    out(values) = descriptor<T>(handle)->values;                                                \
  }                                                                                             \
  SOFTWARP_ENTRY(cusparse##name##SetValues, const void* handle, void* values) {                 \
    const auto operand = descriptor<T>(handle);                                                 \
    operand->values = aligned(values, size_of(operand->type));                                  \
  }

SOFTWARP_VALUES_OF(SpMat, SparseMatrix)
SOFTWARP_VALUES_OF(SpVec, SparseVector)
SOFTWARP_VALUES_OF(DnMat, DenseMatrix)
SOFTWARP_VALUES_OF(DnVec, DenseVector)

SOFTWARP_ENTRY(cusparseCsrSetPointers, void* handle, void* offsets, void* indices, void* values) {
  set_pointers(in_format(handle, CUSPARSE_FORMAT_CSR), offsets, indices, values);
}

SOFTWARP_ENTRY(cusparseCscSetPointers, void* handle, void* offsets, void* indices, void* values) {
  set_pointers(in_format(handle, CUSPARSE_FORMAT_CSC), offsets, indices, values);
}

SOFTWARP_ENTRY(cusparseCooSetPointers, void* handle, void* rows, void* columns, void* values) {
  set_pointers(in_format(handle, CUSPARSE_FORMAT_COO), rows, columns, values);
}

SOFTWARP_ENTRY(cusparseCooSetStridedBatch, void* handle, int count, int64_t stride) {
  set_batch(in_format(handle, CUSPARSE_FORMAT_COO), count, stride, stride, stride);
}

SOFTWARP_ENTRY(cusparseCsrSetStridedBatch, void* handle, int count, int64_t offset_stride,
               int64_t stride) {
  set_batch(in_format(handle, CUSPARSE_FORMAT_CSR), count, offset_stride, stride, stride);
}

SOFTWARP_ENTRY(cusparseBsrSetStridedBatch, void* handle, int count, int64_t offset_stride,
               int64_t index_stride, int64_t value_stride) {
  set_batch(in_format(handle, CUSPARSE_FORMAT_BSR), count, offset_stride, index_stride,
            value_stride);
}

SOFTWARP_ENTRY(cusparseSpMatGetStridedBatch, const void* handle, int* count) {
  out(count) = descriptor<SparseMatrix>(handle)->batch;
}

SOFTWARP_ENTRY(cusparseDnMatSetStridedBatch, void* handle, int count, int64_t stride) {
  DenseMatrix& a = *descriptor<DenseMatrix>(handle);
  check(count > 0, "a batch needs a positive count");
  check(stride == 0 || stride >= times(a.ld, a.is_row_major ? a.rows : a.columns),
        "the stride is less than a matrix");
  a.batch = count;
  a.stride = stride;
}

SOFTWARP_ENTRY(cusparseDnMatGetStridedBatch, const void* handle, int* count, int64_t* stride) {
  const DenseMatrix& a = *descriptor<DenseMatrix>(handle);
  give(count, stride)(a.batch, a.stride);
}

SOFTWARP_ENTRY(cusparseSpMatGetAttribute, const void* handle, int which, int* value, size_t size) {
  out(value) = attribute(handle, which, size);
}

SOFTWARP_ENTRY(cusparseSpMatSetAttribute, void* handle, int which, const int* value, size_t size) {
  int& setting = attribute(handle, which, size);
  setting = in(value);
}

}  // namespace softwarp::libraries::cusparse
