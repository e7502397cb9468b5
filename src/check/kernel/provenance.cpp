#include "check/kernel/provenance.h"

#include <algorithm>
#include <optional>

#include "check/kernel/facts.h"

namespace softwarp::check {
namespace {

using ir::Op;
using From = Derivation::Kind;

// In no space, so it bounds no access.
const Object* mixed_object() {
  static const Object* const object = new Object;
  return object;
}

// The first operand that the result's provenance depends on; nothing if the result is a number.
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

// The rules of pointer arithmetic, for tags that are Derivations or Objects.
template <class Tag>
Tag combine(const ir::Instruction& instruction, Tag a, Tag b, Tag number, Tag mixed) {
  if (a == number && b == number) return number;
  const ir::Value last = instruction.operands.back();
  const bool is_high_mask = last.is_constant && (last.bits >> 23 & 1) != 0;
  switch (instruction.op) {
    case Op::Move:
    case Op::Convert:
      return a;
    case Op::Xor:
      if (is_high_mask) return mixed;
      [[fallthrough]];
    case Op::Add:
    case Op::Or:
      if (a == number) return b;
      return b == number ? a : mixed;
    case Op::Sub:
      if (b == number) return a;
      return a == b && a != mixed ? number : mixed;
    case Op::And:  // aligns the pointer, or takes its low bits
      if (!last.is_constant) return mixed;
      return is_high_mask ? a : number;
    default:
      return a == b && instruction.op != Op::Neg ? a : mixed;
  }
}

// Its result is a pointer if its value lies in an object.
bool fetches_pointer(const ir::Instruction& instruction, ir::Value result) {
  const bool is_effect =
      instruction.op == Op::Call && (ir::traits_of(instruction) & ir::kEffect) != 0;
  return result.width == ir::Width::B64 && (is_access(instruction.op) || is_effect);
}

Derivation merge(Derivation a, Derivation b) {
  if (a.kind == From::Unset || a == b) return b;
  return b.kind == From::Unset ? a : Derivation{From::Varies, Derivation::kUnwatched};
}

std::optional<uint64_t> constant_address(
    const ir::Kernel& kernel, const std::vector<std::vector<const ir::Instruction*>>& definitions,
    ir::Value value) {
  constexpr int kLongestChain = 8;
  for (int step = 0; step < kLongestChain; ++step) {
    if (value.is_constant) return value.bits;
    if (definitions[value.reg()].size() != 1) break;
    const ir::Instruction& definition = *definitions[value.reg()][0];
    if (definition.op == Op::AddressOf) return kernel.symbols[definition.index].location;
    if (definition.op != Op::Move && definition.op != Op::Convert) break;
    value = definition.operands[0];
  }
  return std::nullopt;
}

}  // namespace

ProvenancePlan::ProvenancePlan(const ir::Kernel& kernel, std::vector<bool> pointers)
    : pointers_(std::move(pointers)), registers_(kernel.registers.size()) {
  Definitions definitions(registers_.size());
  Definitions users(registers_.size());
  std::vector<const ir::Instruction*> pending;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      for (const ir::Value v : instruction.results) definitions[v.reg()].push_back(&instruction);
      for (const ir::Value v : instruction.operands) {
        if (!v.is_constant) users[v.reg()].push_back(&instruction);
      }
      pending.push_back(&instruction);
    }
  }
  for (size_t next = 0; next < pending.size(); ++next) {
    const ir::Instruction& instruction = *pending[next];
    for (size_t i = 0; i < instruction.results.size(); ++i) {
      const uint32_t reg = instruction.results[i].reg();
      const Derivation merged = merge(registers_[reg], derive(kernel, definitions, instruction, i));
      if (merged == registers_[reg]) continue;
      registers_[reg] = merged;
      pending.insert(pending.end(), users[reg].begin(), users[reg].end());
    }
  }
  choose_watched(kernel, definitions);
}

