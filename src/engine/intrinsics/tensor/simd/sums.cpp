// A fused sum cuts each exact product, and C, toward zero at a fixed number of bits below the
// largest exponent among them, and adds them exactly. An f32 result is then cut toward zero, and an
// f16 result is rounded to nearest.
//
// So a first pass finds the largest exponents, and a second scales each product until the last bit
// that counts is 1, and converts it to an integer. A tile with extreme numbers takes that second
// pass in f64. One with only small whole numbers and eighths, as in many tests, has nothing to cut.
#include "engine/intrinsics/tensor/simd/sums.h"

#include <cmath>
#include <optional>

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

// The lanes of one of the CPU's registers.
#ifdef __AVX512F__
constexpr uint32_t kLanesInRegister = 16;
#else
constexpr uint32_t kLanesInRegister = 8;
#endif

// For each sum of a tile, an exponent of the even terms and one of the odd terms.
using ExponentPairs = std::array<ShortPairs, kTileColumns>;

// Some pairs of terms, with a bit for each. A visitor gets their distance from `start`.
struct SomePairs {
  static constexpr SomePairs first(uint32_t count) {
    return {count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1};
  }

  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) const {
    for (uint64_t rest = bits; rest != 0; rest &= rest - 1) [[clang::always_inline]]
      visit(static_cast<size_t>(__builtin_ctzll(rest)));
  }

  uint64_t bits;
  static constexpr size_t start = 0, kMostPairs = 64;
};

// The usual case, whose loops become straight code.
template <uint32_t kCount>
struct PairsInRow {
  explicit operator SomePairs() const { return {SomePairs::first(kCount).bits << start}; }

  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) const {
#pragma unroll
    for (size_t i = 0; i < kCount; ++i) [[clang::always_inline]]
      visit(i);
  }

  size_t start;
  static constexpr size_t kMostPairs = kCount;
};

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

// In the low half of each lane.
[[gnu::always_inline]] inline ShortPairs larger_half(ShortPairs pair) {
  return max(pair, as<ShortPairs>(as<Words>(pair) >> 16));
}

