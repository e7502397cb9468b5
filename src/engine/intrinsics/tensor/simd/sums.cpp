// A fused sum cuts each exact product, and C, toward zero at a fixed number of bits below the
// largest exponent among them, and adds them exactly. An f32 result is then cut toward zero, and an
// f16 result is rounded to nearest.
//
// So a first pass finds the largest exponents, and a second scales each product until the last bit
// that counts is 1, and converts it to an integer. A tile with extreme numbers takes that second
// pass in f64.
#include "engine/intrinsics/tensor/simd/sums.h"

#include <cmath>

#include "ir/number_format.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {
namespace {

using ir::Element;

constexpr int32_t kCanonicalNan = INT32_MAX;
constexpr int32_t kBias = ir::kSingle.bias();
constexpr int32_t kFractionBits = ir::kSingle.fraction_bits;
// Between these exponents, f32 holds every product that matters, and the result is normal.
constexpr int32_t kLeastFastExponent = -100;
constexpr int32_t kMostFastExponent = 120;
// No product of numbers other than zero has a smaller one.
constexpr int32_t kLeastExponent = kExponentOfZero / 2;

// How many vectors of 16 lanes the registers hold.
#ifdef __AVX512F__
constexpr uint32_t kRegisters = 32;
#else
constexpr uint32_t kRegisters = 8;
#endif

// A bit for each pair of terms.
using Pairs = uint64_t;

constexpr Pairs first_pairs(uint32_t count) {
  return count >= 64 ? ~Pairs{} : (Pairs{1} << count) - 1;
}

template <class Visit>
[[gnu::always_inline]] inline void for_each_pair(Pairs pairs, Visit visit) {
  for (; pairs != 0; pairs &= pairs - 1) visit(static_cast<size_t>(__builtin_ctzll(pairs)));
}

// Calls `visit` with each index, in straight code.
template <uint32_t kCount, class Visit>
[[gnu::always_inline]] inline void unrolled(Visit visit) {
#pragma unroll
  for (uint32_t i = 0; i < kCount; ++i) [[clang::always_inline]]
    visit(i);
}

template <class V, class T>
[[gnu::always_inline]] inline V all(T value) {
  return value - V{};
}

Floats power_of_two(Ints exponents) { return as<Floats>((exponents + kBias) << kFractionBits); }

// Exponents beyond f64's belong to zeros and to numbers that are not finite.
Doubles wide_power_of_two(Ints exponents) {
  constexpr int32_t kMost = 700;
  const Ints fields = min(max(exponents, all<Ints>(-kMost)), all<Ints>(kMost)) + ir::kDouble.bias();
  return as<Doubles>(convert<Vector<int64_t, kWidth>>(fields) << ir::kDouble.fraction_bits);
}

Ints with_canonical_nans(Ints bits) {
  return (bits & INT32_MAX) > static_cast<int32_t>(ir::kSingle.infinity())
             ? all<Ints>(kCanonicalNan)
             : bits;
}

// The fused sums of one tile.
class FusedSum {
 public:
  FusedSum(const ir::MatrixProduct& form, SumRule rule, const LeftFactor& a, const RightFactor& b)
      : form_(form),
        a_(a),
        b_(b),
        is_half_(form.c == Element::F16),
        bits_(rule.bits),
        least_((is_half_ ? ir::kHalf : ir::kSingle).min_exponent()),
        floor_(least_ - rule.underflow),
        kept_(bits_ < kFractionBits ? -1 << (kFractionBits - bits_) : -1) {}

  void add_to(Tile& tile, Pairs pairs) const {
    Tile tops;
    find_largest_exponents(pairs, tops);
    bool is_done = false;
    if (form_.scale_count != 0) {
      is_done = add_in_integers<false, true>(tile, pairs, tops);
    } else {
      is_done = is_half_ ? add_in_integers<true, false>(tile, pairs, tops)
                         : add_in_integers<false, false>(tile, pairs, tops);
    }
    if (!is_done) add_in_doubles(tile, pairs, tops);
  }

