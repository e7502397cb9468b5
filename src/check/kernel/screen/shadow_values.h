// What the rules keep beside a kernel's registers, as registers of the kernel itself. Each class
// gets all instructions in order, by pc, and emits the code that keeps its shadows up to date.
#pragma once

#include <optional>
#include <vector>

#include "check/kernel/code/facts.h"
#include "check/kernel/code/provenance_plan.h"
#include "ir/builder.h"

namespace softwarp::check {

// The root (see events.h) of each pointer whose object the code does not tell. Where PointerTracker
// has an object, the root is that object's or kMixedRoot.
class ShadowRoots {
 public:
  ShadowRoots(const ProvenancePlan& plan, ir::Builder& builder);

  // Takes a value of the SSA form.
  ir::Value of(ir::Value value);
  void before(uint32_t pc, const ir::Instruction& running);
  void after(uint32_t pc, const ir::Instruction& running);

 private:
  bool is_computed(ir::Value value) const {
    return plan_.is_followed(value) && plan_.of(value).kind == Derivation::Kind::Varies;
  }
  ir::Value derive(const ir::Instruction& instruction, ir::Value a, ir::Value b);

  const ProvenancePlan& plan_;
  ir::Builder& b_;
  std::vector<ir::Value> slots_;
};

// For each value that comes from a shuffle or from a register that was never set, a predicate of
// the lanes in which any bit of it may be undefined.
class ShadowUndefined {
 public:
  ShadowUndefined(const SsaCode& code, const KernelFacts& facts, ir::Builder& builder);

  // Gives the lanes, if any can, in which the instruction lets an undefined value have an effect.
  std::optional<ir::Value> before(uint32_t pc, const ir::Instruction& running);

 private:
  ir::Value of(ir::Value value) const;
  ir::Value either(ir::Value a, ir::Value b);
  ir::Value shuffle(const ir::Instruction& running, ir::Value offered);

  const SsaCode& code_;
  ir::Builder& b_;
  std::vector<bool> may_be_undefined_;             // by value
  std::vector<std::optional<ir::Value>> shadows_;  // by register
};

// The bits of the active lanes in which a predicate holds.
ir::Value active_ballot(ir::Builder& b, ir::Value predicate);

}  // namespace softwarp::check
