#include "engine/intrinsics/tensor/factors.h"

#include <algorithm>

#include "ir/number_format.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::Element;

constexpr ir::FloatFormat format_of(Element element) {
  using enum Element;
  switch (element) {
    case E2M1:
    case E2M1InByte:
      return ir::kE2M1;
    case E2M3:
      return ir::kE2M3;
    case E3M2:
      return ir::kE3M2;
    case E4M3:
      return ir::kE4M3;
    case E5M2:
      return ir::kE5M2;
    case F16:
      return ir::kHalf;
    default:
      return ir::kSingle;
  }
}

Floats from_halves(Vector<uint16_t, 8> codes) {
  return __builtin_convertvector(std::bit_cast<Vector<_Float16, 8>>(codes), Floats);
}

// A format whose exponents f16 covers is an f16 times a power of two.
template <Element kElement>
Floats from_minifloats(Ints codes) {
  constexpr ir::FloatFormat kFormat = format_of(kElement);
  constexpr int32_t kSign = kFormat.sign();
  const Ints magnitudes = codes & (kSign - 1);
  Ints halves = magnitudes << (ir::kHalf.fraction_bits - kFormat.fraction_bits);
  if (kElement == Element::E4M3) halves |= (magnitudes == kSign - 1) & 0x7fff;
  halves |= (codes & kSign) << (ir::kHalf.bits() - kFormat.bits());
  return from_halves(__builtin_convertvector(halves, Vector<uint16_t, 8>)) *
         static_cast<float>(1 << (ir::kHalf.bias() - kFormat.bias()));
}

// The `group`-th eight elements of a row. A row of tf32 has only four, and zeros follow them.
template <Element kElement>
Floats decode_eight(const uint8_t* row, size_t group) {
  using enum Element;
  constexpr int32_t kBits = ir::bits_of(kElement);
  if constexpr (kElement == F16) {
    return from_halves(load<Vector<uint16_t, 8>>(row));
  } else if constexpr (kElement == BF16) {
    return std::bit_cast<Floats>(__builtin_convertvector(load<Vector<uint16_t, 8>>(row), Ints)
                                 << 16);
  } else if constexpr (kElement == TF32) {
    const auto codes = load<Vector<int32_t, 4>>(row) & ~0x1fff;
    return std::bit_cast<Floats>(
        __builtin_shufflevector(codes, Vector<int32_t, 4>{}, 0, 1, 2, 3, 4, 5, 6, 7));
  } else {
    Ints codes =
        kBits == 8
            ? __builtin_convertvector(load<Vector<uint8_t, 8>>(row + 8 * group), Ints)
            : (Ints{} + load<int32_t>(row + 4 * group)) >> Ints{0, 4, 8, 12, 16, 20, 24, 28} & 15;
    if (kElement == S8 || kElement == S4) codes -= (codes & 1 << (kBits - 1)) * 2;
    if constexpr (ir::is_integer(kElement)) {
      return __builtin_convertvector(codes, Floats);
    } else {
      return from_minifloats<kElement>(kElement == E2M1InByte ? codes >> 2 : codes);
    }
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

constexpr uint32_t elements_in_row(Element element) {
  return 8 * CoreMatrix::kRowBytes / ir::bits_of(element);
}

int32_t least_exponent(const ir::MatrixProduct& product, Element element) {
  return format_of(product.summation == ir::Summation::Split ? Element::F16 : element)
      .min_exponent();
}

}  // namespace

LeftFactor::LeftFactor(const ir::MatrixProduct& product, CoreMatrices matrices)
    : terms(static_cast<uint32_t>(matrices.size() / 2) * elements_in_row(product.a)) {
  const int32_t least = least_exponent(product, product.a);
  const Ints sign = Ints{} + (product.negates ? INT32_MIN : 0);
  with_element(product.a, [&]<Element kElement>() {
    constexpr uint32_t kCount = elements_in_row(kElement);
    for (size_t i = 0; i < matrices.size(); ++i) {
      for (size_t line = 0; line < CoreMatrix::kRows; ++line) {
        for (size_t group = 0; 8 * group < kCount; ++group) {
          const Floats plain = decode_eight<kElement>(matrices[i]->rows[line].data(), group);
          const auto numbers = std::bit_cast<Floats>(std::bit_cast<Ints>(plain) ^ sign);
          const size_t row = i % 2 * CoreMatrix::kRows + line;
          const size_t k = i / 2 * kCount + 8 * group;
          std::memcpy(&values[row][k], &numbers, sizeof numbers);
          if (ir::is_integer(kElement)) continue;
          const Ints powers = exponents_of(numbers, least);
          std::memcpy(&exponents[row][k], &powers, sizeof powers);
        }
      }
    }
  });
}

// A nibble holds two 2-bit positions, each of which picks one unit out of four. A unit is a byte
// for the narrow types, and else 16 bits.
void LeftFactor::read_metadata(const ir::MatrixProduct& product, const uint32_t* lanes) {
  const uint32_t bits = ir::bits_of(product.a);
  const uint32_t unit_bits = bits <= 8 ? 8 : 16;
  const uint32_t lanes_for_each_group = terms * bits / unit_bits / 8;
  for (uint32_t row = 0; row < kTileRows; ++row) {
    const uint32_t* group = lanes + (row % 8 * 4 + product.selector * lanes_for_each_group);
    const uint32_t half = row / 8;
    for (uint32_t k = 0; k < terms; ++k) {
      const uint32_t unit = k * bits / unit_bits;
      const uint32_t position = unit_bits == 8 ? group[unit / 16 * 2 + half] >> (unit % 16 * 2)
                                               : group[unit / 8] >> (half * 16 + unit % 8 * 2);
      const uint32_t partner = unit / 2 * 4 + position % 4;
      partners[row][k] = (partner * unit_bits + k * bits % unit_bits) / bits;
    }
  }
}

void LeftFactor::scale(uint32_t row, uint32_t first, uint32_t count, float factor) {
  for (uint32_t k = first; k < first + count; k += 8) {
    const Floats numbers = load<Floats>(&values[row][k]) * factor;
    const Ints powers = exponents_of(numbers, ir::kSingle.min_exponent());
    std::memcpy(&values[row][k], &numbers, sizeof numbers);
    std::memcpy(&exponents[row][k], &powers, sizeof powers);
  }
}

RightFactor::RightFactor(const ir::MatrixProduct& product, CoreMatrices matrices) {
  const int32_t least = least_exponent(product, product.b);
  with_element(product.b, [&]<Element kElement>() {
    constexpr uint32_t kCount = elements_in_row(kElement);
    for (size_t i = 0; i < matrices.size(); ++i) {
      for (size_t group = 0; 8 * group < kCount; ++group) {
        std::array<Floats, 8> block;
#pragma unroll
        for (size_t n = 0; n < kTileColumns; ++n) {
          block[n] = decode_eight<kElement>(matrices[i]->rows[kColumnOrder[n]].data(), group);
        }
        transpose(block);
#pragma unroll
        for (size_t j = 0; j < std::min(kCount, 8U); ++j) {
          const size_t k = i * kCount + 8 * group + j;
          values[k] = block[j];
          if (!ir::is_integer(kElement)) exponents[k] = exponents_of(block[j], least);
        }
      }
    }
  });
}

void RightFactor::scale(uint32_t first, uint32_t count, Floats factors) {
  for (uint32_t k = first; k < first + count; ++k) {
    values[k] *= factors;
    exponents[k] = exponents_of(values[k], ir::kSingle.min_exponent());
  }
}

}  // namespace softwarp::engine::intrinsics
