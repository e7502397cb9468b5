#include "engine/intrinsics/tensor/simd/factors.h"

#include <algorithm>
#include <cmath>

#include "ir/number_format.h"

namespace softwarp::engine::intrinsics::SOFTWARP_ISA {
namespace {

using ir::Element;

constexpr int32_t kTensorFloatBits = ~0x1fff;

constexpr ir::FloatFormat format_of(Element element) {
  using enum Element;
  if (element == E2M1 || element == E2M1InByte) return ir::kE2M1;
  if (element == E2M3) return ir::kE2M3;
  if (element == E3M2) return ir::kE3M2;
  if (element == E4M3) return ir::kE4M3;
  if (element == E5M2) return ir::kE5M2;
  if (element == BF16) return ir::kBfloat;
  return element == F16 ? ir::kHalf : ir::kSingle;
}

// A format whose exponents f16 covers is an f16 times a power of two.
template <Element kElement>
[[gnu::always_inline]] inline Floats from_minifloats(Shorts codes) {
  constexpr ir::FloatFormat kFormat = format_of(kElement);
  constexpr int16_t kSign = kFormat.sign();
  const Shorts magnitudes = codes & (kSign - 1);
  Shorts halves = magnitudes << (ir::kHalf.fraction_bits - kFormat.fraction_bits);
  if (kElement == Element::E4M3) halves |= (magnitudes == kSign - 1) & INT16_MAX;
  halves |= (codes & kSign) << (ir::kHalf.bits() - kFormat.bits());
  return convert<Floats>(as<Halves>(halves)) *
         static_cast<float>(1 << (ir::kHalf.bias() - kFormat.bias()));
}

// Elements of at most 16 bits. Higher bits of a code are ignored.
template <Element kElement>
[[gnu::always_inline]] inline Floats from_codes(Shorts codes) {
  using enum Element;
  if constexpr (kElement == F16) {
    return convert<Floats>(as<Halves>(codes));
  } else if constexpr (kElement == BF16) {
    return as<Floats>(convert<Ints>(codes) << 16);
  } else if constexpr (ir::is_integer(kElement)) {
    constexpr int16_t kValues = 1 << ir::bits_of(kElement);
    constexpr int16_t kSign = kElement == S8 || kElement == S4 ? kValues / 2 : 0;
    return convert<Floats>(((codes & (kValues - 1)) ^ kSign) - kSign);
  } else {
    return from_minifloats<kElement>(codes >> (kElement == E2M1InByte ? 2 : 0));
  }
}

// The `index`-th element of each word.
template <Element kElement>
[[gnu::always_inline]] inline Floats decode_words(Ints words, uint32_t index) {
  constexpr uint32_t kBits = ir::bits_of(kElement);
  if constexpr (kElement == Element::TF32) {
    return as<Floats>(words & kTensorFloatBits);
  } else if constexpr (kElement == Element::BF16) {
    return as<Floats>(index == 0 ? words << 16 : words & ~0xffff);
  } else {
    return from_codes<kElement>(half_of(words, index * kBits / 16) >> (index * kBits % 16));
  }
}

// 16 elements, one after the other.
template <Element kElement>
[[gnu::always_inline]] inline Floats decode_run(const uint8_t* bytes) {
  using Bytes = Vector<uint8_t, kWidth>;
  constexpr uint32_t kBits = ir::bits_of(kElement);
  if constexpr (kBits == 32) {
    return decode_words<kElement>(load<Ints>(bytes), 0);
  } else if constexpr (kBits == 16) {
    return from_codes<kElement>(load<Shorts>(bytes));
  } else if constexpr (kBits == 8) {
    return from_codes<kElement>(convert<Shorts>(load<Bytes>(bytes)));
  } else {
    const auto packed = as<Bytes>(Vector<uint64_t, 2>{load<uint64_t>(bytes), 0});
    constexpr auto kInTurn = [](size_t i) { return i / 2 + i % 2 * kWidth; };
    return from_codes<kElement>(convert<Shorts>(shuffle<kInTurn>(packed, packed >> 4)));
  }
}

// Of numbers in `format`, as wide as the lanes of V. None counts as less than `least`.
template <class Lane, class V>
[[gnu::always_inline]] inline V exponents_of(V codes, ir::FloatFormat format, int least) {
  const V magnitudes = codes & static_cast<Lane>(format.nan());
  const V fields = magnitudes >> static_cast<Lane>(format.fraction_bits);
  const V exponents =
      max<V>(fields - static_cast<Lane>(format.bias()), V{} + static_cast<Lane>(least));
  const V finite = magnitudes == 0 ? V{} + kExponentOfZero : exponents;
  return magnitudes > static_cast<Lane>(format.largest()) ? V{} + kExponentOfNonFinite : finite;
}

template <Element kElement, class V>
[[gnu::always_inline]] inline V exponents_of_codes(V codes) {
  constexpr ir::FloatFormat kFormat = format_of(kElement);
  return exponents_of<int16_t>(codes, kFormat, kFormat.min_exponent());
}

// A split sum has converted its inputs to f16.
template <Element kElement>
[[gnu::always_inline]] inline Ints exponents_of_values(Floats values, SumRule rule) {
  if (ir::is_integer(kElement)) return Ints{};
  const bool is_converted = ir::bits_of(kElement) == 8 && rule.is_split;
  return exponents_of<int32_t>(as<Ints>(values), ir::kSingle,
                               (is_converted ? ir::kHalf : format_of(kElement)).min_exponent());
}

ShortPairs make_pairs(Ints first, Ints second) {
  return as<ShortPairs>((first & 0xffff) | second << 16);
}

// Calls `visit` with the element as its template argument.
template <class Visit>
void with_element(Element element, Visit visit) {
  using enum Element;
  const auto any_of = [&]<Element... kElements>() {
    (void)((element == kElements && (visit.template operator()<kElements>(), true)) || ...);
  };
  any_of.template
  operator()<F16, BF16, TF32, S8, U8, E4M3, E5M2, S4, U4, E2M1, E2M1InByte, E2M3, E3M2>();
}

Scale<float, int32_t> decode_scale(const ir::MatrixProduct& form, uint8_t code) {
  const uint8_t top = form.has_ue4m3_scales ? ir::kE4M3.nan() : UINT8_MAX;
  code &= top;
  if (code == top) return {NAN, kExponentOfNonFinite};
  if (!form.has_ue4m3_scales) return {1, code - ir::kSingle.bias()};
  if (code == 0) return {0, kExponentOfZero};
  constexpr int kOne = ir::kE4M3.min_normal();
  const int field = code < kOne ? 1 : code / kOne;
  return {static_cast<float>(code - (field - 1) * kOne) / kOne, field - ir::kE4M3.bias()};
}

template <Element kElement>
void decode_rows(const Source& source, LeftFactor& a) {
  constexpr uint32_t kInWord = 32 / ir::bits_of(kElement);
  const SumRule rule = source.rule;
  size_t k = 0;
  for (size_t i = 0; i < source.matrices.size(); i += 2) {
    const std::array<Ints, 4> words = words_of(source.matrices[i], source.matrices[i + 1]);
#pragma unroll(kInWord <= 2 ? 4 : 1)
    for (const Ints word : words) {
      if constexpr (kInWord == 2)
        a.exponents[k / 2] = exponents_of_codes<kElement>(as<ShortPairs>(word));
#pragma unroll
      for (uint32_t index = 0; index < kInWord; ++index)
        a.values[k++] = decode_words<kElement>(word, index);
    }
  }
  a.terms = static_cast<uint32_t>(k);
  if (kInWord == 2) return;
  for (uint32_t pair = 0; pair < k / 2; ++pair) {
    a.exponents[pair] = make_pairs(exponents_of_values<kElement>(a.values[2 * pair], rule),
                                   exponents_of_values<kElement>(a.values[2 * pair + 1], rule));
  }
}

bool has_only_coarse_numbers(const LeftFactor& a) {
  return std::none_of(a.values, a.values + a.terms, [](const Floats& numbers) {
    return any(is_off_grid(numbers, kCoarseStep, kCoarseLimit));
  });
}

void put_rows_in_order(LeftFactor& a) {
  constexpr auto kNatural = [](size_t lane) { return fragment_row(lane); };
  for (size_t k = 0; k < a.terms; ++k) a.values[k] = shuffle<kNatural>(a.values[k], a.values[k]);
  for (size_t pair = 0; pair < a.terms / 2; ++pair) {
    const auto words = as<Ints>(a.exponents[pair]);
    a.exponents[pair] = as<ShortPairs>(shuffle<kNatural>(words, words));
  }
}

template <Element kElement>
void decode_columns(const Source& source, RightFactor& b) {
  constexpr uint32_t kBits = ir::bits_of(kElement);
  constexpr uint32_t kInRow = 8 * CoreMatrix::kRowBytes / kBits;
  constexpr uint32_t kRun = kInRow < kWidth ? kInRow : kWidth;
  const SumRule rule = source.rule;
  size_t first = 0;
  for (const CoreMatrix* matrix : source.matrices) {
#pragma unroll(kBits >= 16 ? 4 : 1)
    for (uint32_t at = 0; at < kTileColumns * kInRow; at += kWidth) {
      const uint8_t* bytes = reinterpret_cast<const uint8_t*>(matrix) + at * kBits / 8;
      const Floats numbers = decode_run<kElement>(bytes);
      Shorts powers;
      if constexpr (kBits == 16) {
        powers = exponents_of_codes<kElement>(load<Shorts>(bytes));
      } else {
        powers = convert<Shorts>(exponents_of_values<kElement>(numbers, rule));
      }
#pragma unroll
      for (uint32_t part = 0; part < kWidth; part += kRun) {
        const uint32_t column = (at + part) / kInRow;
        const size_t k = first + (at + part) % kInRow;
        std::memcpy(&b.values[column][k], reinterpret_cast<const float*>(&numbers) + part,
                    kRun * sizeof(float));
        std::memcpy(&b.exponents[column][k], reinterpret_cast<const int16_t*>(&powers) + part,
                    kRun * sizeof(int16_t));
      }
    }
    first += kInRow;
  }
}

// A nibble of metadata holds two 2-bit positions, each of which picks one unit out of four. A unit
// is a byte for the narrow types, and else 16 bits. Terms only move up, so the last go first.
void spread(uint32_t bits, const std::array<Ints, 2>& metadata, LeftFactor& a) {
  const uint32_t unit_bits = bits <= 8 ? 8 : 16;
  const uint32_t group = bits == 4 ? 4 : 2;  // the terms of one nibble, or of two in tf32
  for (uint32_t first = a.terms; first != 0;) {
    first -= group;
    Floats values[8]{};
    Ints exponents[8];
    for (Ints& exponent : exponents) exponent = Ints{} + kExponentOfAbsent;
    for (uint32_t k = first; k < first + group; ++k) {
      const uint32_t unit = k * bits / unit_bits;
      const Ints position = metadata[unit / 16] >> (unit % 16 * 2) & 3;
      const Ints exponent = as<Ints>(a.exponents[k / 2]) << (k % 2 == 0 ? 16 : 0) >> 16;
      for (int32_t choice = 0; choice < 4; ++choice) {
        const uint32_t to =
            ((unit / 2 * 4 + choice) * unit_bits + k * bits % unit_bits) / bits - 2 * first;
        values[to] = position == choice ? a.values[k] : values[to];
        exponents[to] = position == choice ? exponent : exponents[to];
      }
    }
    for (uint32_t i = 0; i < group; ++i) {
      a.values[2 * (first + i)] = values[2 * i];
      a.values[2 * (first + i) + 1] = values[2 * i + 1];
      a.exponents[first + i] = make_pairs(exponents[2 * i], exponents[2 * i + 1]);
    }
  }
  a.terms *= 2;
}

}  // namespace

LeftFactor::LeftFactor(const Source& source, const uint64_t* metadata, RowOrder order) {
  const ir::MatrixProduct& form = source.form;
  with_element(form.a, [&]<Element kElement>() { decode_rows<kElement>(source, *this); });
  is_coarse = form.c == Element::F32 && form.scale_count == 0 && has_only_coarse_numbers(*this);
  if (order == RowOrder::Natural) put_rows_in_order(*this);
  if (form.negates) {
    for (uint32_t k = 0; k < terms; ++k) values[k] = -values[k];
  }
  if (!form.is_sparse && form.scale_count == 0) return;

  std::array<Ints, 2> positions{};
  for (size_t lane = 0; lane < kWidth; ++lane) {
    const size_t row = order == RowOrder::Natural ? lane : fragment_row(lane);
    for (uint32_t block = 0; block < form.scale_count; ++block) {
      const auto [significand, exponent] = decode_scale(form, source.scales[row][block]);
      scales[block].significand[lane] = significand;
      scales[block].exponent[lane] = exponent;
    }
    if (!form.is_sparse) continue;
    positions[0][lane] = static_cast<int32_t>(metadata[row]);
    positions[1][lane] = static_cast<int32_t>(metadata[row] >> 32);
  }
  if (form.is_sparse) spread(ir::bits_of(form.a), positions, *this);
}

RightFactor::RightFactor(const Source& source) {
  with_element(source.form.b, [&]<Element kElement>() { decode_columns<kElement>(source, *this); });
  for (uint32_t block = 0; block < source.form.scale_count; ++block) {
    for (uint32_t column = 0; column < kTileColumns; ++column)
      scales[column][block] = decode_scale(source.form, source.scales[column][block]);
  }
}

}  // namespace softwarp::engine::intrinsics::SOFTWARP_ISA
