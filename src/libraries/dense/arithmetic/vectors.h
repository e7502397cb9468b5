// BLAS's level 1, on the first column of matrices of any type, on all threads.
#pragma once

#include <array>

#include "libraries/dense/arithmetic/matrix.h"

namespace softwarp::libraries::dense {

// Sums are kept in double, in an order that depends on n alone.
Number dot(int64_t n, const Matrix& x, const Matrix& y);
double norm(int64_t n, const Matrix& x);

// These two take |re| + |im| for the size of a complex number.
double sum_of_sizes(int64_t n, const Matrix& x);
// The first of the largest or the smallest elements, counting from 0.
int64_t find_extreme(int64_t n, const Matrix& x, bool largest);

// y += alpha x, with one rounding in `type` as on the GPU.
void add_multiple(Type type, int64_t n, Number alpha, const Matrix& x, const Matrix& y);
// Unlike `add`, it multiplies by 0 too, so that a NaN stays. A real factor scales each part.
void scale(Type type, int64_t n, Number alpha, bool is_real, const Matrix& x);
// to = x y, element by element.
void multiply_elements(int64_t n, const Matrix& x, const Matrix& y, const Matrix& to);
// (x, y) = (h0 x + h1 y, h2 x + h3 y)
void transform_pairs(Type type, int64_t n, const std::array<Number, 4>& h, const Matrix& x,
                     const Matrix& y);
void swap(int64_t n, const Matrix& x, const Matrix& y);

}  // namespace softwarp::libraries::dense
