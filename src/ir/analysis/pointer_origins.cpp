#include "ir/analysis/pointer_origins.h"

namespace softwarp::ir {
namespace {

constexpr uint8_t only(Space space) { return 1U << static_cast<uint8_t>(space); }
constexpr uint8_t kNoWindow = only(Space::Generic);
constexpr Space kWindows[] = {Space::Shared, Space::Local, Space::Const, Space::Param};

}  // namespace

// Origins only grow, and by few steps, so each use is visited a few times.
PointerOrigins::PointerOrigins(const DefUse& values) : origins_(values.kernel().registers.size()) {
  const Kernel& kernel = values.kernel();
  std::vector<uint32_t> changed;
  const auto add = [&](uint32_t reg, Origin more) {
    Origin& known = origins_[reg];
    more = {static_cast<uint8_t>(known.spaces | more.spaces),
            either(known.parameter, more.parameter)};
    if (more != known) changed.push_back(reg);
    known = more;
  };
  const auto visit = [&](const Instruction& in) {
    // p + (q - p) would be taken for an address in p's space.
    if ((in.op == Op::Sub || in.op == Op::Neg) && !in.operands.back().is_constant)
      has_differences_ = has_differences_ || (origin_of(in.operands.back()).spaces & ~kNoWindow);
    for (size_t i = 0; i < in.results.size(); ++i)
      if (in.results[i].width == Width::B64)
        add(in.results[i].reg(), {spaces_of_result(in), parameter_of_result(kernel, in, i)});
  };

  for (uint32_t number = 0; number < kernel.blocks.size(); ++number) {
    for (const Value parameter : kernel.blocks[number].parameters)
      if (parameter.width == Width::B64)
        for (const Edge edge : values.incoming(number))
          add(parameter.reg(), origin_of(values.argument(parameter.reg(), edge)));
    std::ranges::for_each(kernel.blocks[number].code, visit);
  }
  while (!changed.empty()) {
    const uint32_t reg = changed.back();
    changed.pop_back();
    for (const Use& use : values.uses(reg))
      if (use.instruction)
        visit(*use.instruction);
      else
        add(use.parameter, origins_[reg]);
  }
}

std::optional<Space> PointerOrigins::window(Value address) const {
  for (const Space space : kWindows)
    if (!has_differences_ && origin_of(address).spaces == only(space)) return space;
  return {};
}

std::optional<uint32_t> PointerOrigins::parameter(Value address) const {
  const int64_t offset = origin_of(address).parameter;
  return offset >= 0 ? std::optional<uint32_t>(offset) : std::nullopt;
}

PointerOrigins::Origin PointerOrigins::origin_of(Value value) const {
  if (value.width != Width::B64) return {kNoWindow};
  if (!value.is_constant) return origins_[value.reg()];
  for (const Space space : kWindows)
    if (value.bits >> 32 == window_of(space) >> 32) return {only(space)};
  return {kNoWindow};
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

int64_t PointerOrigins::parameter_of_result(const Kernel& kernel, const Instruction& in,
                                            size_t result) const {
  if (in.op == Op::Load && in.space == Space::Param && in.operands[0].is_constant) {
    const uint64_t offset = in.operands[0].bits + in.offset + 8 * result;
    const bool is_inside = offset < kernel.parameter_size && kernel.parameter_size - offset >= 8;
    return is_inside ? static_cast<int64_t>(offset) : kUnknownParameter;
  }
  if (in.op == Op::FirstLane) return origin_of(in.operands[0]).parameter;
  if (in.op == Op::Mul || in.op == Op::Shl || in.op == Op::Convert) return kNoParameter;
  if (in.operands.empty() || traits_of(in) != kPure || in.op == Op::Call) return kUnknownParameter;
  int64_t all = kNoParameter;
  for (const Value& operand : in.operands) all = either(all, origin_of(operand).parameter);
  return all;
}

int64_t PointerOrigins::either(int64_t a, int64_t b) {
  return a == kNoParameter || a == b ? b : b == kNoParameter ? a : kUnknownParameter;
}

}  // namespace softwarp::ir
