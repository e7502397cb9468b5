// The vector code of tensor cores, against the rules of docs/ptx.md written out for one sum.
#include "engine/intrinsics/tensor/tile_product.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <vector>

#include "arch/architecture.h"
#include "ir/number_format.h"

namespace softwarp::engine::intrinsics {
namespace {

using ir::Element;
using enum Element;

struct Term {
  double value = 0;
  int exponent = 0;
  bool counts = false;  // toward the largest exponent

  Term operator*(Term other) const {
    return {value * other.value, exponent + other.exponent, counts && other.counts};
  }
};

Term term_of(double value, int least_exponent) {
  const bool counts = value != 0 && std::isfinite(value);
  return {value, counts ? std::max(std::ilogb(value), least_exponent) : 0, counts};
}

ir::FloatFormat format_of(Element element) {
  constexpr ir::FloatFormat kFormats[] = {ir::kE2M1,        ir::kE2M1,  ir::kE2M3, ir::kE3M2,
                                          ir::kE4M3,        ir::kE5M2,  ir::kHalf, ir::kBfloat,
                                          ir::kTensorFloat, ir::kSingle};
  return kFormats[static_cast<size_t>(element) - static_cast<size_t>(E2M1)];
}

double fused_sum(std::vector<Term> terms, double c, ir::FloatFormat format, int bits, int floor) {
  terms.push_back(term_of(c, format.min_exponent()));
  int top = floor;
  for (const Term& term : terms) top = term.counts ? std::max(top, term.exponent) : top;
  double sum = 0;
  for (const Term& term : terms) sum += std::trunc(std::ldexp(term.value, bits - top));
  sum = std::ldexp(sum, top - bits);
  if (std::fabs(sum) >= 0x1p128) sum *= HUGE_VAL;
  if (format == ir::kHalf)
    return ir::decode(format, encode(format, sum, ir::Rounding::Nearest)) + 0;
  const uint64_t cut = bits < 23 ? (1U << (23 - bits)) - 1 : 0;
  return ir::decode(format, encode(format, sum, ir::Rounding::Zero) & ~cut) + 0;
}

// One tile of random numbers.
class Case {
 public:
  // `mask` and `ones` shape the high byte of every 16 bits, and so the spread of the exponents.
  Case(ir::MatrixProduct form, SumRule rule, uint32_t depth, uint8_t mask, uint8_t ones,
       std::mt19937& random)
      : form_(form), rule_(rule), depth_(depth) {
    for (CoreMatrix& matrix : matrices_) {
      for (auto& row : matrix.rows) {
        for (size_t i = 0; i < row.size(); ++i) {
          const bool is_high = i % 2 == 1 || bits_of(form.a) <= 8;
          row[i] = is_high ? (random() & mask) | ones : random();
        }
        if (random() % 8 == 0) row = {};
      }
    }
    for (uint32_t& word : c_) {
      word = random() % 4 == 0 ? 0 : random() & (mask * 0x01000100U | 0x00ff00ff);
      if (form.c == F16) word &= 0xffff;
    }
    constexpr uint64_t kPositions[] = {0x4, 0xe, 0x8, 0xc, 0x9, 0xd};
    for (uint64_t& row : metadata_) {
      for (int i = 0; i < 16; ++i) row = row << 4 | kPositions[random() % (form.a == TF32 ? 2 : 6)];
    }
    for (ScaleCodes& codes : scales_) {
      for (uint8_t& code : codes) code = mask == 0xff ? random() : 118 + random() % 9;
    }
  }

  // Makes the numbers multiples of `step` below `limit` in size, and those of C of their squares.
  void coarsen(double step, double limit, std::mt19937& random) {
    const auto draw = [&](double unit, double most) {
      const double size =
          random() % 2 ? most - unit : random() % static_cast<int>(most / unit) * unit;
      return random() % 4 == 0 ? -size : size;
    };
    for (CoreMatrix& matrix : matrices_) {
      std::array<uint16_t, 64> codes{};
      for (uint16_t& code : codes)
        code = encode(format_of(form_.a), draw(step, limit), ir::Rounding::Zero);
      matrix = std::bit_cast<CoreMatrix>(codes);
    }
    for (uint32_t& word : c_)
      word = encode(ir::kSingle, draw(step * step, 64 * limit * limit), ir::Rounding::Zero);
  }

  void check(void (*multiply)(const RowProduct&)) const {
    auto d = c_;
    multiply({form_, kTileRows, kTileColumns, matrices_.data(), &matrices_[kFirstOfB], d.data(),
              kTileRows, true, 0, metadata_.data(), scales_.data(), &scales_[kTileRows], depth_,
              rule_});
    const ir::FloatFormat format = format_of(form_.c);
    for (uint32_t at = 0; at < d.size(); ++at) {
      const double sum = expected(at % kTileRows, at / kTileRows, ir::decode(format, c_[at]));
      ASSERT_EQ(d[at], std::isnan(sum) ? format.nan() : encode(format, sum, ir::Rounding::Nearest))
          << "at " << at;
    }
  }

