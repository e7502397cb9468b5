// What the rules keep beside a kernel's registers, as registers of the kernel itself. Each class
// gets all instructions in order, by pc, and emits the code that keeps its shadows up to date.
#pragma once

#include <optional>
#include <vector>

#include "check/kernel/code/facts.h"
#include "check/kernel/code/provenance_plan.h"
#include "check/kernel/screen/events.h"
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

// A byte for each byte of shared memory, which is not 0 if that is defined. These follow the
// block's own bytes.
class ShadowShared {
 public:
  // Whether the access is not to shared memory, or is plainly so. Takes one of the SSA form.
  static bool can_follow(const ProvenancePlan& plan, const ir::Instruction& access);
  static bool is_shared(const ProvenancePlan& plan, const ir::Instruction& access);
  // What the instrumented kernel's launch needs in place of `own`.
  static uint32_t dynamic_size(const ir::Kernel& kernel, uint32_t own);

  // Emits the start of the kernel.
  explicit ShadowShared(ir::Builder& builder);

  ir::Value own_dynamic_size() const { return own_dynamic_size_; }
  ir::Value is_undefined(const ir::Instruction& access, size_t element);
  void set(const ir::Instruction& access, size_t element, ir::Value is_undefined);

 private:
  ir::Address address_of(const ir::Instruction& access, size_t element);

  ir::Builder& b_;
  ir::Value own_dynamic_size_, distance_;
};

// For each value that comes from a register that was never set, a predicate of the lanes in which
// any bit of it may be undefined. With more care, also for those from shuffles or shared memory.
class ShadowUndefined {
 public:
  ShadowUndefined(const ProvenancePlan& plan, const KernelFacts& facts, Cares cares,
                  ir::Builder& builder);

  // Gives the lanes, if any can, in which the instruction lets an undefined value have an effect.
  std::optional<ir::Value> before(uint32_t pc, const ir::Instruction& running);
  void after(const ir::Instruction& running);

 private:
  ir::Value of(ir::Value value) const;
  ir::Value access_shared(const ir::Instruction& instruction, const ir::Instruction& running);
  ir::Value either(ir::Value a, ir::Value b);
  ir::Value shuffle(const ir::Instruction& running, ir::Value offered);

  const ProvenancePlan& plan_;
  const SsaCode& code_;
  const bool follows_shuffles_;
  ir::Builder& b_;
  std::optional<ShadowShared> shared_;
  std::vector<bool> may_be_undefined_;             // by value
  std::vector<std::optional<ir::Value>> shadows_;  // by register
};

// The bits of the active lanes in which a predicate holds.
ir::Value active_ballot(ir::Builder& b, ir::Value predicate);

}  // namespace softwarp::check
