#include "ir/fold.h"

#include <algorithm>

#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

uint64_t extend(Type type, uint64_t bits) {
  return type == Type::S32 ? static_cast<int32_t>(bits) : constant(width_of(type), bits).bits;
}

std::optional<uint64_t> evaluate_unmasked(const Instruction& in, std::span<const uint64_t> values) {
  if (in.op == Op::Move) return values[0];
  if (in.op == Op::Select) return values[0] ? values[1] : values[2];
  if (is_float(in.type) || values.empty()) return {};
  const uint64_t a = extend(in.type, values[0]);
  const uint64_t b = extend(in.type, values.back());
  const bool less = is_signed(in.type) ? static_cast<int64_t>(a) < static_cast<int64_t>(b) : a < b;
  const auto count = static_cast<uint32_t>(b);
  switch (in.op) {
    case Op::Add:
      return a + b;
    case Op::Sub:
      return a - b;
    case Op::Mul:
      return a * b;
    case Op::Neg:
      return -a;
    case Op::Min:
      return less ? a : b;
    case Op::Max:
      return less ? b : a;
    case Op::And:
      return a & b;
    case Op::Or:
      return a | b;
    case Op::Xor:
      return a ^ b;
    case Op::Shl:
      return count < 64 ? a << count : 0;
    case Op::Shr:
      if (is_signed(in.type)) return static_cast<int64_t>(a) >> std::min(count, 63U);
      return count < 64 ? a >> count : 0;
    case Op::Compare:
      return (static_cast<uint8_t>(in.comparison) & (less ? 1 : a == b ? 2 : 4)) != 0;
    case Op::Convert:
      if (is_float(in.source_type)) return {};
      return extend(in.source_type, values[0]);
    default:
      return {};
  }
}

std::optional<Value> fold_identity(const Instruction& in, Value other, uint64_t known, bool first) {
  const uint64_t ones = constant(other.width, ~uint64_t{0}).bits;
  switch (in.op) {
    case Op::Sub:
    case Op::Shl:
    case Op::Shr:
      return known == 0 && !first ? std::optional(other) : std::nullopt;
    case Op::Or:
      if (known == ones) return constant(other.width, ones);
      [[fallthrough]];
    case Op::Add:
    case Op::Xor:
      return known == 0 ? std::optional(other) : std::nullopt;
    case Op::Mul:
    case Op::And:
      if (known == 0) return constant(other.width, 0);
      return known == (in.op == Op::Mul ? 1 : ones) ? std::optional(other) : std::nullopt;
    default:
      return {};
  }
}

}  // namespace

std::optional<uint64_t> evaluate(const Instruction& instruction, std::span<const uint64_t> values) {
  const auto bits = evaluate_unmasked(instruction, values);
  if (!bits) return {};
  return constant(instruction.results[0].width, *bits).bits;
}

std::optional<Value> fold(const Instruction& in) {
  if (info_of(in.op).traits != kPure || in.operands.empty()) return {};
  const auto& operands = in.operands;
  if (in.op == Op::Move) return operands[0];
  if (in.op == Op::Select && operands[0].is_constant) return operands[operands[0].bits ? 1 : 2];
  if (std::ranges::all_of(operands, &Value::is_constant)) {
    uint64_t values[3];
    std::ranges::transform(operands, values, &Value::bits);
    const auto bits = evaluate(in, {values, operands.size()});
    return bits ? std::optional(constant(in.results[0].width, *bits)) : std::nullopt;
  }
  if (is_float(in.type)) return {};
  if (in.op == Op::Convert && !is_float(in.source_type) && operands[0].width == width_of(in.type))
    return operands[0];
  if (operands.size() != 2) return {};
  if (operands[0].is_constant) return fold_identity(in, operands[1], operands[0].bits, true);
  if (operands[1].is_constant) return fold_identity(in, operands[0], operands[1].bits, false);
  return {};
}

}  // namespace softwarp::ir
