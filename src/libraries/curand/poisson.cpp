#include "libraries/curand/poisson.h"

#include <curand.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace softwarp::libraries::curand {

PoissonMethod poisson_method(int type, double lambda) {
  using enum PoissonMethod;
  if (type >= CURAND_RNG_QUASI_SOBOL64) return lambda < 2000 ? Inversion : Gaussian;
  const bool is_quasi = type >= CURAND_RNG_QUASI_DEFAULT;
  if (!is_quasi && type != CURAND_RNG_PSEUDO_MTGP32) return lambda < 2000 ? Histogram : Gaussian;
  return lambda < (is_quasi ? 10 : 32) ? Histogram : lambda <= 8000 ? Inversion : Gaussian;
}

Probabilities::Probabilities(double lambda) {
  for (uint32_t k = 0;; ++k) {
    int sign;
    const double share = std::exp(k * std::log(lambda) - lambda - lgamma_r(k + 1.0, &sign));
    if (share > 0) {
      shares.push_back(share);
    } else if (shares.empty()) {
      first = k + 1;
    } else {
      break;
    }
  }
}

Inversion::Inversion(double lambda) : sums_(lambda) {
  std::partial_sum(sums_.shares.begin(), sums_.shares.end(), sums_.shares.begin());
}

uint32_t Inversion::count_for(double u) const {
  const std::vector<double>& sums = sums_.shares;
  return sums_.first +
         (std::lower_bound(sums.begin(), sums.end(), std::min(u, sums.back())) - sums.begin());
}

// The order in which bins are filled decides which draws give which counts, so it is cuRAND's.
SquareHistogram::SquareHistogram(double lambda) {
  Probabilities probabilities(lambda);
  std::vector<double>& shares = probabilities.shares;
  first = probabilities.first;
  const auto bins = static_cast<int>(shares.size());
  const double width = 1.0 / bins;
  for (int i = 0; i < bins; ++i) {
    thresholds.push_back((i + 1) * width);
    aliases.push_back(i);
  }
  // In upward passes, each bin that is short takes the rest from the last one that has too much.
  int donor = bins - 1;
  for (bool has_moved = true; has_moved;) {
    has_moved = false;
    for (int i = 0; i < bins; ++i) {
      if (shares[i] >= width) continue;
      while (donor >= 0 && shares[donor] <= width) --donor;
      if (donor < 0) return;
      aliases[i] = donor;
      thresholds[i] = i * width + shares[i];
      shares[donor] -= width - shares[i];
      shares[i] = width;
      has_moved = true;
    }
  }
}

uint32_t SquareHistogram::count_for(double u) const {
  const size_t bins = aliases.size();
  const size_t bin = std::min(static_cast<size_t>(u * static_cast<double>(bins)), bins - 1);
  return first + (u < thresholds[bin] ? bin : aliases[bin]);
}

}  // namespace softwarp::libraries::curand
