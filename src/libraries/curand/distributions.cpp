// Discrete distributions for the device API, which reads these structures in device memory.
#include <cmath>

#include "device/stream/region.h"
#include "libraries/curand/library.h"
#include "libraries/curand/poisson.h"

// It needs curand.h before it.
#include <curand_discrete.h>

namespace softwarp::libraries::curand {
namespace {

// The start of one allocation. The thresholds and the aliases follow.
struct Tables {
  curandDiscreteDistribution_st distribution;
  curandDistributionM2Shift_st shift;
  curandHistogramM2_st histogram;
};

void upload(void* to, const void* from, size_t size) {
  api::services::copy(nullptr, device::Box::bytes(to, size), {api::address_of(from)}, false);
}

}  // namespace

SOFTWARP_ENTRY(curandCreatePoissonDistribution, double lambda,
               curandDiscreteDistribution_t* distribution) {
  require(distribution != nullptr, CURAND_STATUS_NOT_INITIALIZED);
  require(lambda > 0 && lambda <= kLargestLambda);
  const bool is_square =
      poisson_method(CURAND_RNG_PSEUDO_XORWOW, lambda) == PoissonMethod::Histogram;
  const SquareHistogram square(lambda);
  const auto bins = static_cast<unsigned>(square.aliases.size());
  auto* tables = static_cast<Tables*>(
      api::services::allocate(sizeof(Tables) + bins * (sizeof(double) + sizeof(unsigned))));
  auto* thresholds = reinterpret_cast<double*>(tables + 1);
  auto* aliases = reinterpret_cast<unsigned*>(thresholds + bins);
  const Tables start{{.M2 = &tables->shift,
                      .stddev = std::sqrt(lambda),
                      .mean = lambda,
                      .method = is_square ? CURAND_M2 : CURAND_DISCRETE_GAUSS},
                     {.histogram = &tables->histogram, .shift = square.first, .length = bins},
                     {.V = thresholds, .K = aliases}};
  upload(tables, &start, sizeof start);
  upload(thresholds, square.thresholds.data(), bins * sizeof(double));
  upload(aliases, square.aliases.data(), bins * sizeof(unsigned));
  api::services::synchronize();
  out(distribution) = &tables->distribution;
}

SOFTWARP_ENTRY(curandDestroyDistribution, curandDiscreteDistribution_t distribution) {
  require(distribution != nullptr, CURAND_STATUS_NOT_INITIALIZED);
  api::services::release(distribution);
}

}  // namespace softwarp::libraries::curand
