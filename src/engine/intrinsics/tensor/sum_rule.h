// How one instruction groups and cuts the terms of its floating-point sums.
#pragma once

#include <cstdint>

#include "arch/tensor_sums.h"
#include "ir/matrix.h"

namespace softwarp::engine::intrinsics {

// The defaults are those of tcgen05.mma.
struct SumRule {
  static constexpr uint8_t kAllTerms = 128;
  static constexpr uint8_t kNarrowBits = 13;

  uint8_t terms = kAllTerms;  // in one fused sum, not counting those that a sparse A leaves out
  uint8_t bits = 25;          // kept below the largest exponent
  uint8_t underflow = 7;      // that exponent is at most this far below the least of C's format
  // Two fused sums from zero take turns at pairs of terms, and C is added last.
  bool is_split = false;
};

constexpr SumRule rule_of_mma(arch::TensorSums sums, const ir::MatrixProduct& form) {
  using enum arch::TensorSums::Fp8;
  constexpr uint8_t kBitsWithoutUnderflow = 18;
  const uint32_t element_bits = ir::bits_of(form.a);
  SumRule rule{static_cast<uint8_t>(sums.terms * 16 / element_bits), sums.bits,
               static_cast<uint8_t>(sums.bits - kBitsWithoutUnderflow)};
  if (element_bits == 8 && form.scale_count == 0) {
    if (sums.fp8 == Narrow) rule.bits = SumRule::kNarrowBits;
    rule.is_split = sums.fp8 == AsF16;
  }
  return rule;
}

constexpr SumRule rule_of_wgmma(const ir::MatrixProduct& form) {
  return ir::bits_of(form.a) == 8 ? SumRule{.bits = SumRule::kNarrowBits} : SumRule{};
}

}  // namespace softwarp::engine::intrinsics
