// Matrix products of any types and layouts. The result is cut into tiles, each of which is one
// serial call of OpenBLAS. No sum is split between threads.
#pragma once

#include <functional>

#include "libraries/dense/arithmetic/matrix.h"

namespace softwarp::libraries::dense {

struct Tile {
  int64_t row, column, rows, columns;
};

// c = alpha a b + beta c, where c is m x n.
struct Product {
  Type sum_type;  // one of BLAS's four
  int64_t m, n, k;
  Number alpha, beta;
  Matrix a, b, c;
};

// The type in which products of such elements are summed. That of integers is exact.
Type sum_type_for(Type input);

// Calls `work(index, tile)` for the tiles of `count` products of one shape, on all threads.
void for_each_tile(int64_t m, int64_t n, int64_t k, int64_t count,
                   const std::function<void(int64_t, const Tile&)>& work);

// The tile of a b alone.
Temporary sums_of(const Product& product, const Tile& tile);

// With alpha 0 these read neither a nor b, and with beta 0 not c.
void multiply(const Product& product, const Tile& tile);
void multiply(const Product& product);
// Touches only the upper (U) or lower (L) triangle of c. A Hermitian one gets a real diagonal.
void multiply_triangle(const Product& product, char triangle, bool is_hermitian);

// Calls `work(first, count)` for strips of `size` independent columns or rows, on all threads.
void for_each_strip(int64_t size, int64_t order, const std::function<void(int64_t, int64_t)>& work);

// b = alpha op(a)^-1 b, or with a on the right: BLAS's trsm, and its letters, on all threads.
struct Triangle {
  char side, triangle, operation, diagonal;
};
void solve_triangle(Triangle how, int64_t m, int64_t n, Number alpha, const Matrix& a,
                    const Matrix& b);

}  // namespace softwarp::libraries::dense
