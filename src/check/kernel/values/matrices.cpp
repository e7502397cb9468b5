// In every fragment, the four lanes 4g to 4g + 3 hold row g of A and of D, and column g of B. The
// registers of A, and the pairs of D, alternate between the upper and the lower eight rows.
#include "check/kernel/values/matrices.h"

#include <utility>

#include "ir/intrinsic.h"

namespace softwarp::check {
namespace {

using engine::Lanes;

constexpr uint32_t kRows = 8;

}  // namespace

std::optional<FragmentPlace> place_in_fragment(const ir::Instruction& move, uint32_t row,
                                               uint32_t half) {
  if (move.options.packed_bits != 0 || move.options.layout == ir::RowLayout::TransposedBytes)
    return std::nullopt;
  if (move.options.layout == ir::RowLayout::TransposedHalves) std::swap(row, half);
  return FragmentPlace{row * 4 + half / 2, half % 2 * 16};
}

void UndefinedFactors::read(const ir::Instruction& product, uint32_t unwritten,
                            const Source& source) {
  const ir::MatrixProduct& form = product.options.product;
  const uint32_t row = reads_ % kRows, matrix = reads_ / kRows;
  ++reads_;
  const uint32_t of_a = form.a_in_memory ? 4 : 0;
  const bool is_a = matrix < of_a;
  if (!is_a && form.is_sparse) return;  // the metadata may pass these rows of B by
  uint32_t lines = 1U << row;
  if (is_a ? form.transposes_a : form.transposes_b) {
    lines = 0;
    for (const uint32_t byte : Lanes(unwritten)) lines |= 1U << byte / 2;
  }
  if (is_a) {
    rows_ |= lines << matrix % 2 * kRows;
  } else {
    columns_[(matrix - of_a) / 2] |= lines;
  }
  source_ = source;
}

void UndefinedFactors::add_registers(const engine::Step& step, const Taints& taints, size_t first,
                                     size_t count, bool is_a) {
  for (size_t i = 0; i < count; ++i) {
    const ir::Value value = step.instruction.operands[first + i];
    for (const uint32_t lane : Lanes(taints.lanes_of(step.warp, value))) {
      if (is_a) {
        rows_ |= 1U << (lane / 4 + i % 2 * kRows);
      } else {
        columns_[0] |= 1U << lane / 4;
      }
      source_ = taints.of(step.warp, value, lane).source;
    }
  }
}

void UndefinedFactors::multiply(const engine::Step& step, const BlockState& block, Taints& taints) {
  const ir::Instruction& call = step.instruction;
  const ir::MatrixProduct& form = call.options.product;
  // An integer zero hides any factor. Volta's products have another layout.
  if ((!source_ && !taints.has_any()) || is_integer(form.a) ||
      call.intrinsic == ir::Intrinsic::quad_matrix_product) {
    *this = {};
    return;
  }
  const ir::Signature signature = signature_of(call);
  const size_t a_count = signature.parameters[0].count, b_count = signature.parameters[1].count;
  const bool is_of_warpgroup = info_of(call).role == ir::Role::Product;
  if (!form.a_in_memory) add_registers(step, taints, 0, a_count, true);
  if (!is_of_warpgroup && !form.is_sparse) add_registers(step, taints, a_count, b_count, false);
  const size_t first_c = a_count + b_count + (is_of_warpgroup ? 2 : 0);
  const uint32_t adding = is_of_warpgroup
                              ? *block.lanes<uint32_t>(step.warp, call.operands[a_count + b_count])
                              : ir::kAllLanes;

  const bool has_halves = form.c == ir::Element::F16;
  const uint32_t per_tile = accumulator_registers(form.c);
  for (size_t i = 0; i < call.results.size(); ++i) {
    const ir::Value c = call.operands[first_c + i];
    const uint32_t from_c = taints.lanes_of(step.warp, c) & adding;
    for (const uint32_t lane : Lanes(source_ ? ir::kAllLanes : from_c)) {
      const uint32_t row = lane / 4 + i % per_tile / (per_tile / 2) * kRows;
      uint32_t pair = (rows_ >> row & 1) != 0 ? 3 : columns_[i / per_tile] >> lane % 4 * 2 & 3;
      if (!has_halves) pair = (pair >> i % 2 & 1) * 3;
      Taint taint = (from_c >> lane & 1) != 0 ? taints.of(step.warp, c, lane) : Taint{};
      if (pair != 0) {
        taint.bits |= (pair & 1) * 0xffff | (pair >> 1) * ~uint64_t{0xffff};
        taint.source = *source_;
      }
      taint.source.is_computed = true;
      taint.source.may_be_padding = false;
      taints.set(step.warp, call.results[i], lane, taint);
    }
  }
  *this = {};
}

}  // namespace softwarp::check
