// What the code says of the object that each pointer was made from. Most addresses come from one
// variable or one parameter; the others must be followed as the kernel runs.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "check/kernel/code/ssa_code.h"

namespace softwarp::check {

struct Derivation {
  enum class Kind : uint8_t {
    Unset,
    Number,
    Mixed,      // made of pointers into several objects
    Symbol,     // from symbols[index]
    Parameter,  // from the pointer in the 8-byte word `index` of the parameters
    Varies,     // known only as the kernel runs
  };

  Kind kind = Kind::Unset;
  uint32_t index = 0;

  bool operator==(const Derivation&) const = default;
};

// Takes the values of the SSA form.
class ProvenancePlan {
 public:
  // `pointers` tells which 8-byte words of the parameters point at objects.
  ProvenancePlan(std::shared_ptr<const SsaCode> code, std::vector<bool> pointers);

  const SsaCode& code() const { return *code_; }
  const std::vector<bool>& pointers() const { return pointers_; }
  Derivation of(ir::Value value) const {
    return value.is_constant ? Derivation{Derivation::Kind::Number} : derivations_[value.reg()];
  }
  // From the symbol or the parameter's value, if that is a constant. Windows count for nothing.
  std::optional<int32_t> offset_of(ir::Value value) const;

  // A value that is followed keeps a tag for each lane, in the slot of its register.
  bool is_followed(ir::Value value) const { return is_followed_[value.reg()]; }
  uint32_t slot_of(ir::Value value) const { return slots_[code_->homes[value.reg()]]; }
  uint32_t slot_count() const { return slot_count_; }
  // Takes an instruction of the kernel that runs.
  bool watches(const ir::Instruction& instruction) const;

 private:
  Derivation derive(const ir::Instruction& instruction, size_t result) const;
  std::optional<uint64_t> constant_address(ir::Value value) const;
  void derive_all();
  void choose_followed();

  std::shared_ptr<const SsaCode> code_;
  std::vector<bool> pointers_;
  std::vector<Derivation> derivations_;
  std::vector<bool> is_followed_;
  std::vector<uint32_t> slots_;  // by the running kernel's register
  uint32_t slot_count_ = 0;
};

// The first operand that the result's provenance depends on; nothing if the result is a number.
std::optional<size_t> first_carrier(const ir::Instruction& instruction);

// Whether the result is a pointer if its value lies in an object.
bool fetches_pointer(const ir::Instruction& instruction, ir::Value result);

// The rules of pointer arithmetic, for tags that are Derivations or Objects.
template <class Tag>
Tag derive_from(const ir::Instruction& instruction, Tag a, Tag b, Tag number, Tag mixed) {
  if (a == number && b == number) return number;
  const ir::Value last = instruction.operands.back();
  const bool is_high_mask = last.is_constant && (last.bits >> 23 & 1) != 0;
  switch (instruction.op) {
    case ir::Op::Move:
    case ir::Op::Convert:
      return a;
    case ir::Op::Xor:
      if (is_high_mask) return mixed;
      [[fallthrough]];
    case ir::Op::Add:
    case ir::Op::Or:
      if (a == number) return b;
      return b == number ? a : mixed;
    case ir::Op::Sub:
      if (b == number) return a;
      return a == b && a != mixed ? number : mixed;
    case ir::Op::And:  // aligns the pointer, or takes its low bits
      if (!last.is_constant) return mixed;
      return is_high_mask ? a : number;
    default:
      return a == b && instruction.op != ir::Op::Neg ? a : mixed;
  }
}

}  // namespace softwarp::check