  // fp4: each 16 stored terms are summed exactly and scaled. These sums are the terms of a fused
  // sum, with the exponents of their scales.
  void add_groups_to(Tile& tile) const {
    constexpr int32_t kBits = 35;
    const uint32_t size = form_.is_sparse ? 32 : 16;
    const uint32_t groups = a_.terms / size;
    Tile exponents[kMostScales];
    for (uint32_t group = 0; group < groups; ++group)
      find_largest_exponents(first_pairs(size / 2) << (group * size / 2), exponents[group]);

    for (uint32_t column = 0; column < kTileColumns; ++column) {
      Floats sums[kMostScales];
      Ints top = exponent_of(tile[column]);
      for (uint32_t group = 0; group < groups; ++group) {
        Floats even{}, odd{};
        for (uint32_t k = group * size; k < (group + 1) * size; k += 2) {
          even = __builtin_elementwise_fma(a_.values[k], all<Floats>(b_.values[column][k]), even);
          odd = __builtin_elementwise_fma(a_.values[k + 1], all<Floats>(b_.values[column][k + 1]),
                                          odd);
        }
        const auto [significand, exponent] = scale(column, group * form_.scale_count / groups);
        sums[group] = (even + odd) * significand;
        Ints& own = exponents[group][column];
        own = own < kLeastExponent ? own : exponent;
        top = max(top, own);
      }
      Doubles sum = cut(as<Floats>(tile[column]), kBits - top);
      for (uint32_t group = 0; group < groups; ++group)
        sum += cut(sums[group], exponents[group][column] + kBits - top);
      tile[column] = round(sum * wide_power_of_two(top - kBits));
    }
  }

 private:
  [[gnu::always_inline]] Scale<Floats, Ints> scale(uint32_t column, uint32_t block) const {
    const Scale<float, int32_t>& of_b = b_.scales[column][block];
    return {a_.scales[block].significand * of_b.significand,
            a_.scales[block].exponent + of_b.exponent};
  }

  // Of C. A number that is not finite has the next after the largest.
  [[gnu::always_inline]] Ints exponent_of(Ints c) const {
    const Words doubled = as<Words>(c) << 1;
    const Ints exponent = as<Ints>(doubled >> (kFractionBits + 1)) - kBias;
    return doubled == 0 ? all<Ints>(int32_t{kExponentOfZero}) : max(exponent, all<Ints>(least_));
  }

  // Among the products of each sum, without their block scales.
  void find_largest_exponents(Pairs pairs, Tile& tops) const {
    constexpr uint32_t kTogether = kRegisters > 8 ? 8 : 4;
    for (uint32_t first = 0; first < kTileColumns; first += kTogether) {
      ShortPairs largest[kTogether];
      unrolled<kTogether>([&](uint32_t i) { largest[i] = ShortPairs{} + INT16_MIN; });
      for_each_pair(pairs, [&](size_t pair) __attribute__((always_inline)) {
        unrolled<kTogether>([&](uint32_t i) {
          const Ints of_b = all<Ints>(load<int32_t>(&b_.exponents[first + i][2 * pair]));
          largest[i] = max(largest[i], a_.exponents[pair] + as<ShortPairs>(of_b));
        });
      });
      unrolled<kTogether>([&](uint32_t i) {
        const auto lower = as<ShortPairs>(as<Words>(largest[i]) << 16);
        tops[first + i] = as<Ints>(max(largest[i], lower)) >> 16;
      });
    }
  }

  // Adds the products, each multiplied by its sum's factor and cut. Sums wrap.
  void add_cut_products(Pairs pairs, const Floats* factors, Words* sums) const {
    constexpr uint32_t kTogether = kRegisters / 4;
    for (uint32_t first = 0; first < kTileColumns; first += kTogether) {
      Words part[kTogether];
      unrolled<kTogether>([&](uint32_t i) { part[i] = sums[first + i]; });
      for_each_pair(pairs, [&](size_t pair) __attribute__((always_inline)) {
        unrolled<2 * kTogether>([&](uint32_t at) {
          const size_t k = 2 * pair + at / kTogether, i = at % kTogether;
          part[i] += to_integers(a_.values[k] * b_.values[first + i][k] * factors[first + i]);
        });
      });
      unrolled<kTogether>([&](uint32_t i) { sums[first + i] = part[i]; });
    }
  }

  [[gnu::always_inline]] static Words to_integers(Floats numbers) {
    return as<Words>(convert<Ints>(numbers));
  }
  [[gnu::always_inline]] static Words magnitude_of(Words sum) {
    return as<Words>(__builtin_elementwise_abs(as<Ints>(sum)));
  }

