#include "engine/jit/lower/memory/indexed.h"

#include <bit>
#include <utility>

#include "ir/builder.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;

constexpr uint64_t kLargestScale = 1 << 16;
constexpr size_t kMostSteps = 8;

}  // namespace

void IndexedAddresses::note(const Instruction& in) {
  if (const uint32_t source = b_.function().blocks[b_.block()].source;
      std::exchange(source_, source) != source)
    known_.clear();
  if (in.kind != Kind::Plain || in.results.empty() || ir::is_float(in.type) ||
      in.results[0].width != ir::Width::B64 || !b_.shape_of(in.results[0]).is_vector())
    return;
  const uint32_t result = in.results[0].reg();
  if (in.op == Op::Convert && (in.source_type == ir::Type::S32 || in.source_type == ir::Type::U32))
    known_[result] = {{ir::imm64(0), in.operands[0], 1, ir::is_signed(in.source_type)}};
  for (size_t side = 0; side < 2 && in.operands.size() == 2; ++side) {
    const Value other = in.operands[1 - side];
    if (in.operands[side].is_constant || !known_.contains(in.operands[side].reg()) ||
        !b_.shape_of(other).is_uniform())
      continue;
    Partial made = known_[in.operands[side].reg()];
    const uint64_t factor = in.op == Op::Mul ? other.bits : uint64_t{1} << (other.bits & 63);
    if ((in.op == Op::Mul || in.op == Op::Shl) && other.is_constant && other.bits < 64 &&
        std::has_single_bit(factor) && factor <= kLargestScale / made.parts.scale)
      made.parts.scale *= factor;
    else if (in.op != Op::Add || made.steps.size() >= kMostSteps)
      continue;
    made.steps.emplace_back(in.op, other);
    known_[result] = std::move(made);
  }
}

std::optional<Indexed> IndexedAddresses::find(Value address) {
  const auto found = address.is_constant ? known_.end() : known_.find(address.reg());
  if (found == known_.end()) return {};
  Indexed parts = found->second.parts;
  for (const auto& [op, other] : found->second.steps)
    if (parts.base != ir::imm64(0))
      parts.base = b_.op(op, ir::Type::U64, {parts.base, other});
    else if (op == Op::Add)
      parts.base = other;
  return parts;
}

}  // namespace softwarp::engine::jit::lower
