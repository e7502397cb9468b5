// Follows each pointer from the object that it was made from to the accesses that use it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "check/kernel/code/provenance_plan.h"
#include "check/kernel/memory/object.h"
#include "engine/observer.h"

namespace softwarp::check {

// The provenance of one block's registers.
class PointerTracker {
 public:
  PointerTracker(const ProvenancePlan& plan, const Objects& objects,
                 std::span<const Object* const> parameters, ObjectFinder& finder,
                 const engine::Registers& registers, uint32_t warps);

  Provenance of_operand(const engine::Step& step, size_t operand) const {
    return of(step.warp, plan_.code().at(step.pc).operands[operand]);
  }
  void before(const engine::Step& step);
  void after(const engine::Step& step);

 private:
  Provenance of(uint32_t warp, ir::Value value) const;
  size_t first_tag(uint32_t warp, ir::Value value) const {
    return (size_t{warp} * plan_.slot_count() + plan_.slot_of(value)) * ir::kWarpSize;
  }
  bool is_computed(ir::Value value) const {
    return plan_.is_followed(value) && plan_.of(value).kind == Derivation::Kind::Varies;
  }

  const ProvenancePlan& plan_;
  const Objects& objects_;
  std::span<const Object* const> parameters_;
  ObjectFinder& finder_;
  const engine::Registers& registers_;
  std::vector<const Object*> tags_;
};

}  // namespace softwarp::check
