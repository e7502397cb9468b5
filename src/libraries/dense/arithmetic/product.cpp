#include "libraries/dense/arithmetic/product.h"

#include <algorithm>
#include <climits>
#include <optional>

#include "libraries/common/parallel.h"
#include "libraries/dense/arithmetic/openblas.h"

namespace softwarp::libraries::dense {
namespace {

// Each tile packs its rows of a and its columns of b anew, which costs a tenth at this size. Tiles
// are twice as large if the threads still have equal shares, and smaller if there would be few.
constexpr int64_t kSide = 512;
constexpr int64_t kSideStep = 16;
constexpr double kLeastWork = 1 << 21;
// How much of the inner dimension is converted at once. It stays in the cache until it is packed.
constexpr int64_t kDepthStep = 384;

int64_t divide_up(int64_t value, int64_t step) { return (value + step - 1) / step; }

// An operand as BLAS takes it: in place if it can be, and else a converted copy.
struct Panel {
  Panel(const Matrix& source, Type type, int64_t rows, int64_t columns) {
    const bool fits = source.type == type && lies_by_columns(source, rows, columns);
    const bool fits_transposed =
        source.type == type && lies_by_columns(source.under('T'), columns, rows);
    const bool runs_along_rows =
        columns > 1 && (rows == 1 || std::abs(source.column_step) < std::abs(source.row_step));
    const bool is_transposed = !fits && (fits_transposed || runs_along_rows);
    stored = is_transposed ? source.under('T') : source;
    stored.is_conjugate = false;
    if (is_transposed) std::swap(rows, columns);
    operation = "NTRC"[is_transposed + 2 * source.is_conjugate];
    if (!fits && !fits_transposed) {
      converted.emplace(type, rows, columns);
      convert(rows, columns);
      stored = *converted;
    }
    ld = columns == 1 ? rows : stored.column_step;
  }

  static bool lies_by_columns(const Matrix& matrix, int64_t rows, int64_t columns) {
    return (matrix.row_step == 1 || rows == 1) &&
           (columns == 1 || (matrix.column_step >= rows && matrix.column_step <= INT_MAX));
  }

  void convert(int64_t rows, int64_t columns) const {
    with_float_type(converted->type, [&]<class T>(T) {
      for (int64_t j = 0; j < columns; ++j)
        load(stored.type, stored.at(0, j), stored.row_step, rows,
             static_cast<T*>(converted->at(0, j)));
    });
  }

  Matrix stored;
  std::optional<Temporary> converted;
  char operation;  // R is OpenBLAS's letter for conjugated and not transposed
  int64_t ld;
};

// c = alpha a b + beta c for a tile that starts at `c`, which BLAS can take.
void accumulate(const Product& p, const Tile& tile, Number alpha, Number beta, const Matrix& c) {
  const Type type = p.sum_type;
  if (tile.rows == 1 && tile.columns > 1 && c.column_step == 1) {
    return accumulate({type, p.n, p.m, p.k, 0, 0, p.b.under('T'), p.a.under('T')},
                      {tile.column, tile.row, tile.columns, 1}, alpha, beta, c);
  }
  const bool converts = p.a.type != type || p.b.type != type;
  // A narrow tile has little to do between conversions, which are then best long.
  const int64_t narrow_step = kDepthStep * kSide / std::max(p.m, p.n);
  const int64_t step = converts ? std::max(kDepthStep, narrow_step) : 1 << 30;
  for (int64_t done = 0; done < p.k; done += step, beta = 1) {
    const int64_t depth = std::min(step, p.k - done);
    const Panel a(p.a.from(tile.row, done), type, tile.rows, depth);
    const Panel b(p.b.from(done, tile.column), type, depth, tile.columns);
    if (tile.columns == 1 && !p.b.is_conjugate) {
      const bool is_plain = a.operation == 'N' || a.operation == 'R';
      fortran::gemv(type,
                    {a.operation, is_plain ? tile.rows : depth, is_plain ? depth : tile.rows, alpha,
                     a.stored, a.ld, b.stored, b.operation == 'N' ? 1 : b.ld, beta, c, 1});
    } else {
      fortran::gemm(
          type, {a.operation, b.operation, tile.rows, tile.columns, depth, alpha, a.stored, a.ld,
                 b.stored, b.ld, beta, c, tile.columns == 1 ? tile.rows : c.column_step});
    }
  }
}

}  // namespace

Type sum_type_for(Type input) {
  const Type real = real_type_of(input);
  if (is_complex(input)) return real == kD ? kZ : kC;
  return real == kD || real == CUDA_R_8I || real == CUDA_R_32I ? kD : kS;
}

void for_each_tile(int64_t m, int64_t n, int64_t k, int64_t count,
                   const std::function<void(int64_t, const Tile&)>& work) {
  if (m == 0 || n == 0) return;
  const int threads = api::services::thread_count();
  int64_t rows = m, columns = n;
  // Reading the operands counts too, which is most of the work for a narrow tile.
  const auto cost = [&] { return (rows + 8.0) * (columns + 8.0) * (k + 8.0); };
  while (cost() > kLeastWork) {
    const int64_t tiles = count * divide_up(m, rows) * divide_up(n, columns);
    int64_t& longer = rows > columns ? rows : columns;
    const bool fills_threads = tiles % threads == 0 || tiles >= 8 * threads;
    if (longer <= 2 * kSide && std::min(rows, columns) > kSide / 2 && tiles >= 2 * threads &&
        fills_threads)
      break;
    if (longer <= (tiles < 4 ? kSide / 8 : tiles < 16 ? kSide / 2 : kSide)) break;
    longer = divide_up(longer, 2 * kSideStep) * kSideStep;
  }
  const int64_t down = divide_up(m, rows), across = divide_up(n, columns);
  parallel_for(count * down * across, cost() / 16, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t row = index % down * rows, column = index / down % across * columns;
      work(index / (down * across),
           {row, column, std::min(rows, m - row), std::min(columns, n - column)});
    }
  });
}

