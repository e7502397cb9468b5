// Matrices in the host's view of device memory. Their type is a value and no template parameter,
// so that a routine is compiled once for all types.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "libraries/common/elements.h"

namespace softwarp::libraries::dense {

using Type = cudaDataType;
inline constexpr Type kS = CUDA_R_32F, kD = CUDA_R_64F, kC = CUDA_C_32F, kZ = CUDA_C_64F;

// Holds any scalar exactly.
using Number = ComplexDouble;

inline bool is_blas_type(Type type) { return type == kS || type == kD || type == kC || type == kZ; }

inline void* element_at(const void* first, Type type, int64_t index) {
  return static_cast<std::byte*>(const_cast<void*>(first)) + index * size_of(type);
}

struct Matrix {
  Matrix() = default;
  // Column-major.
  Matrix(const void* data, Type type, int64_t ld) : Matrix(data, type, 1, ld) {}
  Matrix(const void* data, Type type, int64_t row_step, int64_t column_step)
      : data(const_cast<void*>(data)), type(type), row_step(row_step), column_step(column_step) {}
  // One column, from a vector as BLAS passes it.
  static Matrix column(const void* lowest, Type type, int64_t size, int64_t increment) {
    const int64_t first = increment < 0 ? (1 - size) * increment : 0;
    return {element_at(lowest, type, first), type, increment, 0};
  }

  void* at(int64_t row, int64_t column) const {
    return element_at(data, type, row * row_step + column * column_step);
  }
  Matrix from(int64_t row, int64_t column) const {
    Matrix rest = *this;
    rest.data = at(row, column);
    return rest;
  }
  // By BLAS's letter: as it is (N), transposed (T), or conjugated too (C).
  Matrix under(char operation) const {
    Matrix result = *this;
    if (operation != 'N') std::swap(result.row_step, result.column_step);
    if (operation == 'C' && is_complex(type)) result.is_conjugate = !is_conjugate;
    return result;
  }

  Number get(int64_t row, int64_t column) const;
  void set(int64_t row, int64_t column, Number value) const;

  void* data = nullptr;
  Type type = kS;
  int64_t row_step = 1, column_step = 0;  // in elements
  bool is_conjugate = false;
};

// Converts as `load` and `store` do, through the wider of the types.
void copy(const Matrix& from, const Matrix& to, int64_t rows, int64_t columns);
void fill(const Matrix& to, int64_t rows, int64_t columns, Number value);

// A column-major matrix with memory of its own, which starts undefined.
class Temporary : public Matrix {
 public:
  Temporary(Type type, int64_t rows, int64_t columns = 1);
  Temporary(const Matrix& source, int64_t rows, int64_t columns);
  int64_t ld() const { return column_step; }

 private:
  std::unique_ptr<std::byte[]> bytes_;
};

// to = alpha a + beta b, summed in `type`. A term whose factor is 0 is not read.
void add(Type type, int64_t rows, int64_t columns, Number alpha, const Matrix& a, Number beta,
         const Matrix& b, const Matrix& to);

}  // namespace softwarp::libraries::dense
