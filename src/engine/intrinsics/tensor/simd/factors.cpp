#include "engine/intrinsics/tensor/simd/factors.h"

#include <type_traits>

#include "ir/number_format.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {
namespace {

using ir::Element;

constexpr ir::FloatFormat format_of(Element element) {
  using enum Element;
  if (element == E2M1 || element == E2M1InByte) return ir::kE2M1;
  if (element == E2M3) return ir::kE2M3;
  if (element == E3M2) return ir::kE3M2;
  if (element == E4M3) return ir::kE4M3;
  if (element == E5M2) return ir::kE5M2;
  return element == F16 ? ir::kHalf : ir::kSingle;
}

constexpr uint32_t elements_in_row(Element element) {
  return 8 * CoreMatrix::kRowBytes / ir::bits_of(element);
}

// A format whose exponents f16 covers is an f16 times a power of two.
template <Element kElement>
Floats from_minifloats(Shorts codes) {
  constexpr ir::FloatFormat kFormat = format_of(kElement);
  constexpr int16_t kSign = kFormat.sign();
  const Shorts magnitudes = codes & (kSign - 1);
  Shorts halves = magnitudes << (ir::kHalf.fraction_bits - kFormat.fraction_bits);
  if (kElement == Element::E4M3) halves |= (magnitudes == kSign - 1) & INT16_MAX;
  halves |= (codes & kSign) << (ir::kHalf.bits() - kFormat.bits());
  return convert<Floats>(__builtin_bit_cast(Halves, halves)) *
         static_cast<float>(1 << (ir::kHalf.bias() - kFormat.bias()));
}

template <int kBits>
Shorts read_small_codes(const uint8_t* bytes) {
  if (kBits == 8) return convert<Shorts>(load<Vector<uint8_t, kWidth>>(bytes));
  const Vector<uint64_t, 2> packed{load<uint64_t>(bytes), 0};
  const auto twice = convert<Shorts>(doubled<0>(load<Vector<uint8_t, kWidth>>(&packed)));
  return twice >> Shorts{0, 4, 0, 4, 0, 4, 0, 4, 0, 4, 0, 4, 0, 4, 0, 4} & 15;
}

// The `group`-th 16 elements.
template <Element kElement>
Floats decode(const CoreMatrix& matrix, size_t group) {
  using enum Element;
  constexpr int kBits = ir::bits_of(kElement);
  const uint8_t* bytes = reinterpret_cast<const uint8_t*>(&matrix) + group * kWidth * kBits / 8;
  if constexpr (kElement == F16) {
    return convert<Floats>(load<Halves>(bytes));
  } else if constexpr (kElement == BF16) {
    return from_bits(convert<Ints>(load<Vector<uint16_t, kWidth>>(bytes)) << 16);
  } else if constexpr (kElement == TF32) {
    return from_bits(load<Ints>(bytes) & ~0x1fff);
  } else if constexpr (ir::is_integer(kElement)) {
    constexpr int16_t kSign = kElement == S8 || kElement == S4 ? 1 << (kBits - 1) : 0;
    return convert<Floats>((read_small_codes<kBits>(bytes) ^ kSign) - kSign);
  } else {
    return from_minifloats<kElement>(read_small_codes<kBits>(bytes) >>
                                     (kElement == E2M1InByte ? 2 : 0));
  }
}

// Calls `visit` with the element as its template argument.
template <class Visit>
void with_element(Element element, Visit visit) {
  using enum Element;
  const auto any_of = [&]<Element... kElements>() {
    ((element == kElements ? visit.template operator()<kElements>() : void()), ...);
  };
  any_of.template
  operator()<F16, BF16, TF32, S8, U8, E4M3, E5M2, S4, U4, E2M1, E2M1InByte, E2M3, E3M2>();
}

template <Element kElement>
Shorts exponents_for(const ir::MatrixProduct& form, Floats values) {
  if (ir::is_integer(kElement)) return Shorts{};
  constexpr int32_t kOwn = format_of(kElement).min_exponent();
  constexpr int32_t kOfHalf = ir::kHalf.min_exponent();
  return convert<Shorts>(
      exponents_of(values, form.summation == ir::Summation::Split ? kOfHalf : kOwn));
}

Shorts scaled_exponents(Floats values) {
  constexpr int32_t kLeast = ir::kSingle.min_exponent();
  return convert<Shorts>(exponents_of(values, kLeast));
}

// A nibble of metadata holds two 2-bit positions, each of which picks one unit out of four. A unit
// is a byte for the narrow types, and else 16 bits.
template <Element kElement>
void spread(const TileProduct& product, LeftFactor& a) {
  constexpr uint32_t kBits = ir::bits_of(kElement);
  constexpr uint32_t kUnitBits = kBits <= 8 ? 8 : 16;
  const uint32_t stored = 2 * a.pairs;
  const uint32_t first_lane = product.form.selector * (stored * kBits / kUnitBits / 8);
  for (uint32_t row = 0; row < kTileRows; ++row) {
    const uint32_t* lanes = product.metadata + (row % 8 * 4 + first_lane);
    const uint32_t half = row / 8;
    float values[kMostTerms / 2];
    int16_t exponents[kMostTerms / 2];
    std::memcpy(values, a.values[row], sizeof values);
    std::memcpy(exponents, a.exponents[row], sizeof exponents);
    for (uint32_t k = 0; k < 2 * stored; ++k) {
      a.values[row][k] = 0;
      a.exponents[row][k] = kExponentOfAbsent;
    }
    for (uint32_t k = 0; k < stored; ++k) {
      const uint32_t unit = k * kBits / kUnitBits;
      const uint32_t position = kUnitBits == 8 ? lanes[unit / 16 * 2 + half] >> (unit % 16 * 2)
                                               : lanes[unit / 8] >> (half * 16 + unit % 8 * 2);
      const uint32_t to =
          ((unit / 2 * 4 + position % 4) * kUnitBits + k * kBits % kUnitBits) / kBits;
      a.values[row][to] = values[k];
      a.exponents[row][to] = exponents[k];
    }
  }
  a.pairs = stored;
}

void scale_rows(const TileProduct& product, LeftFactor& a) {
  const uint32_t block = 2 * a.pairs / product.form.scale_count;
  for (uint32_t row = 0; row < kTileRows; ++row) {
    for (uint32_t k = 0; k < 2 * a.pairs; k += kWidth) {
      const Floats values =
          load<Floats>(&a.values[row][k]) * product.scales->of_rows[row][k / block];
      const Shorts exponents = scaled_exponents(values);
      std::memcpy(&a.values[row][k], &values, sizeof values);
      std::memcpy(&a.exponents[row][k], &exponents, sizeof exponents);
    }
  }
}

void scale_columns(const TileProduct& product, uint32_t pairs, RightFactor& b) {
  for (uint32_t pair = 0; pair < pairs; ++pair) {
    for (uint32_t i = 0; i < kWidth; ++i) {
      b.values[pair][i] *=
          product.scales->of_columns[i / 2][pair * product.form.scale_count / pairs];
    }
    b.exponents[pair] = scaled_exponents(b.values[pair]);
  }
}

}  // namespace

