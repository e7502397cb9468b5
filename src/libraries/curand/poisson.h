// Poisson's distribution as cuRAND draws it.
#pragma once

#include <cstdint>
#include <vector>

namespace softwarp::libraries::curand {

inline constexpr double kLargestLambda = 400000;

enum class PoissonMethod : uint8_t { Histogram, Inversion, Gaussian };

// For a curandRngType_t.
PoissonMethod poisson_method(int type, double lambda);

// Every count whose probability does not underflow.
struct Probabilities {
  explicit Probabilities(double lambda);

  uint32_t first = 0;
  std::vector<double> shares;
};

// The first count at which the distribution function reaches a uniform u.
class Inversion {
 public:
  explicit Inversion(double lambda);
  uint32_t count_for(double u) const;

 private:
  Probabilities sums_;
};

// Marsaglia's square histogram, a form of the alias method. A uniform u falls into one of equal
// bins, and stands for that bin's count if it is below the bin's threshold, or else for its alias.
struct SquareHistogram {
  explicit SquareHistogram(double lambda);

  uint32_t count_for(double u) const;

  uint32_t first = 0;  // the count of bin 0
  std::vector<double> thresholds;
  std::vector<uint32_t> aliases;
};

}  // namespace softwarp::libraries::curand
