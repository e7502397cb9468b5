// Most addresses come from one variable or one parameter, as ir::PointerOrigins tells. This chooses
// the values that must be followed as the kernel runs, for the others.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "check/kernel/code/ssa_code.h"
#include "ir/analysis/pointer_origins.h"

namespace softwarp::check {

using ir::Derivation;

// Takes the values of the SSA form.
class ProvenancePlan {
 public:
  // `pointers` tells which 8-byte words of the parameters point at objects.
  ProvenancePlan(std::shared_ptr<const SsaCode> code, std::vector<bool> pointers);

  const SsaCode& code() const { return *code_; }
  const std::vector<bool>& pointers() const { return pointers_; }
  Derivation of(ir::Value value) const { return origins_.of(value); }
  std::optional<ir::Space> window(ir::Value address) const { return origins_.window(address); }
  // From the symbol or the parameter's value, if that is a constant. Windows count for nothing.
  std::optional<int32_t> offset_of(ir::Value value) const;

  // A value that is followed keeps a tag for each lane, in the slot of its register.
  bool is_followed(ir::Value value) const { return is_followed_[value.reg()]; }
  uint32_t slot_of(ir::Value value) const { return slots_[code_->homes[value.reg()]]; }
  uint32_t slot_count() const { return slot_count_; }
  // Takes an instruction of the kernel that runs.
  bool watches(const ir::Instruction& instruction) const;

 private:
  void choose_followed();

  std::shared_ptr<const SsaCode> code_;
  std::vector<bool> pointers_;
  ir::PointerOrigins origins_;
  std::vector<bool> is_followed_;
  std::vector<uint32_t> slots_;  // by the running kernel's register
  uint32_t slot_count_ = 0;
};

}  // namespace softwarp::check
