#include "libraries/cusparse/operands.h"

namespace softwarp::libraries::cusparse {
namespace {

void* advanced(void* pointer, int64_t bytes) { return static_cast<std::byte*>(pointer) + bytes; }

SparseMatrix usable(const SparseMatrix& matrix) {
  check_support(matrix.index_type != CUSPARSE_INDEX_16U, "indices must have 32 or 64 bits");
  return matrix;
}

}  // namespace

int64_t SparseMatrix::offset_count() const {
  // Programs give no array for a matrix without elements.
  if (stored == 0 && offsets == nullptr) return 0;
  switch (format) {
    case CUSPARSE_FORMAT_COO:
      return stored;
    case CUSPARSE_FORMAT_CSC:
      return columns + 1;
    case CUSPARSE_FORMAT_BLOCKED_ELL:
      return 0;
    case CUSPARSE_FORMAT_SLICED_ELLPACK:
      return (rows + slice_rows - 1) / slice_rows + 1;
    default:
      return rows / block_rows + 1;
  }
}

SparseMatrix SparseMatrix::with_offsets(Accesses& job, const Names& names, Role role) const {
  SparseMatrix view = *this;
  const Extent extent = vector(offset_count()).batch(batch, offset_stride).of(index_size());
  view.offsets = job.uses(names.offsets, role, offsets, extent);
  return view;
}

SparseMatrix SparseMatrix::with_indices(Accesses& job, const Names& names, Role role) const {
  SparseMatrix view = *this;
  const Extent extent = vector(index_count()).batch(batch, index_stride).of(index_size());
  view.indices = job.uses(names.indices, role, indices, extent);
  return view;
}

SparseMatrix SparseMatrix::with_values(Accesses& job, const Names& names, Role role) const {
  SparseMatrix view = *this;
  const bool is_padded =
      format == CUSPARSE_FORMAT_BLOCKED_ELL || format == CUSPARSE_FORMAT_SLICED_ELLPACK;
  const Extent extent = vector(stored).batch(batch, value_stride).of(type);
  view.values =
      job.uses(names.values, role, values, extent.only(is_padded ? Part::Some : Part::All));
  return view;
}

SparseMatrix SparseMatrix::member(int64_t index) const {
  SparseMatrix one = *this;
  one.offsets = advanced(offsets, index * offset_stride * index_size());
  one.indices = advanced(indices, index * index_stride * index_size());
  one.values = value(index * value_stride);
  one.batch = 1;
  return one;
}

DenseMatrix DenseMatrix::declared(Accesses& job, const char* name, Role role, Part part) const {
  DenseMatrix view = *this;
  const Extent one = is_row_major ? matrix(columns, rows, ld) : matrix(rows, columns, ld);
  view.values = job.uses(name, role, values, one.batch(batch, stride).only(part).of(type));
  return view;
}

DenseMatrix DenseMatrix::member(int64_t index) const {
  return {rows, columns, ld, advanced(values, index * stride * size_of(type)), type, is_row_major};
}

DenseMatrix DenseMatrix::transposed(bool really) const {
  return really ? DenseMatrix{columns, rows, ld, values, type, !is_row_major, batch, stride}
                : *this;
}

SparseMatrix sparse(cusparseConstSpMatDescr_t handle) {
  return usable(*descriptor<SparseMatrix>(handle));
}
SparseMatrix sparse(cusparseConstSpVecDescr_t handle) {
  return usable(*descriptor<SparseVector>(handle));
}
DenseMatrix dense(cusparseConstDnMatDescr_t handle) { return *descriptor<DenseMatrix>(handle); }
DenseMatrix dense(cusparseConstDnVecDescr_t handle) { return *descriptor<DenseVector>(handle); }

}  // namespace softwarp::libraries::cusparse