[[gnu::always_inline]] inline Ints larger_of(ShortPairs pair) {
  return as<Ints>(larger_half(pair)) << 16 >> 16;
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

  // `more` has the terms after the first 16.
  template <class Pairs>
  void add_to(Tile& tile, Pairs pairs, std::optional<Pairs> more = {}) const {
    ExponentPairs tops;
    find_largest_exponents(pairs, tops);
    if (more) {
      ExponentPairs others;
      find_largest_exponents(*more, others);
      for (uint32_t i = 0; i < kTileColumns; ++i) tops[i] = max(tops[i], others[i]);
    }
    Scaled scaled;
    if (scale_plain(tile, tops, scaled) || scale_any(tile, tops, scaled)) {
      add_cut_products(pairs, scaled.factors, scaled.sums);
      if ((!more || add_more(*more, scaled)) && finish(scaled, tile)) return;
    }
    add_in_doubles(tile, {SomePairs(pairs).bits | (more ? SomePairs(*more).bits : 0)}, tops);
  }

  // fp4: each 16 stored terms are summed exactly and scaled. These sums are the terms of a fused
  // sum, with the exponents of their scales.
  void add_groups_to(Tile& tile) const {
    constexpr int32_t kBits = 35;
    const uint32_t size = form_.is_sparse ? 32 : 16;
    const uint32_t groups = a_.terms / size;
    ExponentPairs exponents[kMostScales];
    for (uint32_t group = 0; group < groups; ++group)
      find_largest_exponents(SomePairs{SomePairs::first(size / 2).bits << (group * size / 2)},
                             exponents[group]);

    for (uint32_t column = 0; column < kTileColumns; ++column) {
      Floats sums[kMostScales];
      Ints powers[kMostScales];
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
        const Ints own = larger_of(exponents[group][column]);
        powers[group] = own < kLeastExponent ? own : exponent;
        top = max(top, powers[group]);
      }
      Doubles sum = cut(as<Floats>(tile[column]), kBits - top);
      for (uint32_t group = 0; group < groups; ++group)
        sum += cut(sums[group], powers[group] + kBits - top);
      tile[column] = round(sum * wide_power_of_two(top - kBits));
    }
  }

 private:
  // Sums in which 1 is the last bit that counts.
  struct Scaled {
    Floats factors[kTileColumns];  // of a product
    Floats units[kTileColumns];    // what 1 is worth
    Words sums[kTileColumns];
  };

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
  template <class Pairs>
  [[gnu::noinline]] void find_largest_exponents(Pairs pairs, ExponentPairs& tops) const {
    // A register's rows at a time, so that A's exponents need no loads.
    using Part = Vector<int16_t, 2 * kLanesInRegister>;
    constexpr size_t kParts = kWidth / kLanesInRegister;
    const RightFactor& right = b_;
    for (size_t part = 0; part < kParts; ++part) {
      Part a[Pairs::kMostPairs];
      pairs.for_each([&](size_t pair) {
        a[pair] = reinterpret_cast<const Part*>(&a_.exponents[pairs.start + pair])[part];
      });
#pragma nounroll
      for (size_t column = 0; column < kTileColumns; ++column) {
        const int16_t* const b = right.exponents[column] + 2 * pairs.start;
        Part largest = Part{} + INT16_MIN;
        pairs.for_each([&](size_t pair) {
          const auto of_b = all<Vector<int32_t, kLanesInRegister>>(load<int32_t>(b + 2 * pair));
          largest = max(largest, a[pair] + as<Part>(of_b));
        });
        reinterpret_cast<Part*>(&tops[column])[part] = largest;
      }
    }
  }

  // Starts the sums with C. False if the tile needs scale_any, which a sum of zeros does too.
  [[gnu::always_inline]] bool scale_plain(const Tile& tile, const ExponentPairs& tops,
                                          Scaled& scaled) const {
    if (is_half_ || form_.scale_count != 0) return false;
    // The high half of each lane means nothing.
    using Unsigned = Vector<uint16_t, 2 * kWidth>;
    const Ints bits = all<Ints>(kBias + bits_);
    Unsigned widest{};
#pragma unroll
    for (uint32_t column = 0; column < kTileColumns; ++column) {
      const auto field = as<ShortPairs>(as<Words>(tile[column]) << 1 >> (kFractionBits + 1));
      const ShortPairs top = max(larger_half(tops[column]), field - kBias);
      widest = max(widest, as<Unsigned>(top - kLeastFastExponent));
      scaled.factors[column] = as<Floats>((as<Words>(bits) - as<Words>(top)) << kFractionBits);
      scaled.units[column] =
          as<Floats>((2U * kBias << kFractionBits) - as<Words>(scaled.factors[column]));
      scaled.sums[column] = to_integers(as<Floats>(tile[column]) * scaled.factors[column]);
    }
    return !any((as<Ints>(widest) & 0xffff) > kMostFastExponent - kLeastFastExponent);
  }

  // False if a number is extreme.
  [[gnu::noinline]] bool scale_any(const Tile& tile, const ExponentPairs& tops,
                                   Scaled& scaled) const {
    const Ints least = all<Ints>(max(floor_, kLeastFastExponent));
    Ints highest{};
    Words lowest = ~Words{};  // over kLeastExponent
    for (uint32_t column = 0; column < kTileColumns; ++column) {
      const Ints shift = form_.scale_count != 0 ? scale(column, 0).exponent : Ints{};
      const Ints top = max(larger_of(tops[column]) + shift, exponent_of(tile[column]));
      highest = max(highest, top);
      lowest = min(lowest, as<Words>(top - kLeastExponent));
      const Ints last = min(max(top, least), all<Ints>(kMostFastExponent)) - bits_;
      scaled.units[column] = power_of_two(last);
      scaled.sums[column] = to_integers(as<Floats>(tile[column]) * power_of_two(-last));
      scaled.factors[column] =
          power_of_two(min(max(shift - last, all<Ints>(-kBias)), all<Ints>(kBias)));
    }
    return __builtin_reduce_max(highest) <= kMostFastExponent &&
           __builtin_reduce_min(lowest) >= kLeastFastExponent - kLeastExponent;
  }

  // Adds the products, each multiplied by its sum's factor and cut. Sums wrap.
  template <class Pairs>
  [[gnu::noinline]] void add_cut_products(Pairs pairs, const Floats* factors, Words* sums) const {
    const Floats* const a = a_.values + 2 * pairs.start;
    const RightFactor& right = b_;
#pragma nounroll
    for (size_t column = 0; column < kTileColumns; ++column) {
      const float* const b = right.values[column] + 2 * pairs.start;
      const Floats factor = factors[column];
      Words sum = sums[column];
      pairs.for_each([&](size_t pair) {
        sum += to_integers(a[2 * pair] * b[2 * pair] * factor);
        sum += to_integers(a[2 * pair + 1] * b[2 * pair + 1] * factor);
      });
      sums[column] = sum;
    }
  }

  [[gnu::always_inline]] static Words to_integers(Floats numbers) {
    return as<Words>(convert<Ints>(numbers));
  }
  [[gnu::always_inline]] static Words magnitude_of(Words sum) {
    return as<Words>(__builtin_elementwise_abs(as<Ints>(sum)));
  }

  // A scaled product is below 2^27 and C below 2^26. So a sum of 16 and C that has wrapped is
  // within 2^26 of the integers' limits.
  [[gnu::always_inline]] static bool may_have_wrapped(const Scaled& scaled, Words overflow = {}) {
    Words peak = overflow & 1U << 31;
    for (const Words& sum : scaled.sums) peak = max(peak, magnitude_of(sum));
    return any(peak >= (1U << 31) - (1U << 26));
  }

  // Up to 16 more terms. False if a sum may have wrapped.
  template <class Pairs>
  bool add_more(Pairs pairs, Scaled& scaled) const {
    Words more[kTileColumns]{};
    add_cut_products(pairs, scaled.factors, more);
    Words overflow{};
    for (uint32_t column = 0; column < kTileColumns; ++column) {
      const Words both = scaled.sums[column] + more[column];
      overflow |= (scaled.sums[column] ^ both) & (more[column] ^ both);
      more[column] = both;
    }
    if (may_have_wrapped(scaled, overflow)) return false;
    std::memcpy(scaled.sums, more, sizeof more);
    return true;
  }

  // False, with the tile unchanged, if a sum may have wrapped.
  [[gnu::always_inline]] bool finish(const Scaled& scaled, Tile& tile) const {
    if (may_have_wrapped(scaled)) return false;
    const auto write = [&](auto round) __attribute__((always_inline)) {
#pragma unroll
      for (uint32_t column = 0; column < kTileColumns; ++column) {
        const Words sum = scaled.sums[column];
        const Ints magnitude = as<Ints>(magnitude_of(sum));
        // Without the bit that follows the first 24, rounding to nearest cuts.
        const Floats cut = convert<Floats>(magnitude & ~(magnitude >> 24));
        const Ints bits = as<Ints>(cut * scaled.units[column]) | (as<Ints>(sum) & INT32_MIN);
        [[clang::always_inline]] tile[column] = round(bits, convert<Ints>(cut) != magnitude);
      }
    };
    if (is_half_) {
      write([](Ints bits, Ints is_inexact) { return round_to_half(bits, is_inexact); });
    } else {
      write([kept = kept_](Ints bits, Ints) { return bits & kept; });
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
  [[gnu::noinline]] void add_in_doubles(Tile& tile, SomePairs pairs,
                                        const ExponentPairs& tops) const {
    for (uint32_t column = 0; column < kTileColumns; ++column) {
      const auto [significand, shift] =
          form_.scale_count != 0 ? scale(column, 0) : Scale<Floats, Ints>{all<Floats>(1.0F), {}};
      Ints top = larger_of(tops[column]);
      // The exponent of an infinity must not count where a sparse A leaves its term out.
      if (form_.is_sparse) top = largest_present_exponent(pairs, column);
      top = max(max(top + shift, exponent_of(tile[column])), all<Ints>(floor_));
      const Doubles factor = wide_power_of_two(bits_ - top + shift) * convert<Doubles>(significand);
      Doubles sum = cut(as<Floats>(tile[column]), bits_ - top);
      pairs.for_each([&](size_t pair) {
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

  Ints largest_present_exponent(SomePairs pairs, uint32_t column) const {
    Ints top = all<Ints>(int32_t{kExponentOfZero});
    pairs.for_each([&](size_t pair) {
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
  const uint32_t pairs = a.terms / 2;
  if (rule.is_split) {
    const uint64_t first_turns = form.is_sparse ? 0x3333'3333'3333'3333 : 0x5555'5555'5555'5555;
    Tile products{};
    for (const uint64_t turns : {first_turns, ~first_turns})
      sum.add_to(products, SomePairs{SomePairs::first(pairs).bits & turns});
    for (uint32_t i = 0; i < kTileColumns; ++i)
      tile[i] = with_canonical_nans(as<Ints>(as<Floats>(tile[i]) + as<Floats>(products[i])));
    return;
  }
  // Half of a sparse A's terms are absent.
  const uint32_t step = min<uint32_t>(pairs, form.is_sparse ? rule.terms : rule.terms / 2);
  const uint32_t of_16 = form.is_sparse ? 16 : 8;
  for (uint32_t first = 0; first < pairs; first += step) {
    const uint64_t some = SomePairs::first(min(step, of_16)).bits << first;
    if (step == 4) {
      sum.add_to(tile, PairsInRow<4>{first});
    } else if (step == 8) {
      sum.add_to(tile, PairsInRow<8>{first});
    } else if (step <= of_16) {
      sum.add_to(tile, SomePairs{some});
    } else if (of_16 == 8) {
      sum.add_to<PairsInRow<8>>(tile, {first}, {{first + 8}});
    } else {
      sum.add_to<SomePairs>(tile, {some}, {{some << of_16}});
    }
  }
}

// Calls `add` with each column of the tile and its sums of products, which f32 must hold exactly.
template <class Add>
void add_exact_products(const LeftFactor& a, const RightFactor& b, Tile& tile, Add add) {
  constexpr uint32_t kTogether = kLanesInRegister / 2;
  for (uint32_t first = 0; first < kTileColumns; first += kTogether) {
    Floats sums[kTogether]{};
    for (uint32_t k = 0; k < a.terms; ++k) {
      unrolled<kTogether>([&](uint32_t i) {
        sums[i] =
            __builtin_elementwise_fma(a.values[k], all<Floats>(b.values[first + i][k]), sums[i]);
      });
    }
    unrolled<kTogether>([&](uint32_t i) { tile[first + i] = add(tile[first + i], sums[i]); });
  }
}

// These sums stay below 2^24.
void add_integers(const ir::MatrixProduct& form, const LeftFactor& a, const RightFactor& b,
                  Tile& tile) {
  add_exact_products(a, b, tile, [&](Ints c, Floats sums) __attribute__((always_inline)) {
    const Ints products = convert<Ints>(sums);
    return form.saturates ? __builtin_elementwise_add_sat(c, products)
                          : as<Ints>(as<Words>(c) + as<Words>(products));
  });
}

// With coarse factors, every term is a multiple of the step squared, and every partial sum is below
// 2^17. So it has at most 23 bits, and no rule that keeps those cuts anything.
[[gnu::noinline]] bool add_coarse(const LeftFactor& a, const RightFactor& b, Tile& tile) {
  constexpr uint32_t kMostCoarseTerms = 64;
  constexpr float kLimitOfC = kMostCoarseTerms * kCoarseLimit * kCoarseLimit;
  if (a.terms > kMostCoarseTerms || a.terms % kWidth != 0) return false;
  Ints is_fine{};
  for (uint32_t column = 0; column < kTileColumns; ++column) {
    is_fine |= is_off_grid(as<Floats>(tile[column]), kCoarseStep * kCoarseStep, kLimitOfC);
    for (uint32_t k = 0; k < a.terms; k += kWidth)
      is_fine |= is_off_grid(load<Floats>(&b.values[column][k]), kCoarseStep, kCoarseLimit);
  }
  if (any(is_fine)) return false;
  add_exact_products(a, b, tile, [](Ints c, Floats sums) __attribute__((always_inline)) {
    return as<Ints>(as<Floats>(c) + sums);
  });
  return true;
}

}  // namespace

void add_product(const ir::MatrixProduct& form, SumRule rule, const LeftFactor& a,
                 const RightFactor& b, Tile& tile) {
  if (form.c == Element::S32) return add_integers(form, a, b, tile);
  if (a.is_coarse && rule.bits >= kFractionBits && add_coarse(a, b, tile)) return;
  add_floats(form, rule, a, b, tile);
}

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
