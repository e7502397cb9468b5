// Random choices that depend on the seed alone, and values that find mistakes.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>

namespace softwarp::differential {

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  uint64_t bits() { return random_(); }
  uint32_t below(size_t limit) { return bits() % limit; }
  bool one_in(uint32_t count) { return below(count) == 0; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class Range>
  auto& among(Range& range) {
    return range[below(std::size(range))];
  }

  // Near the ends of the types, and small.
  template <class Bits>
  Bits integer() {
    if (one_in(3)) return one_of<Bits>({0, 1, 2, 3, 4, 5, 7, 8, 15, 16, 31, 32, 33, 63, 64});
    constexpr uint32_t kWidth = 8 * sizeof(Bits);
    if (one_in(2)) return static_cast<Bits>(bits()) >> below(kWidth);
    const auto edge = one_of<Bits>(
        {0, Bits{1} << (kWidth - 1), Bits{1} << kWidth / 2, Bits{1} << (kWidth / 2 - 1)});
    return edge - one_of<Bits>({0, 1, 1, 2, 16, 32, 100});
  }

  // Zeros, denormals, infinities, NaNs of every payload, ties, and the limits of conversions.
  template <class Bits>
  Bits real() {
    constexpr uint32_t kFractionBits = sizeof(Bits) == 4 ? 23 : 52;
    constexpr Bits kTop = sizeof(Bits) == 4 ? 0xff : 0x7ff, kBias = kTop / 2;
    constexpr Bits kOnes = (Bits{1} << kFractionBits) - 1;
    const Bits any = bits();
    const auto exponent = one_of<Bits>({0,
                                        0,
                                        1,
                                        kTop,
                                        kTop,
                                        kTop,
                                        kTop - 1,
                                        kBias,
                                        kBias,
                                        kBias - 1,
                                        kBias + any % 8,
                                        kBias - any % 26,
                                        kBias + 15,
                                        kBias + kFractionBits,
                                        kBias + 31,
                                        kBias + 32,
                                        kBias + 63,
                                        kBias + 64,
                                        kBias - 126,
                                        kBias + 127,
                                        any % kTop});
    const auto fraction = one_of<Bits>({0, 0, 1, kOnes, kOnes / 2 + 1, Bits(bits()), Bits(bits()),
                                        Bits(bits() << (kFractionBits - 11))});
    return Bits{below(2)} << (8 * sizeof(Bits) - 1) | exponent << kFractionBits |
           (fraction & kOnes);
  }

  // Two words, or one pair, of either kind.
  uint64_t data() {
    if (one_in(2)) return one_in(4) ? integer<uint64_t>() : real<uint64_t>();
    const uint64_t low = one_in(3) ? integer<uint32_t>() : real<uint32_t>();
    return low | uint64_t{one_in(3) ? integer<uint32_t>() : real<uint32_t>()} << 32;
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace softwarp::differential