  // False, with the tile unchanged, if a number is extreme. A scaled product is below 2^27 and C
  // below 2^26, so a sum of 16 and C that wraps ends within 2^26 of the integers' limits.
  template <bool kIsHalf, bool kIsScaled>
  bool add_in_integers(Tile& tile, Pairs pairs, const Tile& tops) const {
    const Ints least = all<Ints>(kIsHalf ? floor_ : kLeastFastExponent);
    Floats units[kTileColumns], factors[kTileColumns];
    Words sums[kTileColumns];
    Ints highest{};
    Words lowest = ~Words{};  // over kLeastExponent
    for (uint32_t column = 0; column < kTileColumns; ++column) {
      const Ints shift = kIsScaled ? scale(column, 0).exponent : Ints{};
      const Ints top = max(tops[column] + shift, exponent_of(tile[column]));
      highest = max(highest, top);
      lowest = min(lowest, as<Words>(top - kLeastExponent));
      const Ints last = max(top, least) - bits_;
      units[column] = power_of_two(last);
      factors[column] = power_of_two(-last);
      sums[column] = to_integers(as<Floats>(tile[column]) * factors[column]);
      if (kIsScaled)
        factors[column] = power_of_two(min(max(shift - last, all<Ints>(-kBias)), all<Ints>(kBias)));
    }
    if (__builtin_reduce_or((kMostFastExponent - highest) |
                            as<Ints>((lowest >> 1) - (kLeastFastExponent - kLeastExponent) / 2)) <
        0)
      return false;

    const Pairs first_16 = form_.is_sparse ? first_pairs(16) : first_pairs(8);
    const bool is_long = __builtin_popcountll(pairs) > __builtin_popcountll(first_16);
    add_cut_products(is_long ? pairs & first_16 : pairs, factors, sums);
    Words peak{};
    if (is_long) {
      Words more[kTileColumns]{};
      add_cut_products(pairs & ~first_16, factors, more);
      for (uint32_t column = 0; column < kTileColumns; ++column) {
        const Words both = sums[column] + more[column];
        const Words overflow = (sums[column] ^ both) & (more[column] ^ both) & 1U << 31;
        peak = max(peak, magnitude_of(sums[column]) | overflow);
        sums[column] = both;
      }
    }
    for (const Words& sum : sums) peak = max(peak, magnitude_of(sum));
    if (__builtin_reduce_max(peak) >= (1U << 31) - (1U << 26)) return false;

    const int32_t kept = kept_;
    for (uint32_t column = 0; column < kTileColumns; ++column) {
      const Ints magnitude = as<Ints>(magnitude_of(sums[column]));
      // Without the bit that follows the first 24, rounding to nearest cuts.
      const Floats cut = convert<Floats>(magnitude & ~(magnitude >> 24));
      const Ints bits = as<Ints>(cut * units[column]) | (as<Ints>(sums[column]) & INT32_MIN);
      tile[column] = kIsHalf ? round_to_half(bits, convert<Ints>(cut) != magnitude) : bits & kept;
    }
    return true;
  }

  // From the f32 next toward zero.
  [[gnu::always_inline]] static Ints round_to_half(Ints bits, Ints is_inexact) {
    return as<Ints>(convert<Floats>(convert<Halves>(as<Floats>(bits | (is_inexact & 1)))) + 0.0F);
  }

  [[gnu::always_inline]] static Doubles cut(Floats numbers, Ints exponents) {
    return __builtin_elementwise_trunc(convert<Doubles>(numbers) * wide_power_of_two(exponents));
  }

  [[gnu::always_inline]] Ints round(Doubles sum) const {
    const Doubles exact = __builtin_elementwise_abs(sum);
    const Floats nearest = convert<Floats>(sum);
    const Doubles rounded = convert<Doubles>(__builtin_elementwise_abs(nearest));
    // Only a sum of 2^128 or more becomes infinite.
    const Ints bits = as<Ints>(nearest) + convert<Ints>((rounded > exact) & (exact < 0x1p128));
    const Ints is_inexact = convert<Ints>((rounded != exact) & (exact < 0x1p127));
    const Ints result =
        is_half_ ? round_to_half(bits, is_inexact) : with_canonical_nans(bits) & kept_;
    return with_canonical_nans(as<Ints>(as<Floats>(result) + 0.0F));
  }

