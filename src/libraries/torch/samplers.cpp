// The distributions that draw until they accept. To give a GPU's values, each uses the method of
// PyTorch's kernel, with its order of draws, and its precision where that decides a test.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "libraries/common/parallel.h"
#include "libraries/torch/draws.h"

namespace softwarp::libraries::torch {
namespace {

double log_factorial(double k) {
  int sign;
  return lgamma_r(k + 1, &sign);
}

// Marsaglia and Tsang, "A simple method for generating gamma variables".
double gamma(Draws& draws, double shape) {
  if (!(shape > 0) || std::isinf(shape)) return shape == 0 || shape > 0 ? shape : NAN;
  const double boost = shape < 1 ? std::pow(1.0f - draws.uniform(), 1 / shape) : 1;
  const double d = shape + (shape < 1 ? 1 : 0) - 1.0f / 3;
  for (;;) {
    const double x = draws.normal(), root = 1 + x / std::sqrt(9 * d);
    if (root <= 0) continue;
    const double v = root * root * root, u = 1.0f - draws.uniform();
    if (u < 1 - 0.0331 * x * x * x * x || std::log(u) < x * x / 2 + d * (1 - v + std::log(v)))
      return boost * d * v;
  }
}

// Rejection from a squared logistic curve that cuRAND has fitted to the distribution function.
double poisson_by_rejection(Draws& draws, float mean) {
  const float slope = 1.43248035f / std::sqrt(mean - 0.124009793f) + 0.000253610749f;
  const float shift = 0.210967349f / std::sqrt(mean - 1.97381164f) + 0.942017341f;
  const auto curve = [&](float x) {
    const float root = 1 + std::exp(slope * (mean - x) - shift);
    return 1 / (root * root);
  };
  for (;;) {
    const float k =
        std::floor(mean - (shift + std::log(1 / std::sqrt(draws.uniform()) - 1)) / slope);
    const float bound = (curve(k + 1) - curve(k)) * 1.3f;
    const float share = std::exp(k * std::log(mean) - mean - static_cast<float>(log_factorial(k)));
    if (draws.uniform() * bound < share && bound >= 1e-20f) return k;
  }
}

double poisson(Draws& draws, double mean) {
  if (mean > 4000) {
    const double radius = draws.uniform_double();
    const double normal = curand::box_muller(radius, draws.uniform_double())[0];
    return std::min(std::floor(std::sqrt(mean) * normal + mean + 0.5), double{UINT32_MAX});
  }
  if (mean >= 64) return poisson_by_rejection(draws, static_cast<float>(mean));
  int count = 0;  // by Knuth's product
  for (float left = std::exp(static_cast<float>(mean)); (left *= draws.uniform()) > 1;) ++count;
  return count;
}

// Sums of geometric variates for few successes, and otherwise BTRS from Hörmann, "The generation of
// binomial random variates".
double binomial(Draws& draws, double n, double p) {
  if (n <= 0 || p <= 0) return 0;
  if (p >= 1) return n;
  if (!std::isfinite(n * p)) return NAN;
  if (p > 0.5) return n - binomial(draws, n, 1 - p);
  const auto uniform = [&] { return (draws.word() & 0xffffff) * 0x1p-24; };
  if (n * p < 10) {
    int successes = 0;
    for (double trials = 0; (trials += std::ceil(std::log(uniform()) / std::log1p(-p))) <= n;)
      ++successes;
    return successes;
  }
  const double spread = std::sqrt(n * p * (1 - p)), mode = std::floor((n + 1) * p);
  const double b = 1.15 + 2.53 * spread, a = 0.0248 * b + 0.01 * p - 0.0873;
  const auto log_share = [&](double k) {
    return k * std::log(p / (1 - p)) - log_factorial(k) - log_factorial(n - k);
  };
  for (;;) {
    const double u = uniform() - 0.5, v = uniform(), edge = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / edge + b) * u + n * p + 0.5);
    if (k < 0 || k > n) continue;
    if (edge >= 0.07 && v <= 0.92 - 4.2 / b) return k;
    const double height = v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b);
    if (std::log(height) <= log_share(k) - log_share(mode)) return k;
  }
}

// A thread for each element, which holds its parameter.
void sample_each(Seed seed, double* values, int64_t count, double (*sample)(Draws&, double)) {
  parallel_for(count, 200, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      Draws draws(seed, i);
      values[i] = sample(draws, values[i]);
    }
  });
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void softwarp_torch_gamma(const Seed* seed, double* values, int64_t count) {
  sample_each(*seed, values, count, gamma);
}

void softwarp_torch_poisson(const Seed* seed, double* values, int64_t count) {
  sample_each(*seed, values, count, poisson);
}

// The threads of a block take turns at its elements.
void softwarp_torch_binomial(const Seed* seed, double* values, int64_t count,
                             const double* chances) {
  constexpr int64_t kThreads = 128, kElements = 8 * kThreads;
  parallel_for((count + kElements - 1) / kElements * kThreads, 2000,
               [&](int64_t begin, int64_t end) {
                 for (int64_t thread = begin; thread < end; ++thread) {
                   Draws draws(*seed, thread);
                   const int64_t first = thread / kThreads * kElements;
                   for (int64_t i = first + thread % kThreads;
                        i < std::min(count, first + kElements); i += kThreads)
                     values[i] = binomial(draws, values[i], chances[i]);
                 }
               });
}

// Shuffles each run of `values` whose keys are equal, with the thread at its start.
void softwarp_torch_shuffle_ties(const Seed* seed, int64_t* values, int64_t count,
                                 const int64_t* keys) {
  for (int64_t begin = 0, end = 0; begin < count; begin = end) {
    while (end < count && keys[end] == keys[begin]) ++end;
    Draws draws(*seed, begin);
    for (int64_t i = end - begin - 1; i > 0; --i)
      std::swap(values[begin + i], values[begin + draws.word() % (i + 1)]);
  }
}
}
#pragma GCC visibility pop

}  // namespace softwarp::libraries::torch
