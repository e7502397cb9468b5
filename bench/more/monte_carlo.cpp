// The C library offers its vector exp, log and cos only under this flag.
// c++: -ffast-math
#include <algorithm>
#include <cmath>

#include "workload.h"

static inline float uniform(std::uint64_t& state) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (static_cast<int>(state >> 40) + 1) * 0x1p-24f;
}

static void simulate(const std::uint64_t* seeds, float* payoffs, float spot, float strike,
                     float drift, float spread, int steps, int paths) {
  constexpr int batch = 64;
#pragma omp parallel for
  for (int first = 0; first < paths; first += batch) {
    const int count = std::min(batch, paths - first);
    std::uint64_t state[batch];
    float price[batch], sum[batch] = {};
    std::copy_n(seeds + first, count, state);
    std::fill_n(price, count, spot);
    for (int step = 0; step < steps; ++step) {
#pragma omp simd
      for (int i = 0; i < count; ++i) {
        const float radius = std::sqrt(-2 * std::log(uniform(state[i])));
        const float normal = radius * std::cos(6.2831853f * uniform(state[i]));
        price[i] *= std::exp(drift + spread * normal);
        sum[i] += price[i];
      }
    }
    for (int i = 0; i < count; ++i) payoffs[first + i] = std::max(sum[i] / steps - strike, 0.0f);
  }
}

void bench::define(Workload& work) {
  const int paths = 20'000, steps = 52;
  const float spot = 100, strike = 95, drift = -0.0005f, spread = 0.04f;
  auto* seeds = work.input<std::uint64_t>(paths);
  float* payoffs = work.output<float>(paths, {.absolute = 2e-3});
  std::generate_n(seeds, paths, [] { return random_bits() * 0x9e3779b97f4a7c15u; });
  work.launch("monte_carlo", {ceil_div(paths, 128)}, {128}, seeds, payoffs, spot, strike, drift,
              spread, steps, paths);
  work.openmp = [=] { simulate(seeds, payoffs, spot, strike, drift, spread, steps, paths); };
}
