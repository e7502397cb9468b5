#include "libraries/dense/cublaslt/epilogue.h"

#include <algorithm>
#include <cmath>

#include "libraries/dense/arithmetic/runs.h"

namespace softwarp::libraries::dense::cublas {
namespace {

// GELU is approximated, as on the GPU, by x (1 + tanh(u)) / 2, which is x / (1 + exp(-2u)), with
// u = kSlope (x + kCubic x^3).
template <class T>
constexpr T kSlope = 0.7978845608028654;
template <class T>
constexpr T kCubic = 0.044715;

template <class T>
T gate(T x) {
  return 1 / (1 + std::exp(-2 * kSlope<T> * (x + kCubic<T> * x * x * x)));
}

template <class T>
T gelu_slope(T x) {
  const T g = gate(x);
  return g + x * g * (1 - g) * 2 * kSlope<T> * (1 + 3 * kCubic<T> * x * x);
}

// A run of one column, which starts on a whole byte of a mask.
template <class T>
class Finisher {
 public:
  Finisher(const Epilogue& epilogue, T* x, int64_t row, int64_t column, int64_t count)
      : e_(epilogue), x_(x), row_(row), column_(column), count_(count) {}

  void run(Maxima& maxima) {
    scale();
    if (e_.steps & kBias) combine(e_.bias, [](T x, T bias) { return x + bias; });
    if ((e_.steps & kAux) && (e_.steps & kGelu)) put(e_.aux, e_.aux_scale, maxima.aux);
    if ((e_.steps & kAux) && (e_.steps & kRelu)) write_mask();
    if (e_.steps & kRelu) change([](T x) { return x > 0 ? x : 0; });
    if (e_.steps & kGelu) change([](T x) { return x * gate(x); });
    if (e_.steps & kGeluGradient)
      combine(e_.aux, [](T x, T input) { return x * gelu_slope(input); });
    if (e_.steps & kReluGradient) apply_mask();
    if (e_.unrounded.data != nullptr)
      store(e_.unrounded.type, e_.unrounded.at(row_, column_), 1, count_, x_);
    put(e_.d, e_.d_scale, maxima.d);
  }

 private:
  template <class Function>
  void change(Function function) {
    for (int64_t i = 0; i < count_; ++i) x_[i] = function(x_[i]);
  }
  template <class Function>
  void combine(const Matrix& with, Function function) {
    other_.load(with, row_, column_, count_);
    for (int64_t i = 0; i < count_; ++i) x_[i] = function(x_[i], other_[i]);
  }

  void scale() {
    const T alpha = e_.alpha * (e_.b_scales.data ? e_.b_scales.get(0, column_).real() : 1),
            beta = e_.beta;
    change([=](T x) { return alpha * x; });
    for (const Matrix* factors : {&e_.alphas, &e_.a_scales}) {
      if (factors->data != nullptr) combine(*factors, [](T x, T factor) { return x * factor; });
    }
    if (beta == 0) return;
    if (e_.betas.data == nullptr) return combine(e_.c, [=](T x, T c) { return x + beta * c; });
    Run<T> betas;
    betas.load(e_.betas, row_, column_, count_);
    other_.load(e_.c, row_, column_, count_);
    for (int64_t i = 0; i < count_; ++i) x_[i] += betas[i] == 0 ? 0 : beta * betas[i] * other_[i];
  }

  void put(const Matrix& to, T factor, double& maximum) {
    T largest = 0;
    for (int64_t i = 0; i < count_; ++i) {
      largest = std::max(largest, std::abs(x_[i]));
      other_[i] = x_[i] * factor;
    }
    maximum = std::max<double>(maximum, largest);
    other_.store(to, row_, column_, count_);
  }

  uint8_t* mask() const { return static_cast<uint8_t*>(e_.aux.at(row_ / 8, column_)); }
  void write_mask() const {
    uint8_t* const bits = mask();
    std::fill_n(bits, (count_ + 7) / 8, 0);
    for (int64_t i = 0; i < count_; ++i) bits[i / 8] |= (x_[i] >= 0) << i % 8;
  }
  void apply_mask() const {
    const uint8_t* const bits = mask();
    for (int64_t i = 0; i < count_; ++i) x_[i] = (bits[i / 8] >> i % 8 & 1) ? x_[i] : 0;
  }

  const Epilogue& e_;
  T* const x_;
  const int64_t row_, column_, count_;
  Run<T> other_;
};

template <class T>
Maxima finish_as(const Epilogue& epilogue, const Tile& tile, const Matrix& sums) {
  Maxima maxima;
  for (int64_t j = 0; j < tile.columns; ++j) {
    for (int64_t i = 0; i < tile.rows; i += kRun) {
      Finisher<T>(epilogue, static_cast<T*>(sums.at(i, j)), tile.row + i, tile.column + j,
                  std::min(kRun, tile.rows - i))
          .run(maxima);
    }
  }
  return maxima;
}

}  // namespace

Maxima finish(const Epilogue& epilogue, const Tile& tile, const Matrix& sums) {
  return sums.type == kS ? finish_as<float>(epilogue, tile, sums)
                         : finish_as<double>(epilogue, tile, sums);
}

}  // namespace softwarp::libraries::dense::cublas
