#include "check/kernel/screen/shadow_values.h"

#include "check/kernel/screen/events.h"

namespace softwarp::check {
namespace {

using ir::imm32;
using ir::imm64;
using ir::Op;
using ir::Value;
using From = Derivation::Kind;

constexpr Value kNever = ir::imm_pred(false);

// No object lies outside these.
constexpr uint64_t kLeastPointer = uint64_t{1} << 32, kPointerRange = uint64_t{1} << 48;

bool passes_values_on(const ir::Instruction& instruction) {
  return ir::traits_of(instruction) == ir::kPure || instruction.op == Op::Shuffle;
}

}  // namespace

Value active_ballot(ir::Builder& b, Value predicate) {
  const Value bits = b.op(Op::Ballot, ir::Type::U32, {imm32(ir::kAllLanes), predicate});
  b.last().flags = ir::kActiveOnly;
  return bits;
}

ShadowRoots::ShadowRoots(const ProvenancePlan& plan, ir::Builder& builder)
    : plan_(plan), b_(builder) {
  while (slots_.size() < plan.slot_count()) slots_.push_back(b_.fresh(ir::Width::B64));
}

Value ShadowRoots::of(Value value) {
  const Derivation from = plan_.of(value);
  if (from.kind == From::Symbol) return imm64(kFirstSymbolRoot + from.index);
  if (from.kind == From::Parameter) return imm64(kFirstParameterRoot + from.index);
  if (from.kind == From::Mixed) return imm64(kMixedRoot);
  return from.kind == From::Varies && plan_.is_followed(value) ? slots_[plan_.slot_of(value)]
                                                               : imm64(kNoRoot);
}

// As ir::derive_from.
Value ShadowRoots::derive(const ir::Instruction& instruction, Value a, Value b) {
  const Value none = imm64(kNoRoot), mixed = imm64(kMixedRoot);
  const auto if_none = [&](Value root, Value then, Value otherwise) {
    if (root.is_constant) return root == none ? then : otherwise;
    return b_.select(b_.eq(root, none), then, otherwise);
  };
  const auto if_same = [&](Value then) { return b_.select(b_.eq(a, b), then, mixed); };
  const bool is_masked = instruction.operands.back().is_constant;
  switch (instruction.op) {
    case Op::Move:
    case Op::Convert:
      return a;
    case Op::Add:
    case Op::Or:
      return if_none(b, a, if_none(a, b, mixed));
    case Op::Xor:
      return if_none(b, has_high_mask(instruction) ? if_none(a, none, mixed) : a,
                     if_none(a, b, mixed));
    case Op::Sub:
      return if_none(b, a, if_same(b_.select(b_.eq(a, mixed), mixed, none)));
    case Op::Min:
    case Op::Max:
      return if_same(a);
    default:
      if (instruction.op == Op::And && is_masked) return has_high_mask(instruction) ? a : none;
      return if_none(a, if_none(b, none, mixed), mixed);
  }
}

void ShadowRoots::before(uint32_t pc, const ir::Instruction& running) {
  const ir::Instruction& instruction = plan_.code().at(pc);
  const auto first = first_carrier(instruction);
  if (!first || !is_computed(instruction.results[0])) return;
  const Value a = of(instruction.operands[*first]), b = of(instruction.operands.back());
  b_.assign(of(instruction.results[0]), instruction.op == Op::Select
                                            ? b_.select(running.operands[0], a, b)
                                            : derive(instruction, a, b));
}

void ShadowRoots::after(uint32_t pc, const ir::Instruction& running) {
  const ir::Instruction& instruction = plan_.code().at(pc);
  for (size_t i = 0; i < instruction.results.size(); ++i) {
    const Value value = instruction.results[i], loaded = running.results[i];
    if (!plan_.is_followed(value)) continue;
    if (!is_computed(value)) {
      b_.assign(slots_[plan_.slot_of(value)], of(value));
    } else if (fetches_pointer(instruction, value)) {
      const Value is_pointer = b_.below(b_.sub(loaded, imm64(kLeastPointer)), imm64(kPointerRange));
      b_.assign(of(value), b_.select(is_pointer, loaded, imm64(kNoRoot)));
    }
  }
}

ShadowUndefined::ShadowUndefined(const SsaCode& code, const KernelFacts& facts,
                                 ir::Builder& builder)
    : code_(code), b_(builder), shadows_(builder.kernel().registers.size()) {
  for (const UnsetRegister& unset : facts.unset_registers)
    shadows_[unset.value.reg()] = b_.copy(ir::imm_pred(true));
  std::vector<Value> seeds;
  for (const Value input : code.kernel.blocks[0].parameters) {
    if (shadows_[code.homes[input.reg()]]) seeds.push_back(input);
  }
  for (const auto [instruction, block] : code.places) {
    if (instruction->op == Op::Shuffle) seeds.push_back(instruction->results[0]);
  }
  may_be_undefined_ = code.values.dependents(
      seeds, [](const ir::Instruction& user, Value) { return passes_values_on(user); });
  for (uint32_t value = 0; value < may_be_undefined_.size(); ++value) {
    if (may_be_undefined_[value] && !shadows_[code.homes[value]])
      shadows_[code.homes[value]] = b_.fresh(ir::Width::Pred);
  }
}

Value ShadowUndefined::of(Value value) const {
  if (value.is_constant || !may_be_undefined_[value.reg()]) return kNever;
  return *shadows_[code_.homes[value.reg()]];
}

Value ShadowUndefined::either(Value a, Value b) {
  if (a == kNever) return b;
  return b == kNever ? a : b_.bit_or(a, b);
}

Value ShadowUndefined::shuffle(const ir::Instruction& running, Value offered) {
  Value defined = active_ballot(b_, b_.bit_not(offered));
  if ((running.flags & ir::kActiveOnly) == 0) defined = b_.bit_and(defined, running.operands[0]);
  const Value source = b_.bit_and(running.operands[2], imm32(ir::kWarpSize - 1));
  // The first test is mostly known when the kernel is compiled, and then nothing is left of this.
  return b_.bit_and(b_.ne(defined, imm32(ir::kAllLanes)),
                    b_.eq(b_.bit_and(b_.shr(defined, source), imm32(1)), imm32(0)));
}

std::optional<Value> ShadowUndefined::before(uint32_t pc, const ir::Instruction& running) {
  const ir::Instruction& instruction = code_.at(pc);
  const std::vector<Value>& operands = instruction.operands;
  Value given = kNever, used = kNever;
  if (instruction.op == Op::Shuffle) {
    given = shuffle(running, of(operands[1]));
  } else if (instruction.op == Op::Select && may_be_undefined_[instruction.results[0].reg()]) {
    given =
        either(of(operands[0]), b_.select(running.operands[0], of(operands[1]), of(operands[2])));
  } else {
    Value& all = passes_values_on(instruction) ? given : used;
    for (const Value operand : operands) all = either(all, of(operand));
  }
  // A result may take an operand's register.
  if (used != kNever) used = b_.copy(used);
  for (const Value result : running.results) {
    if (const std::optional<Value> shadow = shadows_[result.reg()]) b_.assign(*shadow, given);
  }
  return used != kNever ? std::optional(used) : std::nullopt;
}

}  // namespace softwarp::check
