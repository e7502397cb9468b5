// LU and Cholesky factors on all threads, and their solves. Matrices are column-major, of one of
// BLAS's types. Pivots count from 1, as in LAPACK, and null means that rows were not exchanged.
#pragma once

#include "libraries/dense/arithmetic/matrix.h"

namespace softwarp::libraries::dense {

// These give LAPACK's INFO: 0, or the number of the first pivot or minor that is no good.
int factor_lu(int64_t m, int64_t n, const Matrix& a, int* pivots);
int factor_cholesky(char triangle, int64_t n, const Matrix& a);
int first_zero_on_diagonal(int64_t n, const Matrix& a);

// Exchanges row i with row pivots[i] - 1 for i from `first` up to `last`, or back down.
void exchange_rows(const Matrix& a, int64_t columns, const int* pivots, int64_t first, int64_t last,
                   bool is_reversed);

void solve_lu(char operation, int64_t n, int64_t sides, const Matrix& a, const int* pivots,
              const Matrix& b);
void solve_cholesky(char triangle, int64_t n, int64_t sides, const Matrix& a, const Matrix& b);
// For m >= n. It leaves QR's factors in a, and the solution in the first n rows of b. Gives INFO.
int solve_least_squares(int64_t m, int64_t n, int64_t sides, const Matrix& a, const Matrix& b);
void invert_lu(int64_t n, const Matrix& a, const int* pivots, const Matrix& inverse);

}  // namespace softwarp::libraries::dense
