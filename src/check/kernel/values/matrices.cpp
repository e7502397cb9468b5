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
  const uint32_t first = (is_a ? matrix % 2 : (matrix - of_a) / 2) * kRows;
  for (const uint32_t line : Lanes(lines)) add(is_a, first + line, source);
}

void UndefinedFactors::add(bool is_a, uint32_t line, const Source& source) {
  if (is_a) {
    rows_ |= 1U << line;
  } else {
    columns_[line / kRows] |= 1U << line % kRows;
  }
  has_any_ = true;
  sources_.resize((2 + kMostTiles) * kRows);
  sources_[is_a ? line : 2 * kRows + line] = source;
}

void UndefinedFactors::reset() {
  reads_ = rows_ = 0;
  columns_ = {};
  has_any_ = false;
}

void UndefinedFactors::add_registers(const engine::Step& step, const Taints& taints, size_t first,
                                     size_t count, bool is_a) {
  for (size_t i = 0; i < count; ++i) {
    const ir::Value value = step.instruction.operands[first + i];
    for (const uint32_t lane : Lanes(taints.lanes_of(step.warp, value))) {
      add(is_a, lane / 4 + (is_a ? i % 2 * kRows : 0), taints.of(step.warp, value, lane).source);
    }
  }
}

void UndefinedFactors::multiply(const engine::Step& step, const BlockState& block, Taints& taints) {
  const ir::Instruction& call = step.instruction;
  const ir::MatrixProduct& form = call.options.product;
  // An integer zero hides any factor. Volta's products have another layout.
  if ((!has_any_ && !taints.has_any()) || is_integer(form.a) ||
      call.intrinsic == ir::Intrinsic::quad_matrix_product) {
    return reset();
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
    for (const uint32_t lane : Lanes(has_any_ ? ir::kAllLanes : from_c)) {
      const uint32_t row = lane / 4 + i % per_tile / (per_tile / 2) * kRows;
      const uint32_t column = i / per_tile * kRows + lane % 4 * 2;
      const bool is_by_row = (rows_ >> row & 1) != 0;
      const uint32_t of_columns = columns_[column / kRows] >> column % kRows & 3;
      uint32_t pair = is_by_row ? 3 : of_columns;  // a bit for each of the two elements
      const uint32_t second = has_halves ? ~of_columns & 1 : i % 2;
      if (!has_halves) pair = (pair >> second & 1) * 3;
      Taint taint = (from_c >> lane & 1) != 0 ? taints.of(step.warp, c, lane) : Taint{};
      if (pair != 0) {
        taint.bits |= (pair & 1) * 0xffff | (pair >> 1) * ~uint64_t{0xffff};
        taint.source = sources_[is_by_row ? row : 2 * kRows + column + second];
      }
      taint.source.is_computed = true;
      taint.source.may_be_padding = false;
      taints.set(step.warp, call.results[i], lane, taint);
    }
  }
  reset();
}

}  // namespace softwarp::check
