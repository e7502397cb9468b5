// A fused sum cuts each exact product, and C, toward zero at a fixed number of bits below the
// largest exponent among them, and adds them exactly. An f32 result is then cut toward zero, and an
// f16 result is rounded to nearest.
#include "engine/intrinsics/tensor/tile_product.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/number_format.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::Element;
using ir::Summation;
using Halves = Vector<_Float16, 8>;

// A scaled product is below 2^27, so a 32-bit integer holds the sum of 16, and there are two sums.
constexpr uint32_t kMostFusedTerms = 32;
// Between these exponents, f32 holds every product that matters, and the result is normal.
constexpr int32_t kLeastFastExponent = -100;
constexpr int32_t kMostFastExponent = 120;

// The terms of one fused sum: two from `first`, two more after `stride`, and so on.
struct Terms {
  uint32_t first, end, stride;
};

struct Precision {
  explicit Precision(const ir::MatrixProduct& product)
      : is_half(product.c == Element::F16),
        bits(product.summation == Summation::Narrow ? 13 : 25),
        least_exponent((is_half ? ir::kHalf : ir::kSingle).min_exponent()),
        kept(bits < ir::kSingle.fraction_bits ? -1 << (ir::kSingle.fraction_bits - bits) : -1) {}

  // The largest exponent counts as at least this.
  int32_t floor() const { return least_exponent - 7; }

  bool is_half;
  int32_t bits;
  int32_t least_exponent;  // of C
  int32_t kept;            // the bits of an f32 result
};

Floats to_floats(Ints numbers) { return __builtin_convertvector(numbers, Floats); }
Ints truncate(Floats numbers) { return __builtin_convertvector(numbers, Ints); }
Ints bits_of(Floats numbers) { return std::bit_cast<Ints>(numbers); }
Floats from_bits(Ints bits) { return std::bit_cast<Floats>(bits); }
Floats power_of_two(Ints exponents) { return from_bits((exponents + 127) << 23); }
Floats round_to_half(Floats numbers) {
  return __builtin_convertvector(__builtin_convertvector(numbers, Halves), Floats);
}

template <bool kSparse>
struct Row {
  const LeftFactor& a;
  const RightFactor& b;
  uint32_t row;

  uint32_t partner(uint32_t k) const { return kSparse ? a.partners[row][k] : k; }
  Ints exponent(uint32_t k) const { return b.exponents[partner(k)] + a.exponents[row][k]; }
  Floats product(uint32_t k) const { return b.values[partner(k)] * a.values[row][k]; }
  double wide_product(uint32_t k, uint32_t column) const {
    return static_cast<double>(b.values[partner(k)][column]) * a.values[row][k];
  }
};

// For any numbers. `top` is the largest exponent.
template <bool kSparse>
[[gnu::noinline]] Floats fused_sum_in_doubles(Row<kSparse> row, Terms terms, Precision precision,
                                              Floats c, Ints top) {
  const ir::FloatFormat format = precision.is_half ? ir::kHalf : ir::kSingle;
  const auto rounding = precision.is_half ? ir::Rounding::Nearest : ir::Rounding::Zero;
  Floats result{};
  for (uint32_t column = 0; column < kTileColumns; ++column) {
    const int32_t exponent = std::clamp(top[column], precision.floor(), 2 * ir::kSingle.bias());
    const double scale = std::ldexp(1.0, precision.bits - exponent);
    double sum = std::trunc(c[column] * scale);
    for (uint32_t k = terms.first; k < terms.end; k += terms.stride) {
      sum += std::trunc(row.wide_product(k, column) * scale) +
             std::trunc(row.wide_product(k + 1, column) * scale);
    }
    sum /= scale;
    if (std::abs(sum) >= 0x1p128) sum *= HUGE_VAL;
    uint64_t code = ir::encode(format, sum, rounding);
    if (!precision.is_half) code &= precision.kept;
    result[column] = std::isnan(sum) ? std::bit_cast<float>(INT32_MAX)
                                     : static_cast<float>(ir::decode(format, code) + 0.0);
  }
  return result;
}

template <bool kSparse>
Floats fused_sum(Row<kSparse> row, Terms terms, Precision precision, Floats c) {
  Ints top = exponents_of(c, precision.least_exponent);
  for (uint32_t k = terms.first; k < terms.end; k += terms.stride) {
    top = __builtin_elementwise_max(
        top, __builtin_elementwise_max(row.exponent(k), row.exponent(k + 1)));
  }
  const Ints is_zero = top < kExponentOfZero / 2;
  const Ints exponent = __builtin_elementwise_max(top & ~is_zero, Ints{} + precision.floor());
  if (__builtin_reduce_or((exponent < kLeastFastExponent) | (exponent > kMostFastExponent)) != 0) {
    return fused_sum_in_doubles(row, terms, precision, c, top);
  }

  const Floats scale = power_of_two(precision.bits - exponent);
  Ints even{};
  Ints odd{};
  for (uint32_t k = terms.first; k < terms.end; k += terms.stride) {
    even += truncate(row.product(k) * scale);
    odd += truncate(row.product(k + 1) * scale);
  }
  const Ints start = truncate(c * scale);
  const Ints bound = __builtin_elementwise_abs((even >> 2) + (odd >> 2));
  if (__builtin_reduce_or(bound > (INT32_MAX >> 2) - (1 << 25)) != 0) {
    return fused_sum_in_doubles(row, terms, precision, c, top);
  }

  const Ints sum = even + odd + start;
  const Ints magnitude = __builtin_elementwise_abs(sum);
  // Without the bit that follows the first 24, rounding to nearest cuts.
  const Floats cut = to_floats(magnitude & ~(magnitude >> 24));
  const Ints bits = bits_of(cut * power_of_two(exponent - precision.bits)) | (sum & INT32_MIN);
  if (!precision.is_half) return from_bits(bits & precision.kept);
  return round_to_half(from_bits(bits | ((truncate(cut) != magnitude) & 1))) + 0.0F;
}

