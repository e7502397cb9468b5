// Matrices and vectors as calls describe them. They are values: a call keeps its own copies.
#pragma once

#include "libraries/cusparse/library.h"

namespace softwarp::libraries::cusparse {

// Indices of either width and base, as numbers from 0.
struct Indices {
  int64_t operator[](int64_t i) const {
    return (is_wide ? static_cast<int64_t*>(data)[i] : static_cast<int32_t*>(data)[i]) - base;
  }
  void set(int64_t i, int64_t index) const {
    if (is_wide) {
      static_cast<int64_t*>(data)[i] = index + base;
    } else {
      static_cast<int32_t*>(data)[i] = static_cast<int32_t>(index + base);
    }
  }

  void* data = nullptr;
  bool is_wide = false;
  int64_t base = 0;
};

// What messages call the arrays of a matrix.
struct Names {
  const char *offsets, *indices, *values;
};
inline constexpr Names kA{"A's offsets", "A's indices", "A's values"};
inline constexpr Names kB{"B's offsets", "B's indices", "B's values"};
inline constexpr Names kC{"C's offsets", "C's indices", "C's values"};

// A sparse vector is a matrix of one column in COO, without `indices`.
struct SparseMatrix {
  Indices as_indices(void* array) const { return {array, index_type == CUSPARSE_INDEX_64I, base}; }
  bool is_by_rows(bool transposed) const {
    return format == (transposed ? CUSPARSE_FORMAT_CSC : CUSPARSE_FORMAT_CSR);
  }
  int index_size() const { return 1 << index_type; }
  int64_t offset_count() const;
  int64_t index_count() const { return stored / (block_rows * block_columns); }
  std::byte* value(int64_t place) const {
    return static_cast<std::byte*>(values) + place * size_of(type);
  }

  // These declare arrays, and give the matrix with the host's views of them.
  SparseMatrix with_offsets(Accesses& job, const Names& names, Role role = Role::Read) const;
  SparseMatrix with_indices(Accesses& job, const Names& names, Role role = Role::Read) const;
  SparseMatrix with_values(Accesses& job, const Names& names, Role role = Role::Read) const;
  SparseMatrix with_pattern(Accesses& job, const Names& names, Role role = Role::Read) const {
    return with_offsets(job, names, role).with_indices(job, names, role);
  }
  SparseMatrix with_all(Accesses& job, const Names& names, Role value_role = Role::Read) const {
    return with_pattern(job, names).with_values(job, names, value_role);
  }
  SparseMatrix member(int64_t index) const;

  cusparseFormat_t format;
  int64_t rows, columns;
  int64_t stored;  // values, with the padding of blocks and slices
  void* offsets;   // in COO, the rows' indices
  void* indices;
  void* values;
  cudaDataType type;
  cusparseIndexType_t index_type = CUSPARSE_INDEX_32I;
  int base = 0;
  int64_t block_rows = 1, block_columns = 1;
  bool has_row_major_blocks = true;
  int64_t slice_rows = 1, nonzeros = 0;  // of sliced ELL
  int batch = 1;
  int64_t offset_stride = 0, index_stride = 0, value_stride = 0;
  int fill = CUSPARSE_FILL_MODE_LOWER, diagonal = CUSPARSE_DIAG_TYPE_NON_UNIT;
};

struct DenseMatrix {
  int64_t row_stride() const { return is_row_major ? ld : 1; }
  int64_t column_stride() const { return is_row_major ? 1 : ld; }
  std::byte* at(int64_t row, int64_t column) const {
    return static_cast<std::byte*>(values) +
           (row * row_stride() + column * column_stride()) * size_of(type);
  }

  DenseMatrix declared(Accesses& job, const char* name, Role role, Part part = Part::All) const;
  DenseMatrix member(int64_t index) const;
  DenseMatrix transposed(bool really = true) const;

  // Rows `begin` to `end`, from and to consecutive Ts.
  template <class T>
  void load_rows(int64_t begin, int64_t end, T* to) const {
    if (columns == 1) return load(type, at(begin, 0), row_stride(), end - begin, to);
    for (; begin < end; ++begin, to += columns)
      load(type, at(begin, 0), column_stride(), columns, to);
  }
  template <class T>
  void store_rows(int64_t begin, int64_t end, const T* from) const {
    if (columns == 1) return store(type, at(begin, 0), row_stride(), end - begin, from);
    for (; begin < end; ++begin, from += columns)
      store(type, at(begin, 0), column_stride(), columns, from);
  }

  int64_t rows, columns, ld;
  void* values;
  cudaDataType type;
  bool is_row_major = false;
  int batch = 1;
  int64_t stride = 0;
};

// Their own types, so that one kind of handle does not pass for another.
struct SparseVector : SparseMatrix {};
struct DenseVector : DenseMatrix {};

// Fails for what the descriptors take and no routine does.
SparseMatrix sparse(cusparseConstSpMatDescr_t handle);
SparseMatrix sparse(cusparseConstSpVecDescr_t handle);
DenseMatrix dense(cusparseConstDnMatDescr_t handle);
DenseMatrix dense(cusparseConstDnVecDescr_t handle);

// Of what is scaled by `beta` and then added to.
inline Role role_for(const Number& beta) {
  return beta.is_known_zero() ? Role::Write : Role::Update;
}

}  // namespace softwarp::libraries::cusparse
