// Philox4x32-10 of Salmon and others: a keyed permutation of (counter, thread).
#pragma once

#include <array>
#include <cstdint>

namespace softwarp::libraries::curand {

inline std::array<uint32_t, 4> philox(uint64_t seed, uint64_t thread, uint64_t counter,
                                      uint32_t rounds = 10) {
  const auto low = [](uint64_t x) { return static_cast<uint32_t>(x); };
  const auto high = [](uint64_t x) { return static_cast<uint32_t>(x >> 32); };
  std::array<uint32_t, 4> x{low(counter), high(counter), low(thread), high(thread)};
  for (uint32_t round = 0; round < rounds; ++round) {
    const uint64_t p = uint64_t{0xd2511f53} * x[0], q = uint64_t{0xcd9e8d57} * x[2];
    x = {high(q) ^ x[1] ^ (low(seed) + round * 0x9e3779b9), low(q),
         high(p) ^ x[3] ^ (high(seed) + round * 0xbb67ae85), low(p)};
  }
  return x;
}

}  // namespace softwarp::libraries::curand