  // Any numbers.
  [[gnu::noinline]] void add_in_doubles(Tile& tile, Pairs pairs, const Tile& tops) const {
    for (uint32_t column = 0; column < kTileColumns; ++column) {
      const auto [significand, shift] =
          form_.scale_count != 0 ? scale(column, 0) : Scale<Floats, Ints>{all<Floats>(1.0F), {}};
      Ints top = tops[column];
      // The exponent of an infinity must not count where a sparse A leaves its term out.
      if (form_.is_sparse) top = largest_present_exponent(pairs, column);
      top = max(max(top + shift, exponent_of(tile[column])), all<Ints>(floor_));
      const Doubles factor = wide_power_of_two(bits_ - top + shift) * convert<Doubles>(significand);
      Doubles sum = cut(as<Floats>(tile[column]), bits_ - top);
      for_each_pair(pairs, [&](size_t pair) {
        for (const size_t k : {2 * pair, 2 * pair + 1}) {
          const Floats of_b =
              exponents_of_a(k) == kExponentOfAbsent ? Floats{} : all<Floats>(b_.values[column][k]);
          sum += __builtin_elementwise_trunc(convert<Doubles>(a_.values[k]) *
                                             convert<Doubles>(of_b) * factor);
        }
      });
      tile[column] = round(sum * wide_power_of_two(top - bits_));
    }
  }

  [[gnu::always_inline]] Ints exponents_of_a(size_t k) const {
    return as<Ints>(a_.exponents[k / 2]) << (k % 2 == 0 ? 16 : 0) >> 16;
  }

  Ints largest_present_exponent(Pairs pairs, uint32_t column) const {
    Ints top = all<Ints>(int32_t{kExponentOfZero});
    for_each_pair(pairs, [&](size_t pair) {
      for (const size_t k : {2 * pair, 2 * pair + 1}) {
        const Ints of_a = exponents_of_a(k);
        top = of_a == kExponentOfAbsent ? top : max(top, of_a + b_.exponents[column][k]);
      }
    });
    return top;
  }

  const ir::MatrixProduct& form_;
  const LeftFactor& a_;
  const RightFactor& b_;
  bool is_half_;
  int32_t bits_;
  int32_t least_;  // C's least exponent
  int32_t floor_;  // the largest exponent counts as at least this
  int32_t kept_;   // the bits of an f32 result
};

void add_floats(const ir::MatrixProduct& form, SumRule rule, const LeftFactor& a,
                const RightFactor& b, Tile& tile) {
  const FusedSum sum(form, rule, a, b);
  if (form.a == Element::E2M1) return sum.add_groups_to(tile);
  const Pairs pairs = first_pairs(a.terms / 2);
  if (rule.is_split) {
    const Pairs first_turns = form.is_sparse ? 0x3333'3333'3333'3333 : 0x5555'5555'5555'5555;
    Tile products{};
    for (const Pairs turns : {first_turns, ~first_turns}) sum.add_to(products, pairs & turns);
    for (uint32_t i = 0; i < kTileColumns; ++i)
      tile[i] = with_canonical_nans(as<Ints>(as<Floats>(tile[i]) + as<Floats>(products[i])));
    return;
  }
  const uint32_t step = form.is_sparse ? rule.terms : rule.terms / 2;
  for (uint32_t first = 0; first < a.terms / 2; first += step)
    sum.add_to(tile, pairs & first_pairs(step) << first);
}

// These sums stay below 2^24, so f32 is exact.
void add_integers(const ir::MatrixProduct& form, const LeftFactor& a, const RightFactor& b,
                  Tile& tile) {
  constexpr uint32_t kTogether = kRegisters > 8 ? 8 : 4;
  for (uint32_t first = 0; first < kTileColumns; first += kTogether) {
    Floats sums[kTogether]{};
    for (uint32_t k = 0; k < a.terms; ++k) {
      unrolled<kTogether>([&](uint32_t i) {
        sums[i] =
            __builtin_elementwise_fma(a.values[k], all<Floats>(b.values[first + i][k]), sums[i]);
      });
    }
    unrolled<kTogether>([&](uint32_t i) {
      const Ints products = convert<Ints>(sums[i]);
      Ints& sum = tile[first + i];
      sum = form.saturates ? __builtin_elementwise_add_sat(sum, products)
                           : as<Ints>(as<Words>(sum) + as<Words>(products));
    });
  }
}

}  // namespace

void add_product(const ir::MatrixProduct& form, SumRule rule, const LeftFactor& a,
                 const RightFactor& b, Tile& tile) {
  form.c == Element::S32 ? add_integers(form, a, b, tile) : add_floats(form, rule, a, b, tile);
}

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