 private:
  static constexpr size_t kFirstOfB = 6;

  Term element(Element type, size_t first, size_t step, uint32_t row, uint32_t k) const {
    const uint32_t bit = k * bits_of(type);
    const uint8_t* bytes = matrices_[first + bit / 128 * step].rows[row].data();
    const int dropped = type == TF32 ? 13 : type == E2M1InByte ? 2 : 0;
    const uint32_t code = load<uint32_t>(bytes + bit % 128 / 32 * 4) >> (bit % 32 + dropped);
    const ir::FloatFormat format = format_of(type);
    return term_of(ir::decode(format, code & ((1U << format.bits()) - 1)),
                   (rule_.is_split ? ir::kHalf : format).min_exponent());
  }

  Term scale(size_t index, uint32_t block) const {
    const uint8_t code = scales_[index][block];
    if (form_.has_ue4m3_scales) return term_of(ir::decode(ir::kE4M3, code & 0x7f), -6);
    return term_of(code == 0xff ? NAN : std::ldexp(1.0, code - 127), -127);
  }

  // Of B, for a stored element of a sparse A.
  uint32_t place_of(uint32_t row, uint32_t k) const {
    if (form_.a == TF32) return 2 * k + (metadata_[row] >> (4 * k) & 3) / 2;
    const uint32_t in_unit = form_.a == E2M1 ? 2 : 1;
    const uint32_t unit = k / in_unit;
    return (unit / 2 * 4 + (metadata_[row] >> (2 * unit) & 3)) * in_unit + k % in_unit;
  }

  double expected(uint32_t row, uint32_t column, double c) const {
    const uint32_t stored = depth_ * 128 / bits_of(form_.a);
    std::vector<Term> terms;
    for (uint32_t k = 0; k < stored; ++k) {
      const Term product =
          element(form_.a, row / 8, 2, row % 8, k) *
          element(form_.b, kFirstOfB, 1, column, form_.is_sparse ? place_of(row, k) : k);
      if (form_.a != E2M1) {
        terms.push_back(product);
        continue;
      }
      if (k % 16 == 0) terms.emplace_back();
      terms.back().value += product.value;
      terms.back().counts |= product.counts;
    }
    for (uint32_t i = 0; form_.scale_count != 0 && i < terms.size(); ++i) {
      const uint32_t block = i * form_.scale_count / terms.size();
      terms[i] = terms[i] * scale(row, block) * scale(kTileRows + column, block);
    }
    const ir::FloatFormat format = format_of(form_.c);
    if (form_.a == E2M1) return fused_sum(terms, c, format, 35, -1000);

    const int floor = format.min_exponent() - rule_.underflow;
    std::vector<std::vector<Term>> steps(rule_.is_split ? 2 : (stored - 1) / rule_.terms + 1);
    for (uint32_t k = 0; k < stored; ++k)
      steps[rule_.is_split ? k / 2 % 2 : k / rule_.terms].push_back(terms[k]);
    double sum = rule_.is_split ? 0 : c;
    for (const auto& step : steps) sum = fused_sum(step, sum, format, rule_.bits, floor);
    return rule_.is_split ? static_cast<float>(sum) + static_cast<float>(c) : sum;
  }