LeftFactor::LeftFactor(const TileProduct& product) {
  const int32_t sign = product.form.negates ? INT32_MIN : 0;
  with_element(product.form.a, [&]<Element kElement>() {
    constexpr uint32_t kCount = elements_in_row(kElement);
    constexpr uint32_t kRun = kCount < kWidth ? kCount : kWidth;
    pairs = static_cast<uint32_t>(product.a.size()) * kCount / 4;
    for (size_t i = 0; i < product.a.size(); ++i) {
#pragma unroll 4
      for (size_t group = 0; group < kCount / 2; ++group) {
        const Floats numbers = from_bits(bits_of(decode<kElement>(*product.a[i], group)) ^ sign);
        const Shorts powers = exponents_for<kElement>(product.form, numbers);
        for (size_t part = 0; part < kWidth; part += kRun) {
          const size_t row = i % 2 * CoreMatrix::kRows + (group * kWidth + part) / kCount;
          const size_t k = i / 2 * kCount + (group * kWidth + part) % kCount;
          std::memcpy(&values[row][k], reinterpret_cast<const float*>(&numbers) + part,
                      kRun * sizeof(float));
          std::memcpy(&exponents[row][k], reinterpret_cast<const int16_t*>(&powers) + part,
                      kRun * sizeof(int16_t));
        }
      }
    }
    if (product.form.is_sparse) spread<kElement>(product, *this);
  });
  if (product.scales != nullptr) scale_rows(product, *this);
}

RightFactor::RightFactor(const TileProduct& product, CoreMatrices matrices) {
  uint32_t pairs = 0;
  with_element(product.form.b, [&]<Element kElement>() {
    constexpr uint32_t kBits = ir::bits_of(kElement);
    using Narrow = std::conditional_t<kBits == 8, uint16_t, uint8_t>;
    using Wide = std::conditional_t<kBits == 32, uint64_t, uint32_t>;
    for (const CoreMatrix* matrix : matrices) {
      const CoreMatrix by_pairs = transpose<std::conditional_t<(kBits > 8), Wide, Narrow>>(*matrix);
#pragma unroll 4
      for (size_t group = 0; group < elements_in_row(kElement) / 2; ++group) {
        values[pairs] = decode<kElement>(by_pairs, group);
        exponents[pairs] = exponents_for<kElement>(product.form, values[pairs]);
        ++pairs;
      }
    }
  });
  if (product.scales != nullptr) scale_columns(product, pairs, *this);
}

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
