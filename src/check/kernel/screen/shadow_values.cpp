#include "check/kernel/screen/shadow_values.h"

#include <algorithm>
#include <span>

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

constexpr uint32_t kSharedAlignment = 32;

ir::Type type_of_shadow(const ir::Instruction& access) {
  return access.size == 8 ? ir::Type::U64 : ir::Type::U32;
}

ir::Space space_of(const ProvenancePlan& plan, const ir::Instruction& access) {
  if (access.space != ir::Space::Generic) return access.space;
  const Value address = access.operands[0];
  if (plan.of(address).kind == From::Parameter) return ir::Space::Global;
  return plan.window(address).value_or(ir::Space::Generic);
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

bool ShadowShared::is_shared(const ProvenancePlan& plan, const ir::Instruction& access) {
  return ir::is_access(access.op) && space_of(plan, access) == ir::Space::Shared;
}

bool ShadowShared::can_follow(const ProvenancePlan& plan, const ir::Instruction& access) {
  if (!ir::is_access(access.op)) return false;
  const ir::Space space = space_of(plan, access);
  return space != ir::Space::Generic && space != ir::Space::Cluster;
}

// The kernel can work `own` out again.
uint32_t ShadowShared::dynamic_size(const ir::Kernel& kernel, uint32_t own) {
  return 2 * own + ir::kSharedStart + kernel.static_shared_size + 2 * kSharedAlignment;
}

ShadowShared::ShadowShared(ir::Builder& builder) : b_(builder) {
  using enum ir::Special;
  const ir::Kernel& kernel = b_.kernel();
  own_dynamic_size_ =
      b_.shr(b_.sub(b_.special(DynamicSharedSize), imm32(dynamic_size(kernel, 0))), imm32(1));
  const uint32_t fixed = ir::kSharedStart + kernel.static_shared_size;
  distance_ = b_.bit_and(b_.add(own_dynamic_size_, imm32(fixed + kSharedAlignment - 1)),
                         imm32(-kSharedAlignment));

  const Value threads =
      b_.mul(b_.mul(b_.special(BlockSizeX), b_.special(BlockSizeY)), b_.special(BlockSizeZ));
  const Value thread = b_.add(b_.mul(b_.special(Warp), imm32(ir::kWarpSize)), b_.special(Lane));
  const Value next = b_.mul(thread, imm32(4));
  b_.repeat_until([&] {
    const Value is_inside = b_.below(next, distance_);
    b_.when(is_inside,
            [&] { b_.store(4, {ir::Space::Shared, b_.add(next, distance_)}, imm32(0)); });
    b_.assign(next, b_.add(next, b_.mul(threads, imm32(4))));
    return b_.bit_not(is_inside);
  });
  b_.emit(Op::Barrier, ir::Type::U32, {}, {imm32(0), imm32(0)}).flags = ir::kAligned;
}

ir::Address ShadowShared::address_of(const ir::Instruction& access, size_t element) {
  return {ir::Space::Shared, b_.add(b_.low_half(access.operands[0]), distance_),
          access.offset + static_cast<int64_t>(element * access.size)};
}

Value ShadowShared::is_undefined(const ir::Instruction& access, size_t element) {
  const Value bytes = b_.load(type_of_shadow(access), access.size, address_of(access, element));
  return b_.ne(bytes, ir::imm_like(bytes, ~uint64_t{0} >> (64 - 8 * access.size)));
}

void ShadowShared::set(const ir::Instruction& access, size_t element, Value is_undefined) {
  const ir::Width width = ir::width_of(type_of_shadow(access));
  b_.store(access.size, address_of(access, element),
           b_.select(is_undefined, ir::constant(width, 0), ir::constant(width, ~uint64_t{0})));
}

ShadowUndefined::ShadowUndefined(const ProvenancePlan& plan, const KernelFacts& facts, Cares cares,
                                 ir::Builder& builder)
    : plan_(plan),
      code_(plan.code()),
      follows_shuffles_((cares & kFollowsShuffles) != 0),
      b_(builder),
      shadows_(builder.kernel().registers.size()) {
  const SsaCode& code = code_;
  if ((cares & kFollowsShared) != 0) shared_.emplace(b_);
  for (const UnsetRegister& unset : facts.unset_registers)
    shadows_[unset.value.reg()] = b_.copy(ir::imm_pred(true));
  std::vector<Value> seeds;
  for (const Value input : code.kernel.blocks[0].parameters) {
    if (shadows_[code.homes[input.reg()]]) seeds.push_back(input);
  }
  for (const auto [instruction, block] : code.places) {
    if ((instruction->op == Op::Shuffle && follows_shuffles_) ||
        (instruction->op == Op::Load && shared_ && ShadowShared::is_shared(plan, *instruction)))
      seeds.insert(seeds.end(), instruction->results.begin(), instruction->results.end());
  }
  may_be_undefined_ = code.values.dependents(seeds, [&](const ir::Instruction& user, Value) {
    return ir::traits_of(user) == ir::kPure || (user.op == Op::Shuffle && follows_shuffles_);
  });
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

// Gives the lanes in which an undefined value has an effect.
Value ShadowUndefined::access_shared(const ir::Instruction& instruction,
                                     const ir::Instruction& running) {
  const std::span<const Value> data = std::span(instruction.operands).subspan(1);
  Value used = b_.copy(of(instruction.operands[0]));
  if (instruction.op == Op::Atomic) {
    for (const Value operand : data) used = either(used, of(operand));
    used = either(used, shared_->is_undefined(running, 0));
  } else {
    for (size_t i = 0; i < data.size(); ++i) shared_->set(running, i, of(data[i]));
  }
  for (size_t i = 0; i < running.results.size(); ++i) {
    if (const std::optional<Value> shadow = shadows_[running.results[i].reg()])
      b_.assign(*shadow, instruction.op == Op::Load ? shared_->is_undefined(running, i) : kNever);
  }
  return used;
}

void ShadowUndefined::after(const ir::Instruction& running) {
  if (shared_ && running.op == Op::ReadSpecial && running.special == ir::Special::DynamicSharedSize)
    b_.assign(running.results[0], running.results[0].width == ir::Width::B64
                                      ? b_.widen(shared_->own_dynamic_size())
                                      : shared_->own_dynamic_size());
}

std::optional<Value> ShadowUndefined::before(uint32_t pc, const ir::Instruction& running) {
  const ir::Instruction& instruction = code_.at(pc);
  const std::vector<Value>& operands = instruction.operands;
  if (shared_ && ShadowShared::is_shared(plan_, instruction))
    return access_shared(instruction, running);
  Value given = kNever, used = kNever;
  if (instruction.op == Op::Shuffle) {
    (follows_shuffles_ ? given : used) = shuffle(running, of(operands[1]));
  } else if ((instruction.op == Op::And || instruction.op == Op::Or) &&
             instruction.type == ir::Type::Pred &&
             may_be_undefined_[instruction.results[0].reg()]) {
    // One side may decide alone.
    const auto leaves_open = [&](size_t side) {
      const Value value = running.operands[side];
      return either(of(operands[side]), instruction.op == Op::And ? value : b_.bit_not(value));
    };
    given = b_.bit_and(either(of(operands[0]), of(operands[1])),
                       b_.bit_and(leaves_open(0), leaves_open(1)));
  } else if (instruction.op == Op::Select && may_be_undefined_[instruction.results[0].reg()]) {
    given =
        either(of(operands[0]), b_.select(running.operands[0], of(operands[1]), of(operands[2])));
  } else {
    Value& all = ir::traits_of(instruction) == ir::kPure ? given : used;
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