Temporary sums_of(const Product& product, const Tile& tile) {
  Temporary sums(product.sum_type, tile.rows, tile.columns);
  if (product.k == 0 || product.alpha == 0.0) {
    fill(sums, tile.rows, tile.columns, 0);
  } else {
    accumulate(product, tile, 1, 0, sums);
  }
  return sums;
}

void multiply(const Product& p, const Tile& tile) {
  const Matrix c = p.c.from(tile.row, tile.column);
  if (p.k == 0 || p.alpha == 0.0) {
    if (p.beta != 1.0) add(p.sum_type, tile.rows, tile.columns, 0, {}, p.beta, c, c);
  } else if (c.type == p.sum_type && Panel::lies_by_columns(c, tile.rows, tile.columns)) {
    accumulate(p, tile, p.alpha, p.beta, c);
  } else {
    add(p.sum_type, tile.rows, tile.columns, p.alpha, sums_of(p, tile), p.beta, c, c);
  }
}

void multiply(const Product& product) {
  for_each_tile(product.m, product.n, product.k, 1,
                [&](int64_t, const Tile& tile) { multiply(product, tile); });
}

void multiply_triangle(const Product& p, char triangle, bool is_hermitian) {
  const bool is_upper = triangle == 'U';
  for_each_tile(p.m, p.n, p.k, 1, [&](int64_t, const Tile& tile) {
    const bool is_above = tile.row + tile.rows <= tile.column;
    const bool is_below = tile.column + tile.columns <= tile.row;
    if (is_above || is_below) return is_above == is_upper ? multiply(p, tile) : void();
    const Temporary sums = sums_of(p, tile);
    for (int64_t j = 0; j < tile.columns; ++j) {
      const int64_t column = tile.column + j, end = tile.row + tile.rows;
      const int64_t first = is_upper ? tile.row : std::max(tile.row, column);
      const int64_t last = is_upper ? std::min(end, column + 1) : end;
      if (first >= last) continue;
      const Matrix c = p.c.from(first, column);
      const bool has_diagonal = is_hermitian && first <= column && column < last;
      const auto make_real = [&] { p.c.set(column, column, p.c.get(column, column).real()); };
      if (has_diagonal && p.beta != 0.0) make_real();
      add(p.sum_type, last - first, 1, p.alpha, sums.from(first - tile.row, j), p.beta, c, c);
      if (has_diagonal) make_real();
    }
  });
}

void for_each_strip(int64_t size, int64_t order,
                    const std::function<void(int64_t, int64_t)>& work) {
  const int64_t width = std::clamp(divide_up(size, 8 * kSideStep) * kSideStep, kSide / 8, kSide);
  parallel_for(divide_up(size, width), 1.0 * width * order * order / 16,
               [&](int64_t begin, int64_t end) {
                 work(begin * width, std::min(end * width, size) - begin * width);
               });
}

void solve_triangle(Triangle how, int64_t m, int64_t n, Number alpha, const Matrix& a,
                    const Matrix& b) {
  if (m == 0 || n == 0) return;
  const bool is_left = how.side == 'L';
  for_each_strip(is_left ? n : m, is_left ? m : n, [&](int64_t first, int64_t count) {
    fortran::trsm(b.type, {how.side, how.triangle, how.operation, how.diagonal, is_left ? m : count,
                           is_left ? count : n, alpha, a, a.column_step,
                           is_left ? b.from(0, first) : b.from(first, 0), b.column_step});
  });
}

}  // namespace softwarp::libraries::dense