  ir::MatrixProduct form_;
  SumRule rule_;
  uint32_t depth_;
  std::array<CoreMatrix, kFirstOfB + 4> matrices_{};
  std::array<uint32_t, size_t{kTileRows} * kTileColumns> c_{};
  std::array<uint64_t, kTileRows> metadata_{};
  std::array<ScaleCodes, kTileRows + kTileColumns> scales_{};
};

void check_random_tiles(ir::MatrixProduct form, SumRule rule, uint32_t depth = 2) {
  // Any bits; no large exponents; near one; tiny; and near two and positive, for sums that wrap.
  constexpr std::pair<uint8_t, uint8_t> kShapes[] = {{0xff, 0}, {0xbf, 0}, {0x87, 0x38},
                                                     {0x83, 0}, {0, 0x3f}, {0x80, 0x1f}};
  std::mt19937 random(1);
  for (const bool is_sparse : {false, true}) {
    form.is_sparse = is_sparse;
    if (is_sparse && depth != 2) continue;
    for (const auto [mask, ones] : kShapes) {
      SCOPED_TRACE(testing::Message()
                   << "types " << static_cast<int>(form.a) << " " << static_cast<int>(form.c)
                   << ", sparse " << is_sparse << ", mask " << +mask);
      for (int round = 0; round < 3; ++round) {
        const Case tile(form, rule, depth, mask, ones, random);
        tile.check(avx2::multiply);
        if (__builtin_cpu_supports("x86-64-v4")) tile.check(avx512::multiply);
      }
    }
  }
}

arch::TensorSums sums_of(arch::Capability capability) {
  return arch::find_architecture(capability)->tensor_sums;
}

constexpr ir::MatrixProduct kUnscaled[] = {{F16, F16, F32},   {F16, F16, F16},   {BF16, BF16, F32},
                                           {TF32, TF32, F32}, {E4M3, E5M2, F32}, {E4M3, E4M3, F16}};

TEST(TileProduct, FollowsTheRuleOfEachGeneration) {
  for (const arch::Capability capability : {70, 89, 90, 120}) {
    SCOPED_TRACE(capability);
    for (const ir::MatrixProduct& form : kUnscaled)
      check_random_tiles(form, rule_of_mma(sums_of(capability), form));
  }
  for (const ir::MatrixProduct& form : kUnscaled) check_random_tiles(form, rule_of_wgmma(form));
  check_random_tiles({E2M1InByte, E3M2, F32}, {});
  check_random_tiles({E2M3, E5M2, F16}, {});
}

TEST(TileProduct, CutsNothingOnlyIfTheNumbersAreCoarse) {
  constexpr std::pair<double, double> kGrids[] = {
      {1, 2}, {0.125, 32}, {0.125, 128}, {1. / 32, 32}, {1, 1024}};
  std::mt19937 random(1);
  for (const arch::Capability capability : {70, 80, 90}) {
    for (ir::MatrixProduct form : {kUnscaled[0], kUnscaled[2]}) {
      for (const auto [step, limit] : kGrids) {
        form.is_sparse = random() % 2;
        Case tile(form, rule_of_mma(sums_of(capability), form), 2, 0xff, 0, random);
        tile.coarsen(step, limit, random);
        tile.check(avx2::multiply);
        if (__builtin_cpu_supports("x86-64-v4")) tile.check(avx512::multiply);
      }
    }
  }
}

TEST(TileProduct, AppliesBlockScalesOfAnySize) {
  check_random_tiles({.a = E5M2, .b = E4M3, .scale_count = 1}, {});
  check_random_tiles({.a = E2M1InByte, .b = E2M3, .scale_count = 1}, {});
  for (const bool is_ue4m3 : {false, true}) {
    for (const uint8_t count : {2, 3, 4, 6}) {
      check_random_tiles({.a = E2M1, .b = E2M1, .scale_count = count, .has_ue4m3_scales = is_ue4m3},
                         {}, count % 3 == 0 ? 3 : 2);
    }
  }
}

// 1 * 1, and 2^-12 * 2^-12 or 2^-12 * 2^-13 in the given places of 16. In units of 2^-23 above one.
uint32_t excess(arch::Capability capability, uint16_t small, std::initializer_list<size_t> places) {
  std::array<std::array<uint16_t, 64>, 4> a{};
  std::array<std::array<uint16_t, 64>, 2> b{};
  a[0][0] = b[0][0] = 0x3c00;
  for (const size_t k : places) {
    a[k / 8 * 2][k % 8] = 0x0c00;
    b[k / 8][k % 8] = small;
  }
  const auto left = std::bit_cast<std::array<CoreMatrix, 4>>(a);
  const auto right = std::bit_cast<std::array<CoreMatrix, 2>>(b);
  std::array<uint32_t, size_t{kTileRows} * kTileColumns> d{};
  multiply_rows({.rows = kTileRows,
                 .columns = kTileColumns,
                 .a = left.data(),
                 .b = right.data(),
                 .d = d.data(),
                 .stride = kTileRows,
                 .rule = rule_of_mma(sums_of(capability), {})});
  return d[0] - std::bit_cast<uint32_t>(1.0F);
}

TEST(TileProduct, TellsTheGenerationsApart) {
  constexpr uint16_t kToMinus24 = 0x0c00, kToMinus25 = 0x0800;
  // The bits that are kept.
  EXPECT_EQ(excess(70, kToMinus24, {1, 2}), 0);
  for (const arch::Capability capability : {75, 80, 86, 89}) {
    EXPECT_EQ(excess(capability, kToMinus24, {1, 2}), 1);
    EXPECT_EQ(excess(capability, kToMinus25, {1, 2, 3, 4}), 0);
    // The terms of one sum.
    EXPECT_EQ(excess(capability, kToMinus24, {1, 7}), 1);
    EXPECT_EQ(excess(capability, kToMinus24, {1, 8}), 0);
  }
  for (const arch::Capability capability : {90, 100, 120})
    EXPECT_EQ(excess(capability, kToMinus25, {1, 7, 8, 15}), 1);
}

}  // namespace
}  // namespace softwarp::engine::intrinsics
