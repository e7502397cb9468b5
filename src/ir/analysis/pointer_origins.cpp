#include "ir/analysis/pointer_origins.h"

#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

constexpr uint8_t only(Space space) { return 1U << static_cast<uint8_t>(space); }
constexpr uint8_t kNoWindow = only(Space::Generic);
constexpr Space kWindows[] = {Space::Shared, Space::Local, Space::Const, Space::Param};
constexpr int kLongestChain = 8;

using From = Derivation::Kind;
constexpr Derivation kNumber{From::Number}, kVaries{From::Varies};

Derivation either(Derivation a, Derivation b) {
  if (a.kind == From::Unset || a == b) return b;
  return b.kind == From::Unset ? a : kVaries;
}

}  // namespace

std::optional<uint64_t> constant_address(const DefUse& values, Value value) {
  for (int step = 0; step < kLongestChain && !value.is_constant; ++step) {
    const Instruction* producer = values.producer(value);
    if (producer == nullptr) break;
    if (producer->op == Op::AddressOf) return values.kernel().symbols[producer->index].location;
    if (producer->op != Op::Move && producer->op != Op::Convert) break;
    value = producer->operands[0];
  }
  return value.is_constant ? std::optional(value.bits) : std::nullopt;
}

std::optional<size_t> first_carrier(const Instruction& in) {
  switch (in.op) {
    case Op::Move:
    case Op::FirstLane:
      return 0;
    case Op::Select:
      return 1;
    case Op::Convert:
      if (is_float(in.source_type)) return std::nullopt;
      [[fallthrough]];
    case Op::Add:
    case Op::Sub:
    case Op::And:
    case Op::Or:
    case Op::Xor:
    case Op::Neg:
    case Op::Min:
    case Op::Max:
      if (is_float(in.type) || in.type == Type::Pred) return std::nullopt;
      return 0;
    default:
      return std::nullopt;
  }
}

bool fetches_pointer(const Instruction& in, Value result) {
  const bool is_effect = in.op == Op::Call && (traits_of(in) & kEffect) != 0;
  return result.width == Width::B64 && (is_access(in.op) || is_effect);
}

// Origins only grow, and by few steps, so each use is visited a few times.
PointerOrigins::PointerOrigins(const DefUse& values, const std::vector<bool>* pointers)
    : origins_(values.kernel().registers.size()) {
  const Kernel& kernel = values.kernel();
  std::vector<uint32_t> changed;
  const auto add = [&](uint32_t reg, Origin more) {
    Origin& known = origins_[reg];
    more = {static_cast<uint8_t>(known.spaces | more.spaces), either(known.object, more.object)};
    if (more != known) changed.push_back(reg);
    known = more;
  };
  const auto visit = [&](const Instruction& in) {
    // p + (q - p) would be taken for an address in p's space.
    if ((in.op == Op::Sub || in.op == Op::Neg) && !in.operands.back().is_constant)
      has_differences_ = has_differences_ || (origin_of(in.operands.back()).spaces & ~kNoWindow);
    for (size_t i = 0; i < in.results.size(); ++i)
      add(in.results[i].reg(),
          {in.results[i].width == Width::B64 ? spaces_of_result(in) : kNoWindow,
           object_of_result(values, pointers, in, i)});
  };

  for (uint32_t number = 0; number < kernel.blocks.size(); ++number) {
    for (const Value parameter : kernel.blocks[number].parameters)
      for (const Edge edge : values.incoming(number))
        add(parameter.reg(), origin_of(values.argument(parameter.reg(), edge)));
    std::ranges::for_each(kernel.blocks[number].code, visit);
  }
  while (!changed.empty()) {
    const uint32_t reg = changed.back();
    changed.pop_back();
    for (const Use& use : values.uses(reg))
      if (!use.instruction)
        add(use.parameter, origins_[reg]);
      else if (use.instruction->op != Op::Call)
        visit(*use.instruction);
  }
}

std::optional<Space> PointerOrigins::window(Value address) const {
  for (const Space space : kWindows)
    if (!has_differences_ && origin_of(address).spaces == only(space)) return space;
  return {};
}

std::optional<uint32_t> PointerOrigins::parameter(Value address) const {
  const Derivation from = of(address);
  return from.kind == From::Parameter ? std::optional(from.index * 8) : std::nullopt;
}

PointerOrigins::Origin PointerOrigins::origin_of(Value value) const {
  if (!value.is_constant) return origins_[value.reg()];
  for (const Space space : kWindows)
    if (value.bits >> 32 == window_of(space) >> 32) return {only(space), kNumber};
  return {kNoWindow, kNumber};
}

uint8_t PointerOrigins::spaces_of_result(const Instruction& in) const {
  const auto operand = [&](size_t index) { return origin_of(in.operands[index]).spaces; };
  if (in.op == Op::Move) return operand(0);
  if (in.op == Op::Select) return operand(1) | operand(2);
  if (in.op != Op::Add || is_float(in.type)) return kNoWindow;
  const uint8_t a = operand(0);
  const uint8_t b = operand(1);
  if (a == 0 || b == 0) return 0;
  return a == kNoWindow ? b : b == kNoWindow ? a : a | b | kNoWindow;
}

Derivation PointerOrigins::object_of_result(const DefUse& values, const std::vector<bool>* pointers,
                                            const Instruction& in, size_t result) const {
  if (in.op == Op::AddressOf) return {From::Symbol, in.index};
  if (fetches_pointer(in, in.results[result])) {
    if (in.op != Op::Load || in.space != Space::Param) return kVaries;
    const auto base = constant_address(values, in.operands[0]);
    if (!base) return kVaries;
    const uint64_t word = (*base + in.offset) / 8 + result;
    const bool is_pointer = pointers ? word < pointers->size() && (*pointers)[word]
                                     : word < values.kernel().parameter_size / 8;
    return is_pointer ? Derivation{From::Parameter, static_cast<uint32_t>(word)} : kNumber;
  }
  const auto first = first_carrier(in);
  if (!first || (!pointers && in.results[0].width != Width::B64)) return kNumber;
  const Derivation a = of(in.operands[*first]);
  const Derivation b = of(in.operands.back());
  if (in.op == Op::Select) return either(a, b);
  if (a == kVaries || b == kVaries) return kVaries;
  if (a.kind == From::Unset || b.kind == From::Unset) return {};
  return derive_from(in, a, b, kNumber, Derivation{From::Mixed});
}

}  // namespace softwarp::ir
