// Without this flag GCC does not vectorize the choices in the conversions.
// c++: -fno-trapping-math
#include <bit>
#include <cmath>
#include <vector>

#include "workload.h"

// GCC converts a _Float16 at a time, so the port does it by bits, for finite values.
using Bits [[gnu::may_alias]] = std::uint16_t;
constexpr int rebias = (127 - 15) << 23;

static inline float widen(int half) {
  const int size = half & 0x7fff;
  const int bits = size < 0x400 ? std::bit_cast<int>(size * 0x1p-24f) : (size << 13) + rebias;
  return std::bit_cast<float>(bits | (half & 0x8000) << 16);
}

static inline int narrow(float value) {
  const float size = std::abs(value);
  const int bits = std::bit_cast<int>(size);
  const int normal = (bits - rebias + 0xfff + (bits >> 13 & 1)) >> 13;
  const int subnormal = std::bit_cast<int>(size + 0.5f) - std::bit_cast<int>(0.5f);
  return (size < 0x1p-14f ? subnormal : normal) | (std::bit_cast<int>(value) >> 16 & 0x8000);
}

static void normalize(const Bits* in, const Bits* gain, const Bits* bias, Bits* out, int rows,
                      int columns) {
#pragma omp parallel
  {
    std::vector<float> x(columns), g(columns), b(columns);
    for (int i = 0; i < columns; ++i) {
      g[i] = widen(gain[i]);
      b[i] = widen(bias[i]);
    }
#pragma omp for
    for (int row = 0; row < rows; ++row) {
      const Bits* from = in + row * columns;
      Bits* to = out + row * columns;
      float *wide = x.data(), sum = 0, squares = 0;
      const float *gains = g.data(), *biases = b.data();
#pragma omp simd reduction(+ : sum)
      for (int i = 0; i < columns; ++i) sum += wide[i] = widen(from[i]);
      const float mean = sum / columns;
#pragma omp simd reduction(+ : squares)
      for (int i = 0; i < columns; ++i) squares += (wide[i] - mean) * (wide[i] - mean);
      const float scale = 1 / std::sqrt(squares / columns + 1e-5f);
#pragma omp simd
      for (int i = 0; i < columns; ++i)
        to[i] = narrow((wide[i] - mean) * scale * gains[i] + biases[i]);
    }
  }
}

void bench::define(Workload& work) {
  const int rows = 3072, columns = 768;
  const auto random_halves = [&](int count, float low, float high) {
    std::vector<float> values(count);
    fill_random(values.data(), count, low, high);
    _Float16* halves = work.input<_Float16>(count);
    for (int i = 0; i < count; ++i) halves[i] = static_cast<_Float16>(values[i]);
    return reinterpret_cast<Bits*>(halves);
  };
  const Bits* in = random_halves(rows * columns, -3, 5);
  const Bits* gain = random_halves(columns, 0.5f, 1.5f);
  const Bits* bias = random_halves(columns, -1, 1);
  const Tolerance last_bit{.absolute = 1e-5, .relative = 1e-3};
  auto* out = reinterpret_cast<Bits*>(work.output<_Float16>(rows * columns, last_bit));
  work.launch("layer_norm", {rows}, {128}, in, gain, bias, out, columns);
  work.openmp = [=] { normalize(in, gain, bias, out, rows, columns); };
}
