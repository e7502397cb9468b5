#include "check/kernel/memory/pointer_tracker.h"

namespace softwarp::check {
namespace {

using From = Derivation::Kind;

// In no space, so it bounds no access.
const Object* mixed_object() {
  static const Object* const object = new Object;
  return object;
}

}  // namespace

PointerTracker::PointerTracker(const ProvenancePlan& plan, const Objects& objects,
                               std::span<const Object* const> parameters, ObjectFinder& finder,
                               const engine::Registers& registers, uint32_t warps)
    : plan_(plan),
      objects_(objects),
      parameters_(parameters),
      finder_(finder),
      registers_(registers),
      tags_(size_t{warps} * plan.slot_count() * ir::kWarpSize) {}

Provenance PointerTracker::of(uint32_t warp, ir::Value value) const {
  const Derivation from = plan_.of(value);
  if (from.kind == From::Symbol) return {objects_.of_symbol(from.index)};
  if (from.kind == From::Parameter) return {parameters_[from.index]};
  if (from.kind == From::Mixed) return {mixed_object()};
  if (from.kind != From::Varies || !plan_.is_followed(value)) return {};
  return {nullptr, &tags_[first_tag(warp, value)]};
}

// Arithmetic is followed before it may overwrite its operands.
void PointerTracker::before(const engine::Step& step) {
  if (tags_.empty()) return;
  const ir::Instruction& instruction = plan_.code().at(step.pc);
  const auto first = first_carrier(instruction);
  if (!first || !is_computed(instruction.results[0])) return;
  const Object** result = &tags_[first_tag(step.warp, instruction.results[0])];
  const Provenance a = of(step.warp, instruction.operands[*first]);
  const Provenance b = of(step.warp, instruction.operands.back());
  if (instruction.op == ir::Op::Select) {
    const uint32_t holds =
        *static_cast<const uint32_t*>(registers_.lanes(step.warp, step.instruction.operands[0]));
    for (const uint32_t lane : engine::Lanes(step.mask)) {
      result[lane] = (holds >> lane & 1) != 0 ? a[lane] : b[lane];
    }
    return;
  }
  const Object* mixed = mixed_object();
  for (const uint32_t lane : engine::Lanes(step.mask)) {
    result[lane] = derive_from<const Object*>(instruction, a[lane], b[lane], nullptr, mixed);
  }
}

void PointerTracker::after(const engine::Step& step) {
  if (tags_.empty()) return;
  const ir::Instruction& instruction = plan_.code().at(step.pc);
  for (size_t i = 0; i < instruction.results.size(); ++i) {
    const ir::Value value = instruction.results[i];
    if (!plan_.is_followed(value)) continue;
    const Object** result = &tags_[first_tag(step.warp, value)];
    if (!is_computed(value)) {
      const Object* known = of(step.warp, value).common;
      for (const uint32_t lane : engine::Lanes(step.mask)) result[lane] = known;
    } else if (fetches_pointer(instruction, value)) {
      const auto* pointers =
          static_cast<const uint64_t*>(registers_.lanes(step.warp, step.instruction.results[i]));
      for (const uint32_t lane : engine::Lanes(step.mask))
        result[lane] = finder_.pointee(pointers[lane]);
    }
  }
}

}  // namespace softwarp::check
