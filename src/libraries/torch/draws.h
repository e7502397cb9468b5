// The random numbers of one thread of one of PyTorch's kernels, as cuRAND's device API gives them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "libraries/curand/philox.h"
#include "libraries/curand/variates.h"

namespace softwarp::libraries::torch {

// A generator's state at a launch. The offset counts words, and is a multiple of 4.
struct Seed {
  uint64_t seed, offset;

  std::array<uint32_t, 4> block(uint64_t thread, uint64_t index) const {
    return curand::philox(seed, thread, offset / 4 + index);
  }
};

class Draws {
 public:
  Draws(Seed seed, uint64_t thread) : seed_(seed), thread_(thread) {}

  uint32_t word() {
    if (taken_ % 4 == 0) block_ = seed_.block(thread_, taken_ / 4);
    return block_[taken_++ % 4];
  }
  float uniform() { return curand::uniform(word()); }
  double uniform_double() {
    const uint32_t low = word();
    return curand::uniform_double(low, word());
  }
  // Normal numbers come in pairs, and the second is kept.
  float normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    const float radius = uniform();
    const auto pair = curand::box_muller(radius, uniform());
    spare_ = pair[1];
    return pair[0];
  }

 private:
  Seed seed_;
  uint64_t thread_, taken_ = 0;
  std::array<uint32_t, 4> block_{};
  std::optional<float> spare_;
};

}  // namespace softwarp::libraries::torch
