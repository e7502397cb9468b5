#include "check/kernel/code/provenance_plan.h"

#include <utility>

#include "ir/op_table.h"

namespace softwarp::check {
namespace {

using ir::Op;
using From = Derivation::Kind;

constexpr int kLongestChain = 8;

Derivation merge(Derivation a, Derivation b) {
  if (a.kind == From::Unset || a == b) return b;
  return b.kind == From::Unset ? a : Derivation{From::Varies};
}

}  // namespace

std::optional<size_t> first_carrier(const ir::Instruction& instruction) {
  switch (instruction.op) {
    case Op::Move:
      return 0;
    case Op::Select:
      return 1;
    case Op::Convert:
      if (ir::is_float(instruction.source_type)) return std::nullopt;
      [[fallthrough]];
    case Op::Add:
    case Op::Sub:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Neg:
    case Op::Min:
    case Op::Max:
      if (ir::is_float(instruction.type) || instruction.type == ir::Type::Pred) return std::nullopt;
      return 0;
    default:
      return std::nullopt;
  }
}

bool fetches_pointer(const ir::Instruction& instruction, ir::Value result) {
  const bool is_effect =
      instruction.op == Op::Call && (ir::traits_of(instruction) & ir::kEffect) != 0;
  return result.width == ir::Width::B64 && (is_access(instruction.op) || is_effect);
}

ProvenancePlan::ProvenancePlan(std::shared_ptr<const SsaCode> code, std::vector<bool> pointers)
    : code_(std::move(code)),
      pointers_(std::move(pointers)),
      derivations_(code_->kernel.registers.size()),
      is_followed_(derivations_.size()),
      slots_(derivations_.size(), ir::kNone) {
  derive_all();
  choose_followed();
}

// A derivation changes at most twice, so each use is visited a few times.
void ProvenancePlan::derive_all() {
  std::vector<uint32_t> changed;
  const auto add = [&](uint32_t reg, Derivation more) {
    const Derivation merged = merge(derivations_[reg], more);
    if (std::exchange(derivations_[reg], merged) != merged) changed.push_back(reg);
  };
  const auto visit = [&](const ir::Instruction& instruction) {
    for (size_t i = 0; i < instruction.results.size(); ++i)
      add(instruction.results[i].reg(), derive(instruction, i));
  };
  for (const auto [instruction, block] : code_->places) visit(*instruction);
  while (!changed.empty()) {
    const uint32_t reg = changed.back();
    changed.pop_back();
    for (const ir::Use& use : code_->values.uses(reg)) {
      if (use.instruction == nullptr) {
        add(use.parameter, derivations_[reg]);
      } else if (first_carrier(*use.instruction)) {
        visit(*use.instruction);
      }
    }
  }
}

Derivation ProvenancePlan::derive(const ir::Instruction& instruction, size_t result) const {
  constexpr Derivation kNumber{From::Number};
  constexpr Derivation kVaries{From::Varies};
  if (instruction.op == Op::AddressOf) return {From::Symbol, instruction.index};
  if (fetches_pointer(instruction, instruction.results[result])) {
    if (instruction.op != Op::Load || instruction.space != ir::Space::Param) return kVaries;
    const auto base = constant_address(instruction.operands[0]);
    if (!base) return kVaries;
    const uint64_t word = (*base + instruction.offset) / 8 + result;
    if (word >= pointers_.size() || !pointers_[word]) return kNumber;
    return {From::Parameter, static_cast<uint32_t>(word)};
  }
  const auto first = first_carrier(instruction);
  if (!first) return kNumber;
  const Derivation a = of(instruction.operands[*first]);
  const Derivation b = of(instruction.operands.back());
  if (instruction.op == Op::Select) return merge(a, b);
  if (a.kind == From::Varies || b.kind == From::Varies) return kVaries;
  if (a.kind == From::Unset || b.kind == From::Unset) return {};
  return derive_from(instruction, a, b, kNumber, Derivation{From::Mixed});
}

std::optional<uint64_t> ProvenancePlan::constant_address(ir::Value value) const {
  for (int step = 0; step < kLongestChain && !value.is_constant; ++step) {
    const ir::Instruction* producer = code_->values.producer(value);
    if (producer == nullptr) break;
    if (producer->op == Op::AddressOf) return code_->kernel.symbols[producer->index].location;
    if (producer->op != Op::Move && producer->op != Op::Convert) break;
    value = producer->operands[0];
  }
  return value.is_constant ? std::optional(value.bits) : std::nullopt;
}

std::optional<int32_t> ProvenancePlan::offset_of(ir::Value value) const {
  uint64_t offset = 0;
  for (int step = 0; step < 2 * kLongestChain; ++step) {
    const ir::Instruction* producer = code_->values.producer(value);
    if (producer == nullptr) break;
    if (producer->op == Op::AddressOf || producer->op == Op::Load)
      return static_cast<int32_t>(offset);
    if (producer->op == Op::Add && producer->operands[1].is_constant) {
      offset += producer->operands[1].bits;
    } else if (producer->op != Op::Move && producer->op != Op::Convert) {
      break;
    }
    value = producer->operands[0];
  }
  return std::nullopt;
}

// A parameter shares its register with its arguments, so those keep a tag even where it is known.
void ProvenancePlan::choose_followed() {
  std::vector<ir::Value> pending;
  const auto follow_if_varies = [&](ir::Value value) {
    if (of(value).kind == From::Varies) pending.push_back(value);
  };
  for (const auto [instruction, block] : code_->places) {
    if (!is_access(instruction->op) && instruction->op != Op::Call) continue;
    const ir::Signature signature = signature_of(*instruction);
    for (size_t i = 0; i < instruction->operands.size(); ++i) {
      if (signature.at(i)->is_address()) follow_if_varies(instruction->operands[i]);
    }
  }
  while (!pending.empty()) {
    const ir::Value value = pending.back();
    pending.pop_back();
    if (value.is_constant || is_followed(value)) continue;
    is_followed_[value.reg()] = true;
    if (uint32_t& slot = slots_[code_->homes[value.reg()]]; slot == ir::kNone) slot = slot_count_++;
    const ir::Definition& from = code_->values.definition(value.reg());
    if (from.instruction == nullptr) {
      for (const ir::Edge edge : code_->values.incoming(from.block))
        pending.push_back(code_->values.argument(value.reg(), edge));
    } else if (of(value).kind == From::Varies && first_carrier(*from.instruction)) {
      for (const ir::Value operand : from.instruction->operands) follow_if_varies(operand);
    }
  }
}

bool ProvenancePlan::watches(const ir::Instruction& instruction) const {
  for (const ir::Value result : instruction.results) {
    if (slots_[result.reg()] != ir::kNone) return true;
  }
  return false;
}

}  // namespace softwarp::check
