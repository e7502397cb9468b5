// Loops of our own convert a run of a column to the type they compute in, and back.
#pragma once

#include "libraries/dense/arithmetic/matrix.h"

namespace softwarp::libraries::dense {

inline constexpr int64_t kRun = 512;

template <class T>
T number_as(Number value) {
  if constexpr (kIsComplex<T>) {
    return T(value);
  } else {
    return static_cast<T>(value.real());
  }
}

template <class T>
class Run {
 public:
  T* data() { return reinterpret_cast<T*>(parts_); }
  T& operator[](int64_t i) { return data()[i]; }

  void load(const Matrix& from, int64_t row, int64_t column, int64_t count) {
    libraries::load(from.type, from.at(row, column), from.row_step, count, data());
    for (int64_t i = 0; kIsComplex<T> && from.is_conjugate && i < count; ++i)
      data()[i] = conjugate(data()[i]);
  }
  void store(const Matrix& to, int64_t row, int64_t column, int64_t count) {
    libraries::store(to.type, to.at(row, column), to.row_step, count, data());
  }

 private:
  // An array of complex numbers would be cleared each time.
  alignas(32) Real<T> parts_[kRun * (kIsComplex<T> ? 2 : 1)];
};

}  // namespace softwarp::libraries::dense
