// A fused sum cuts each exact product, and C, toward zero at a fixed number of bits below the
// largest exponent among them, and adds them exactly. An f32 result is then cut toward zero, and an
// f16 result is rounded to nearest.
#include <cmath>

#include "engine/intrinsics/tensor/simd/factors.h"
#include "ir/number_format.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {
namespace {

using ir::Element;
using ir::Summation;

constexpr int32_t kCanonicalNan = INT32_MAX;
// Between these exponents, f32 holds every product that matters, and the result is normal.
constexpr int32_t kLeastFastExponent = -100;
constexpr int32_t kMostFastExponent = 120;

// C or D, two rows to a vector. Floating-point numbers are held as the bits of an f32.
struct Tile {
  Ints rows[kTileRows / 2];
};

Tile read_tile(Element element, const void* const* registers) {
  using Lanes = Vector<int32_t, 8>;
  Tile tile;
  for (size_t i = 0; i < kTileRows / 2; ++i) {
    const auto lanes = [&](size_t reg) { return static_cast<const Lanes*>(registers[reg])[i % 4]; };
    tile.rows[i] = element == Element::F16
                       ? bits_of(convert<Floats>(__builtin_bit_cast(Halves, lanes(i / 4))))
                       : __builtin_shufflevector(lanes(i / 4 * 2), lanes(i / 4 * 2 + 1), 0, 8, 1, 9,
                                                 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
  }
  return tile;
}

void write_tile(Element element, const Tile& tile, void* const* registers) {
  for (size_t i = 0; i < kTileRows / 2; i += 2) {
    const Ints first = tile.rows[i];
    const Ints second = tile.rows[i + 1];
    if (element == Element::F16) {
      Halves* lanes = static_cast<Halves*>(registers[i / 4]) + i % 4;
      lanes[0] = convert<Halves>(from_bits(first));
      lanes[1] = convert<Halves>(from_bits(second));
    } else {
      static_cast<Ints*>(registers[i / 4 * 2])[i % 4 / 2] = evens(first, second);
      static_cast<Ints*>(registers[i / 4 * 2 + 1])[i % 4 / 2] = odds(first, second);
    }
  }
}

void clear_unless(uint32_t lanes, Tile& tile) {
  constexpr Ints kLaneBits{1, 1, 2, 2, 4, 4, 8, 8, 16, 16, 32, 32, 64, 64, 128, 128};
  for (uint32_t i = 0; i < kTileRows / 2; ++i) {
    tile.rows[i] &= (kLaneBits & static_cast<int32_t>(lanes >> (i % 4 * 8))) != 0;
  }
}

// The pairs of terms in one fused sum: kCount of them from `first` on, in runs of kRun with gaps
// of the same length.
template <uint32_t kCount, uint32_t kRun = kCount>
struct Pairs {
  static constexpr uint32_t kSize = kCount;
  uint32_t operator[](uint32_t i) const { return first + i / kRun * 2 * kRun + i % kRun; }
  uint32_t first;
};

class FusedSum {
 public:
  FusedSum(const ir::MatrixProduct& form, const LeftFactor& a, const RightFactor& b)
      : a_(a),
        b_(b),
        is_half_(form.c == Element::F16),
        bits_(form.summation == Summation::Narrow ? 13 : 25),
        least_(is_half_ ? -14 : -126),
        kept_(bits_ < 23 ? -1 << (23 - bits_) : -1) {}

  template <class Terms>
  void add_to(Tile& tile, Terms terms) const {
    for (uint32_t row = 0; row < kTileRows; row += 2) {
      Ints& sum = tile.rows[row / 2];
      if (add_in_integers(sum, row, terms)) continue;
      uint32_t pairs[Terms::kSize];
      for (uint32_t i = 0; i < Terms::kSize; ++i) pairs[i] = terms[i];
      sum = add_in_doubles(from_bits(sum), row, pairs);
    }
  }

 private:
  // The largest exponent counts as at least this.
  int32_t floor() const { return least_ - 7; }
  static Floats power_of_two(Ints exponents) { return from_bits((exponents + 127) << 23); }

  template <class Terms>
  Ints largest_exponents(Floats c, uint32_t row, Terms terms) const {
    Shorts upper = Shorts{} + kExponentOfZero;
    Shorts lower = upper;
#pragma unroll 8
    for (uint32_t i = 0; i < Terms::kSize; ++i) {
      const Shorts of_b = b_.exponents[terms[i]];
      upper = __builtin_elementwise_max(upper, of_b + a_.pair_exponents(row, terms[i]));
      lower = __builtin_elementwise_max(lower, of_b + a_.pair_exponents(row + 1, terms[i]));
    }
    using Both = Vector<int32_t, kWidth / 2>;
    const Ints both =
        __builtin_shufflevector(__builtin_bit_cast(Both, upper), __builtin_bit_cast(Both, lower), 0,
                                1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const Ints top = __builtin_elementwise_max(__builtin_elementwise_max(both, both << 16) >> 16,
                                               exponents_of(c, least_));
    return top < kExponentOfZero / 2 ? Ints{} : __builtin_elementwise_max(top, Ints{} + floor());
  }

  // Two rows, unless their numbers are extreme. A scaled product is below 2^27, so an integer holds
  // the sum of 16, and even and odd terms have one each.
  template <class Terms>
  bool add_in_integers(Ints& accumulator, uint32_t row, Terms terms) const {
    const Floats c = from_bits(accumulator);
    const Ints exponent = largest_exponents(c, row, terms);
    if (any((exponent < kLeastFastExponent) | (exponent > kMostFastExponent))) return false;

    const Floats scale = power_of_two(bits_ - exponent);
    const Floats upper_scale = doubled<0>(scale);
    const Floats lower_scale = doubled<1>(scale);
    Ints upper{};
    Ints lower{};
#pragma unroll 8
    for (uint32_t i = 0; i < Terms::kSize; ++i) {
      const Floats of_b = b_.values[terms[i]];
      upper += convert<Ints>(of_b * a_.pair(row, terms[i]) * upper_scale);
      lower += convert<Ints>(of_b * a_.pair(row + 1, terms[i]) * lower_scale);
    }
    const Ints even = evens(upper, lower);
    const Ints odd = odds(upper, lower);
    if (any(__builtin_elementwise_abs((even >> 1) + (odd >> 1)) > (1 << 30) - (1 << 26)))
      return false;

    const Ints sum = even + odd + convert<Ints>(c * scale);
    const Ints magnitude = __builtin_elementwise_abs(sum);
    // Without the bit that follows the first 24, rounding to nearest cuts.
    const Floats cut = convert<Floats>(magnitude & ~(magnitude >> 24));
    const Ints bits = bits_of(cut * power_of_two(exponent - bits_)) | (sum & INT32_MIN);
    if (is_half_) {
      const Floats to_odd = from_bits(bits | ((convert<Ints>(cut) != magnitude) & 1));
      accumulator = bits_of(convert<Floats>(convert<Halves>(to_odd)) + 0.0F);
    } else {
      accumulator = bits & kept_;
    }
    return true;
  }

  // Calls `visit` with the exact value and the exponent of each product.
  template <class Visit>
  void for_each_term(uint32_t row, uint32_t column, std::span<const uint32_t> pairs,
                     Visit visit) const {
    for (const uint32_t pair : pairs) {
      for (const uint32_t i : {0, 1}) {
        const int32_t exponent = a_.exponents[row][2 * pair + i];
        if (exponent == kExponentOfAbsent) continue;
        visit(static_cast<double>(a_.values[row][2 * pair + i]) * b_.values[pair][2 * column + i],
              exponent + b_.exponents[pair][2 * column + i]);
      }
    }
  }

  int32_t round(double sum) const {
    if (std::isnan(sum)) return kCanonicalNan;
    if (std::fabs(sum) >= 0x1p128) sum *= HUGE_VAL;
    const ir::FloatFormat format = is_half_ ? ir::kHalf : ir::kSingle;
    const uint64_t code = is_half_ ? ir::encode(format, sum, ir::Rounding::Nearest)
                                   : ir::encode(format, sum, ir::Rounding::Zero) & kept_;
    return __builtin_bit_cast(int32_t, static_cast<float>(ir::decode(format, code) + 0.0));
  }

  // Two rows of any numbers.
  [[gnu::noinline]] Ints add_in_doubles(Floats c, uint32_t first_row,
                                        std::span<const uint32_t> pairs) const {
    constexpr int32_t kLargestFinite = 2 * 127;
    Ints result = __builtin_elementwise_max(exponents_of(c, least_), Ints{} + floor());
    for (uint32_t i = 0; i < kWidth; ++i) {
      const uint32_t row = first_row + i / kTileColumns;
      int32_t top = result[i];
      for_each_term(row, i % kTileColumns, pairs,
                    [&](double, int32_t exponent) { top = exponent > top ? exponent : top; });
      const double scale = std::ldexp(1.0, bits_ - (top < kLargestFinite ? top : kLargestFinite));
      double sum = std::trunc(c[i] * scale);
      for_each_term(row, i % kTileColumns, pairs,
                    [&](double term, int32_t) { sum += std::trunc(term * scale); });
      result[i] = round(sum / scale);
    }
    return result;
  }

  const LeftFactor& a_;
  const RightFactor& b_;
  bool is_half_;
  int32_t bits_;
  int32_t least_;  // C's least exponent
  int32_t kept_;   // the bits of an f32 result
};

// The steps take turns at the stored pairs, and C comes last.
template <uint32_t kCount, uint32_t kRun>
void add_in_two_steps(const FusedSum& sum, Tile& tile) {
  Tile products{};
  for (const uint32_t first : {0U, kRun}) sum.add_to(products, Pairs<kCount, kRun>{first});
  for (size_t i = 0; i < kTileRows / 2; ++i) {
    const Ints bits = bits_of(from_bits(tile.rows[i]) + from_bits(products.rows[i]));
    tile.rows[i] = (bits & INT32_MAX) > 0x7f800000 ? Ints{} + kCanonicalNan : bits;
  }
}

void add_floats(const ir::MatrixProduct& form, const LeftFactor& a, const RightFactor& b,
                Tile& tile) {
  const FusedSum sum(form, a, b);
  if (form.summation == Summation::Split) {
    if (form.is_sparse) return add_in_two_steps<16, 2>(sum, tile);
    return a.pairs == 8 ? add_in_two_steps<4, 1>(sum, tile) : add_in_two_steps<8, 1>(sum, tile);
  }
  if (a.pairs == 8) return sum.add_to(tile, Pairs<8>{0});
  if (a.pairs == 4) return sum.add_to(tile, Pairs<4>{0});
  if (a.pairs == 2) return sum.add_to(tile, Pairs<2>{0});
  if (a.pairs == 32 && form.summation == Summation::Narrow) return sum.add_to(tile, Pairs<32>{0});
  for (uint32_t first = 0; first < a.pairs; first += 16) sum.add_to(tile, Pairs<16>{first});
}

Ints add_wrapping(Ints a, Ints b) {
  using Unsigned = Vector<uint32_t, kWidth>;
  return convert<Ints>(convert<Unsigned>(a) + convert<Unsigned>(b));
}

// These sums stay below 2^24, so f32 is exact.
void add_integers(const ir::MatrixProduct& form, const LeftFactor& a, const RightFactor& b,
                  Tile& tile) {
  for (uint32_t row = 0; row < kTileRows; row += 2) {
    Floats upper{};
    Floats lower{};
    for (uint32_t pair = 0; pair < a.pairs; ++pair) {
      upper = __builtin_elementwise_fma(b.values[pair], a.pair(row, pair), upper);
      lower = __builtin_elementwise_fma(b.values[pair], a.pair(row + 1, pair), lower);
    }
    const Ints products = convert<Ints>(evens(upper, lower) + odds(upper, lower));
    Ints& sum = tile.rows[row / 2];
    sum =
        form.saturates ? __builtin_elementwise_add_sat(sum, products) : add_wrapping(sum, products);
  }
}

void add_bits(const TileProduct& product, CoreMatrices b, Tile& tile) {
  using Row = unsigned __int128;
  for (size_t row = 0; row < kTileRows; row += 2) {
    Ints counts{};
    for (size_t i = 0; i < b.size(); ++i) {
      for (size_t at = 0; at < kWidth; ++at) {
        const Row left = load<Row>(&product.a[2 * i + row / 8]->rows[row % 8 + at / kTileColumns]);
        const Row right = load<Row>(&b[i]->rows[at % kTileColumns]);
        counts[at] += __builtin_popcountg(product.form.uses_xor ? left ^ right : left & right);
      }
    }
    tile.rows[row / 2] = add_wrapping(tile.rows[row / 2], counts);
  }
}

template <class Add>
void for_each_tile(const TileProduct& product, Add add) {
  const size_t b_count = product.form.is_sparse ? product.a.size() : product.a.size() / 2;
  const size_t c_count = accumulator_registers(product.form.c);
  for (size_t index = 0; index * b_count < product.b.size(); ++index) {
    Tile tile = read_tile(product.form.c, product.c + index * c_count);
    if (product.accumulating != ~0U) clear_unless(product.accumulating, tile);
    add(product.b.subspan(index * b_count, b_count), tile);
    write_tile(product.form.c, tile, product.d + index * c_count);
  }
}

}  // namespace

void multiply(const TileProduct& product) {
  if (product.form.a == Element::B1) {
    return for_each_tile(product, [&](CoreMatrices b, Tile& tile) { add_bits(product, b, tile); });
  }
  const LeftFactor a(product);
  for_each_tile(product, [&](CoreMatrices matrices, Tile& tile) {
    const RightFactor b(product, matrices);
    (product.form.c == Element::S32 ? add_integers : add_floats)(product.form, a, b, tile);
  });
}

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
