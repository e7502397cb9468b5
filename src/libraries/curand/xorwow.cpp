// Marsaglia's xorshift generator plus a Weyl sequence. Threads start 2^67 draws apart.
#include <bit>

#include "libraries/curand/threads.h"
#include "libraries/curand/variates.h"

namespace softwarp::libraries::curand {
namespace {

constexpr int kThreads = 4096, kLog2Spacing = 67;
constexpr uint32_t kWeylStep = 362437;
constexpr uint64_t kSeedSpacing = 3133713;  // of CURAND_ORDERING_PSEUDO_SEEDED

using Words = std::array<uint32_t, 5>;

Words shifted(const Words& v) {
  const uint32_t t = v[0] ^ v[0] >> 2;
  return {v[1], v[2], v[3], v[4], v[4] ^ v[4] << 4 ^ t ^ t << 1};
}

// A step is linear over GF(2), so any number of steps is a matrix: the images of the 160 bits.
using Jump = std::array<Words, 160>;

Words jumped(const Jump& jump, const Words& v) {
  Words sum{};
  for (int word = 0; word < 5; ++word) {
    for (uint32_t rest = v[word]; rest != 0; rest &= rest - 1) {
      const Words& image = jump[32 * word + std::countr_zero(rest)];
      for (int i = 0; i < 5; ++i) sum[i] ^= image[i];
    }
  }
  return sum;
}

const Jump& jump_by_power_of_two(int exponent) {
  static const Jump* const jumps = [] {
    auto* made = new Jump[kLog2Spacing + 1];
    for (int bit = 0; bit < 160; ++bit) {
      Words unit{};
      unit[bit / 32] = 1u << bit % 32;
      made[0][bit] = shifted(unit);
    }
    for (int k = 0; k < kLog2Spacing; ++k)
      for (int bit = 0; bit < 160; ++bit) made[k + 1][bit] = jumped(made[k], made[k][bit]);
    return made;
  }();
  return jumps[exponent];
}

struct Xorwow {
  Xorwow(uint64_t seed, uint64_t skipped) {
    const uint32_t low = 1099087573u * (static_cast<uint32_t>(seed) ^ 0xaad26b49);
    const uint32_t high = 2591861531u * (static_cast<uint32_t>(seed >> 32) ^ 0xf7dcefdd);
    v = {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low};
    weyl = 6615241 + low + high + kWeylStep * static_cast<uint32_t>(skipped);
    for (; skipped != 0; skipped &= skipped - 1)
      v = jumped(jump_by_power_of_two(std::countr_zero(skipped)), v);
  }

  uint32_t bits() {
    v = shifted(v);
    weyl += kWeylStep;
    return v[4] + weyl;
  }
  float uniform() { return curand::uniform(bits()); }
  double uniform_double() {
    const uint32_t low = bits();
    return curand::uniform_double(low, bits());
  }
  std::array<float, 2> normals() {
    const float u = uniform();
    return box_muller(u, uniform());
  }
  std::array<double, 2> normal_doubles() {
    const double u = uniform_double();
    return box_muller(u, uniform_double());
  }

  Words v;
  uint32_t weyl;
};

}  // namespace

std::unique_ptr<Sequence> make_xorwow(uint64_t seed, uint64_t offset, bool seeds_each_thread) {
  std::vector engines(kThreads, Xorwow(seed, offset / kThreads));
  for (int t = 1; t < kThreads; ++t) {
    if (seeds_each_thread) {
      engines[t] = Xorwow(seed + t * kSeedSpacing, offset / kThreads);
    } else {
      engines[t].v = jumped(jump_by_power_of_two(kLog2Spacing), engines[t - 1].v);
    }
  }
  return std::make_unique<ItemSequence<Xorwow>>(std::move(engines), offset);
}

}  // namespace softwarp::libraries::curand
