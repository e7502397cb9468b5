#include "check/kernel/screen/loaded_addresses.h"

#include <algorithm>
#include <utility>

#include "ir/analysis/range.h"
#include "ir/op_table.h"

namespace softwarp::check {
namespace {

using ir::Op;
using ir::Space;
using ir::Value;

constexpr uint64_t kLargestTable = 16 << 10;
constexpr int kDeepestIndex = 8;

ir::Range bound(const ir::DefUse& values, Value value, int depth) {
  if (value.is_constant) return ir::range_of(value);
  const ir::Range any = ir::full_range(ir::unsigned_type(value.width));
  const ir::Instruction* in = values.producer(value);
  if (in == nullptr) return any;
  if (in->op == Op::Move) return bound(values, in->operands[0], depth);
  if (in->op == Op::AddressOf && values.kernel().symbols[in->index].space != Space::Global)
    return ir::range_of(ir::constant(value.width, values.kernel().symbols[in->index].location));
  if (in->op == Op::Load && in->size < 4 && !ir::is_signed(in->type))
    return {0, (1 << 8 * in->size) - 1};
  if (depth == 0 || !ir::has_range(*in)) return any;
  std::vector<ir::Range> ranges;
  std::vector<const ir::Range*> operands;
  for (const Value operand : in->operands) ranges.push_back(bound(values, operand, depth - 1));
  for (const ir::Range& range : ranges) operands.push_back(&range);
  return ir::result_range(*in, operands);
}

}  // namespace

LoadedAddresses::LoadedAddresses(const ProvenancePlan& plan)
    : plan_(plan), is_scattered_(plan.code().kernel.symbols.size()) {
  const SsaCode& code = plan.code();
  const auto passes = [](const ir::Instruction&, Value) { return true; };
  std::vector<Value> threads, loaded;
  for (const auto [in, block] : code.places) {
    if (in->op == Op::ReadSpecial && in->special <= ir::Special::Lane)
      threads.push_back(in->results[0]);
  }
  const std::vector<bool> differs = code.values.dependents(std::move(threads), passes);
  for (const auto [in, block] : code.places) {
    if (in->op == Op::Load && in->space != Space::Param && differs[in->results[0].reg()])
      loaded.insert(loaded.end(), in->results.begin(), in->results.end());
  }
  is_loaded_ = code.values.dependents(std::move(loaded), passes);
  for (const auto [in, block] : code.places) {
    if (in->op != Op::Store || !is_loaded(*in)) continue;
    if (const Derivation to = plan.of(in->operands[0]); to.kind == Derivation::Kind::Symbol)
      is_scattered_[to.index] = true;
  }
}

bool LoadedAddresses::is_loaded(const ir::Instruction& access) const {
  return ir::is_access(access.op) && !access.operands[0].is_constant &&
         is_loaded_[access.operands[0].reg()];
}

const ir::Symbol* LoadedAddresses::table_of(const ir::Instruction& access) const {
  if (!is_loaded(access)) return nullptr;
  const Derivation from = plan_.of(access.operands[0]);
  if (from.kind != Derivation::Kind::Symbol) return nullptr;
  const ir::Symbol& table = plan_.code().kernel.symbols[from.index];
  const uint32_t size = ir::access_size(access);
  // A thread's own stores race with nothing.
  const bool suits =
      table.space == Space::Local || (table.space == Space::Shared && !is_scattered_[from.index]);
  return suits && table.space == access.space && table.size >= size &&
                 table.size <= kLargestTable && (table.location | table.size) % size == 0
             ? &table
             : nullptr;
}

bool LoadedAddresses::stays_in(const ir::Instruction& access, const ir::Symbol& table) const {
  const ir::Range range =
      ir::view(bound(plan_.code().values, access.operands[0], kDeepestIndex), ir::Type::U32);
  const int64_t size = ir::access_size(access), first = table.location - access.offset;
  return range.is_within(first, first + static_cast<int64_t>(table.size) - size) &&
         (size >> 1) >> std::min(range.zero_bits, 8U) == 0 && access.offset % size == 0;
}

}  // namespace softwarp::check
