// Random bits as uniform and normal variates. The formulas are those of cuRAND's device API.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "libraries/curand/sequence.h"

namespace softwarp::libraries::curand {

// All of these lie in (0, 1].
inline float uniform(uint32_t bits) { return static_cast<float>(bits) * 0x1p-32f + 0x1p-33f; }
inline float uniform(uint64_t bits) { return uniform(static_cast<uint32_t>(bits >> 32)); }
inline double uniform_double(uint32_t bits) { return bits * 0x1p-32 + 0x1p-32; }
inline double uniform_double(uint64_t bits) {
  return static_cast<double>(static_cast<int64_t>(bits >> 11)) * 0x1p-53 + 0x1p-54;
}
inline double uniform_double(uint32_t low, uint32_t high) {
  return uniform_double((low ^ uint64_t{high} << 21) << 11);
}

// Two normal variates from two uniform ones, by Box and Muller's method.
template <class T>
std::array<T, 2> box_muller(T u, T v) {
  const T radius = std::sqrt(-2 * std::log(u)), angle = 2 * std::numbers::pi_v<T> * v;
  return {radius * std::sin(angle), radius * std::cos(angle)};
}

// One normal variate from one draw, by the inverse of the distribution function.
template <class T, class Word>
T inverse_normal(Word bits);

// Fills a request of a sequence that spends one draw on each value. `run(out, convert)` stores
// `convert(draw)` for each.
template <class Word, class Run>
void fill_draw_by_draw(const Request& request, const Run& run) {
  const auto with = [&](auto convert) {
    run(static_cast<decltype(convert(Word{}))*>(request.out), convert);
  };
  const auto high = [](Word bits) { return static_cast<uint32_t>(bits >> (8 * sizeof bits - 32)); };
  switch (request.draw) {
    case Draw::Bits:
      return with(high);
    case Draw::LongBits:
      return with([](Word bits) { return bits; });
    case Draw::Uniform:
      return with([](Word bits) { return uniform(bits); });
    case Draw::UniformDouble:
      return with([](Word bits) { return uniform_double(bits); });
    case Draw::Normal:
      return with([](Word bits) { return inverse_normal<float>(bits); });
    case Draw::NormalDouble:
      return with([](Word bits) { return inverse_normal<double>(bits); });
    case Draw::NormalAsCount:
      return with([&](Word bits) { return request.to_count(inverse_normal<double>(high(bits))); });
  }
}

}  // namespace softwarp::libraries::curand
