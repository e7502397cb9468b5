#include "check/kernel/memory/flags.h"

#include <algorithm>
#include <cstring>

namespace softwarp::check {

using ir::Space;

Flags::Flags(const KernelFacts& facts, const ProvenancePlan& plan, const Objects& objects,
             std::span<const Object* const> parameters, std::span<const std::byte> words) {
  for (uint32_t pc = 0; pc < plan.code().places.size(); ++pc) {
    const ir::Instruction& poll = plan.code().at(pc);
    if ((!is_access(poll.op) && poll.op != ir::Op::Call) || !facts.site_at(pc).polls) continue;
    const Derivation from = plan.of(poll.operands[0]);
    const bool is_parameter = from.kind == Derivation::Kind::Parameter;
    const Object* object = is_parameter ? parameters[from.index] : nullptr;
    if (from.kind == Derivation::Kind::Symbol) object = objects.of_symbol(from.index);
    if (object == nullptr) {
      if (poll.space != Space::Global) ranges_.push_back({Space::Shared, 0, ~uint64_t{0}});
      if (poll.space <= Space::Global) ranges_.push_back({Space::Global, 0, ~uint64_t{0}});
    } else if (const std::optional<int32_t> offset = plan.offset_of(poll.operands[0])) {
      uint64_t begin = object->begin;
      if (is_parameter) std::memcpy(&begin, &words[from.index * sizeof begin], sizeof begin);
      begin += *offset + poll.offset;
      ranges_.push_back(
          {object->space, begin, begin + signature_of(poll).at(0)->effect.size, true});
    } else {
      ranges_.push_back({object->space, object->begin, object->begin + object->size});
    }
  }
  std::sort(ranges_.begin(), ranges_.end());
  ranges_.erase(std::unique(ranges_.begin(), ranges_.end()), ranges_.end());
  has_unsure_ = !std::ranges::all_of(ranges_, &Range::is_sure);
}

bool Flags::may_overlap(Space space, uint64_t address, uint64_t size) const {
  return std::ranges::any_of(
      ranges_, [&](const Range& range) { return range.overlaps(space, address, size); });
}

bool Flags::surely_overlap(Space space, uint64_t address, uint64_t size) const {
  return std::ranges::any_of(ranges_, [&](const Range& range) {
    return range.is_sure && range.overlaps(space, address, size);
  });
}

}  // namespace softwarp::check