Derivation ProvenancePlan::derive(const ir::Kernel& kernel, const Definitions& definitions,
                                  const ir::Instruction& instruction, size_t result) const {
  constexpr Derivation kNumber{From::Number};
  constexpr Derivation kVaries{From::Varies, Derivation::kUnwatched};
  if (instruction.op == Op::AddressOf) return {From::Symbol, instruction.index};
  if (fetches_pointer(instruction, instruction.results[result])) {
    if (instruction.op != Op::Load || instruction.space != ir::Space::Param) return kVaries;
    const auto base = constant_address(kernel, definitions, instruction.operands[0]);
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
  return combine(instruction, a, b, kNumber, Derivation{From::Mixed});
}

void ProvenancePlan::choose_watched(const ir::Kernel& kernel, const Definitions& definitions) {
  std::vector<uint32_t> pending;
  const auto watch = [&](ir::Value value) {
    if (of(value).kind != From::Varies || is_watched(value)) return;
    registers_[value.reg()].index = watched_count_++;
    pending.push_back(value.reg());
  };
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      if (!ir::is_access(instruction.op) && instruction.op != Op::Call) continue;
      const ir::Signature signature = signature_of(instruction);
      for (size_t i = 0; i < instruction.operands.size(); ++i) {
        if (signature.at(i)->is_address()) watch(instruction.operands[i]);
      }
    }
  }
  while (!pending.empty()) {
    const uint32_t reg = pending.back();
    pending.pop_back();
    for (const ir::Instruction* definition : definitions[reg]) {
      if (first_carrier(*definition)) std::ranges::for_each(definition->operands, watch);
    }
  }
}

bool ProvenancePlan::watches(const ir::Instruction& instruction) const {
  return watched_count_ != 0 &&
         std::ranges::any_of(instruction.results, [&](ir::Value v) { return is_watched(v); });
}

PointerTracker::PointerTracker(const ProvenancePlan& plan, const Objects& objects,
                               std::span<const Object* const> parameters, ObjectFinder& finder,
                               const engine::Registers& registers, uint32_t warps)
    : plan_(plan),
      objects_(objects),
      parameters_(parameters),
      finder_(finder),
      registers_(registers),
      tags_(size_t{warps} * plan.watched_count() * ir::kWarpSize) {}

const Object** PointerTracker::tags(uint32_t warp, ir::Value value) {
  return &tags_[(size_t{warp} * plan_.watched_count() + plan_.of(value).index) * ir::kWarpSize];
}

Provenance PointerTracker::of(uint32_t warp, ir::Value value) const {
  const Derivation from = plan_.of(value);
  if (from.kind == From::Symbol) return {objects_.of_symbol(from.index)};
  if (from.kind == From::Parameter) return {parameters_[from.index]};
  if (from.kind == From::Mixed) return {mixed_object()};
  if (!plan_.is_watched(value)) return {};
  return {nullptr, &tags_[(size_t{warp} * plan_.watched_count() + from.index) * ir::kWarpSize]};
}

void PointerTracker::before(const engine::Step& step) {
  const ir::Instruction& instruction = step.instruction;
  if (!plan_.watches(instruction)) return;
  const auto first = first_carrier(instruction);
  if (!first) return;
  const Object** result = tags(step.warp, instruction.results[0]);
  const Provenance a = of(step.warp, instruction.operands[*first]);
  const Provenance b = of(step.warp, instruction.operands.back());
  if (instruction.op == Op::Select) {
    const uint32_t holds =
        *static_cast<const uint32_t*>(registers_.lanes(step.warp, instruction.operands[0]));
    for (const uint32_t lane : engine::Lanes(step.mask)) {
      result[lane] = (holds >> lane & 1) != 0 ? a[lane] : b[lane];
    }
    return;
  }
  const Object* mixed = mixed_object();
  for (const uint32_t lane : engine::Lanes(step.mask)) {
    result[lane] = combine<const Object*>(instruction, a[lane], b[lane], nullptr, mixed);
  }
}

void PointerTracker::after(const engine::Step& step) {
  const ir::Instruction& instruction = step.instruction;
  if (!plan_.watches(instruction) || first_carrier(instruction)) return;
  const Object* named =
      instruction.op == Op::AddressOf ? objects_.of_symbol(instruction.index) : nullptr;
  for (const ir::Value value : instruction.results) {
    if (!plan_.is_watched(value)) continue;
    const Object** result = tags(step.warp, value);
    const auto* pointers = fetches_pointer(instruction, value)
                               ? static_cast<const uint64_t*>(registers_.lanes(step.warp, value))
                               : nullptr;
    for (const uint32_t lane : engine::Lanes(step.mask)) {
      result[lane] = pointers != nullptr ? finder_.pointee(pointers[lane]) : named;
    }
  }
}

}  // namespace softwarp::check
