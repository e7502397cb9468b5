#include "libraries/curand/variates.h"

namespace softwarp::libraries::curand {
namespace {

// The x <= 0 below which a share p of the standard normal distribution lies. Formula 26.2.23 of
// Abramowitz and Stegun gives three digits, and each step of Halley's method triples them.
double lower_quantile(double p, int steps) {
  const double t = std::sqrt(-2 * std::log(p));
  double x = (2.515517 + t * (0.802853 + t * 0.010328)) /
                 (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) -
             t;
  for (int step = 0; step < steps; ++step) {
    const double excess = std::erfc(-x / std::numbers::sqrt2) / 2 - p;
    const double newton = excess * std::sqrt(2 * std::numbers::pi) * std::exp(x * x / 2);
    x -= newton / (1 + x * newton / 2);
  }
  return x;
}

}  // namespace

// The upper half mirrors the lower, so that both tails have the same resolution.
template <class T, class Word>
T inverse_normal(Word bits) {
  constexpr bool is_float = sizeof(T) == 4;
  constexpr int kept = is_float || sizeof(Word) == 4 ? 32 : 53;
  constexpr uint64_t half = uint64_t{1} << (kept - 1);
  const uint64_t x = bits >> (8 * sizeof(Word) - kept);
  const T p = (static_cast<T>(x > half ? 2 * half - 1 - x : x) + T{0.5}) / (2 * half);
  const auto value = static_cast<T>(p == T{0.5} ? 0 : lower_quantile(p, is_float ? 1 : 2));
  return x > half ? -value : value;
}

template float inverse_normal(uint32_t);
template float inverse_normal(uint64_t);
template double inverse_normal(uint32_t);
template double inverse_normal(uint64_t);

}  // namespace softwarp::libraries::curand