template <bool kSparse>
void accumulate_floats(const ir::MatrixProduct& product, const LeftFactor& a, const RightFactor& b,
                       Tile& tile) {
  const Precision precision(product);
  for (uint32_t index = 0; index < kTileRows; ++index) {
    const Row<kSparse> row{a, b, index};
    Floats sum = from_bits(tile.rows[index]);
    if (product.summation == Summation::Split) {
      const Floats first = fused_sum(row, {0, a.terms, 4}, precision, Floats{});
      sum += fused_sum(row, {2, a.terms, 4}, precision, first);
      sum = sum == sum ? sum : from_bits(Ints{} + INT32_MAX);  // NOLINT(misc-redundant-expression)
    } else {
      for (uint32_t k = 0; k < a.terms; k += kMostFusedTerms) {
        sum = fused_sum(row, {k, std::min(k + kMostFusedTerms, a.terms), 2}, precision, sum);
      }
    }
    tile.rows[index] = bits_of(sum);
  }
}

Ints add_wrapping(Ints a, Ints b) {
  using Unsigned = Vector<uint32_t, 8>;
  return std::bit_cast<Ints>(std::bit_cast<Unsigned>(a) + std::bit_cast<Unsigned>(b));
}

// These sums stay below 2^24, so f32 is exact.
template <bool kSparse>
void accumulate_integers(const ir::MatrixProduct& product, const LeftFactor& a,
                         const RightFactor& b, Tile& tile) {
  for (uint32_t index = 0; index < kTileRows; ++index) {
    const Row<kSparse> row{a, b, index};
    Floats products{};
    for (uint32_t k = 0; k < a.terms; k += 4) {
      products += (row.product(k) + row.product(k + 1)) + (row.product(k + 2) + row.product(k + 3));
    }
    Ints& sum = tile.rows[index];
    sum = product.saturates ? __builtin_elementwise_add_sat(sum, truncate(products))
                            : add_wrapping(sum, truncate(products));
  }
}

}  // namespace

Tile Tile::from_registers(Element element, const void* const* registers) {
  using Quad = Vector<int32_t, 4>;
  Tile tile;
  for (size_t row = 0; row < kTileRows; ++row) {
    const auto line = [&](size_t i) {
      return &static_cast<const CoreMatrix*>(registers[i])->rows[row % 8];
    };
    if (element == Element::F16) {
      const auto halves = load<Halves>(line(row / 8));
      tile.rows[row] = bits_of(__builtin_convertvector(
          __builtin_shufflevector(halves, halves, 0, 2, 4, 6, 1, 3, 5, 7), Floats));
    } else {
      tile.rows[row] = __builtin_shufflevector(
          load<Quad>(line(row / 8 * 2)), load<Quad>(line(row / 8 * 2 + 1)), 0, 1, 2, 3, 4, 5, 6, 7);
    }
  }
  return tile;
}

void Tile::to_registers(Element element, void* const* registers) const {
  for (size_t row = 0; row < kTileRows; ++row) {
    const auto store = [&](size_t i, auto line) {
      std::memcpy(&static_cast<CoreMatrix*>(registers[i])->rows[row % 8], &line, sizeof line);
    };
    if (element == Element::F16) {
      const Halves halves = __builtin_convertvector(from_bits(rows[row]), Halves);
      store(row / 8, __builtin_shufflevector(halves, halves, 0, 4, 1, 5, 2, 6, 3, 7));
    } else {
      store(row / 8 * 2, __builtin_shufflevector(rows[row], rows[row], 0, 1, 2, 3));
      store(row / 8 * 2 + 1, __builtin_shufflevector(rows[row], rows[row], 4, 5, 6, 7));
    }
  }
}

void accumulate(const ir::MatrixProduct& product, const LeftFactor& a, const RightFactor& b,
                Tile& tile) {
  if (ir::is_integer(product.c)) {
    (product.is_sparse ? accumulate_integers<true> : accumulate_integers<false>)(product, a, b,
                                                                                 tile);
  } else {
    (product.is_sparse ? accumulate_floats<true> : accumulate_floats<false>)(product, a, b, tile);
  }
}

void accumulate_bits(const ir::MatrixProduct& product, CoreMatrices a, CoreMatrices b, Tile& tile) {
  using Words = std::array<uint64_t, 2>;
  for (size_t row = 0; row < kTileRows; ++row) {
    Ints counts{};
    for (size_t i = 0; i < b.size(); ++i) {
      const auto left = load<Words>(&a[2 * i + row / 8]->rows[row % 8]);
      for (size_t n = 0; n < kTileColumns; ++n) {
        const auto right = load<Words>(&b[i]->rows[kColumnOrder[n]]);
        for (size_t j = 0; j < left.size(); ++j) {
          counts[n] += std::popcount(product.uses_xor ? left[j] ^ right[j] : left[j] & right[j]);
        }
      }
    }
    tile.rows[row] = add_wrapping(tile.rows[row], counts);
  }
}

}  // namespace softwarp::engine::intrinsics
