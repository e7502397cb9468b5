#include "libraries/cusparse/multiply.h"

#include "libraries/common/parallel.h"

namespace softwarp::libraries::cusparse {
namespace {

// A dense matrix as rows of consecutive Ts, copied only if it is not stored so.
template <class T>
class DenseRows {
 public:
  DenseRows(const DenseMatrix& matrix, bool conjugates)
      : data_(static_cast<const T*>(matrix.values)), stride_(matrix.row_stride()) {
    const bool has_runs = matrix.columns == 1 || matrix.is_row_major;
    if (has_runs && matrix.type == kTypeOf<T> && !conjugates) return;
    copy_.resize(matrix.rows * matrix.columns);
    data_ = copy_.data();
    stride_ = matrix.columns;
    parallel_for(matrix.rows, 4.0 * matrix.columns, [&](int64_t begin, int64_t end) {
      matrix.load_rows(begin, end, copy_.data() + begin * stride_);
    });
    if (conjugates) std::ranges::transform(copy_, copy_.begin(), conjugate<T>);
  }

  const T* operator[](int64_t row) const { return data_ + row * stride_; }

 private:
  const T* data_;
  int64_t stride_;
  std::vector<T> copy_;
};

template <class T, class Index>
void add_rows(const Pattern& pattern, const T* values, const DenseRows<T>& b, int64_t width,
              int64_t row, int64_t end, T* __restrict sums) {
  const auto* const columns = static_cast<const Index*>(pattern.columns().data);
  const int64_t base = pattern.columns().base;
  for (int64_t k = pattern.begin(row); row < end; ++row, sums += width) {
    const int64_t last = pattern.end(row);
    if (width == 1) {
      T sum{};
      for (; k < last; ++k) sum += values[k] * *b[columns[k] - base];
      *sums = sum;
    }
    for (; k < last; ++k) {
      const T factor = values[k], *const terms = b[columns[k] - base];
      for (int64_t j = 0; j < width; ++j) sums[j] += factor * terms[j];
    }
  }
}

template <class T>
void finish_rows(const Product& product, std::vector<T>& sums, const DenseMatrix& c, int64_t begin,
                 int64_t end) {
  const T alpha = value_as<T>(product.alpha), beta = value_as<T>(product.beta);
  std::vector<T> old(sums.size());
  if (beta != T{}) c.load_rows(begin, end, old.data());
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = alpha * sums[i] + beta * old[i];
  c.store_rows(begin, end, sums.data());
}

template <class T>
void multiply_by_rows(const Product& product, const SparseMatrix& a, const Pattern& pattern,
                      const DenseRows<T>& b, const DenseMatrix& c) {
  const bool is_usable =
      a.type == kTypeOf<T> && pattern.is_in_stored_order() && !product.conjugates_left;
  const auto copy =
      is_usable ? std::vector<T>{} : values_of<T>(a, pattern, product.conjugates_left);
  const T* const values = is_usable ? static_cast<const T*>(a.values) : copy.data();
  const auto add = pattern.columns().is_wide ? add_rows<T, int64_t> : add_rows<T, int32_t>;
  const double work = (pattern.mean_length() + 4) * static_cast<double>(c.columns + 1);
  parallel_for(c.rows, work, [&](int64_t begin, int64_t end) {
    std::vector<T> sums((end - begin) * c.columns);
    if (product.alpha != 0.0) add(pattern, values, b, c.columns, begin, end, sums.data());
    finish_rows(product, sums, c, begin, end);
  });
}

// For one column, sorting the entries into rows would cost more than all threads gain.
template <class T>
void multiply_as_stored(const Product& product, const SparseMatrix& a, bool transposes,
                        const DenseRows<T>& x, const DenseMatrix& y, const Accesses& late) {
  const DenseRows<T> values({a.stored, 1, a.stored, a.values, a.type}, product.conjugates_left);
  std::vector<T> sums(y.rows);
  if (product.alpha != 0.0) {
    for_each_entry(a, late, [&](int64_t row, int64_t column, int64_t place) {
      sums[transposes ? column : row] += *values[place] * *x[transposes ? row : column];
    });
  }
  finish_rows(product, sums, y, 0, y.rows);
}

template <class T>
T dot(const T* x, const T* y, int64_t count) {
  constexpr int kLanes = 32 / sizeof(T);
  T lanes[kLanes]{}, sum{};
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += x[i + lane] * y[i + lane];
  for (; i < count; ++i) sum += x[i] * y[i];
  for (const T part : lanes) sum += part;
  return sum;
}

}  // namespace

void multiply(const Product& product, const SparseMatrix& a, bool transposes, const DenseMatrix& b,
              const DenseMatrix& c, const Accesses& late) {
  const auto as = [&]<class T>(T) {
    const DenseRows<T> right(b, product.conjugates_right);
    if (c.columns == 1 && !a.is_by_rows(transposes))
      return multiply_as_stored(product, a, transposes, right, c, late);
    multiply_by_rows(product, a, Pattern(a, late, transposes), right, c);
  };
  if (product.compute_type == CUDA_R_32I) return as(int32_t{});
  if (!with_float_type(product.compute_type, as)) as(float{});
}

void multiply_sampled(const Product& product, const DenseMatrix& a, const DenseMatrix& b,
                      const SparseMatrix& c, const Pattern& pattern) {
  with_float_type(product.compute_type, [&]<class T>(T) {
    const T alpha = value_as<T>(product.alpha), beta = value_as<T>(product.beta);
    const DenseRows<T> left(a, product.conjugates_left);
    const DenseRows<T> right(b.transposed(), product.conjugates_right);
    const double work = pattern.mean_length() * static_cast<double>(a.columns + 16);
    parallel_for(c.rows, work, [&](int64_t row, int64_t end) {
      for (; row < end; ++row) {
        for (int64_t k = pattern.begin(row); k < pattern.end(row); ++k) {
          void* const value = c.value(pattern.place(k));
          const T old = beta != T{} ? beta * load<T>(c.type, value) : T{};
          store(c.type, value, alpha * dot(left[row], right[pattern.column(k)], a.columns) + old);
        }
      }
    });
  });
}

}  // namespace softwarp::libraries::cusparse
