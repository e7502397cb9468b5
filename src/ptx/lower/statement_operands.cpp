// Reading and writing a statement's operands.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/lower/frame.h"
#include "ptx/lower/statement.h"
#include "ptx/parse/expression.h"

namespace softwarp::ptx::lower {
namespace {

constexpr Operand kSink{};

// Compilers write {%r1} for %r1.
const Operand& unwrap(const Operand& operand) {
  return operand.is(OperandKind::Vector) && operand.count == 1 ? operand.elements()[0] : operand;
}

bool is_integer(DataType type) { return kind_of(type) == TypeKind::Unsigned || is_signed(type); }
bool is_ir_float(DataType type) { return type == DataType::F32 || type == DataType::F64; }

Value resize(ir::Builder& builder, Value value, ir::Width width, bool is_signed = false) {
  return width == ir::Width::B64 ? builder.widen(value, is_signed) : builder.low_half(value);
}

}  // namespace

void Statement::expect_operands(size_t least, size_t most) const {
  if (operands_.size() >= least && operands_.size() <= most) return;
  const std::string wanted =
      least == most ? std::to_string(least) : fmt::format("{} to {}", least, most);
  invalid(fmt::format("takes {} operands, not {}", wanted, operands_.size()));
}

const Operand& Statement::operator[](size_t index) const {
  if (index >= operands_.size()) invalid("has too few operands");
  return operands_[index];
}

std::span<const Operand> Statement::elements(const Operand& operand, size_t count) const {
  const auto found = operand.is(OperandKind::Vector) ? operand.elements() : std::span(&operand, 1);
  if (found.size() != count)
    invalid(fmt::format("expected {} elements, not {}", count, found.size()));
  return found;
}

std::pair<const Operand&, const Operand&> Statement::split(const Operand& operand) const {
  if (operand.is(OperandKind::Pair)) return {operand.elements()[0], operand.elements()[1]};
  return {operand, kSink};
}

int64_t Statement::integer(const Operand& operand) const {
  if (!operand.is(OperandKind::Integer)) invalid("expected an integer constant");
  return operand.value;
}

void Statement::check_register(const Operand& operand, DataType type, Fit fit) const {
  if (!operand.is(OperandKind::Register)) invalid("expected a register");
  const DataType declared = operand.type;
  const bool both_data = declared != DataType::Pred && type != DataType::Pred;
  const bool may_be_wider =
      fit == Fit::Wider && both_data && !(is_ir_float(type) && is_ir_float(declared));
  const bool size_fits =
      bits_of(declared) == bits_of(type) || (may_be_wider && bits_of(declared) > bits_of(type));
  const bool kinds_clash =
      (is_ir_float(declared) && is_integer(type)) || (is_integer(declared) && is_ir_float(type));
  if (!size_fits || kinds_clash || (declared == DataType::Pred) != (type == DataType::Pred)) {
    invalid(fmt::format("a .{} register does not fit an operand of type .{}", name_of(declared),
                        name_of(type)));
  }
}

Value Statement::literal(const Operand& operand, DataType type) {
  if (type == DataType::Pred) return ir::imm_pred(operand.value != 0);
  return ir::constant(width_of(type), constant_bits(operand, type));
}

Value Statement::read(const Operand& wrapped, DataType type, Fit fit) {
  const Operand& operand = unwrap(wrapped);
  uint32_t bits = 64;  // the bits that may be set
  Value value;
  switch (operand.kind) {
    case OperandKind::Register:
      check_register(operand, type, fit);
      value = frame_.reg(operand.index);
      bits = operand.value == 0 ? bits_of(operand.type) : 64;
      break;
    case OperandKind::Integer:
    case OperandKind::Float32:
    case OperandKind::Float64:
      value = literal(operand, type);
      break;
    case OperandKind::Special:
      value = read_special_register(*this, operand);
      break;
    case OperandKind::Local:
    case OperandKind::Global:
      if (frame_.is_in_registers(operand)) invalid("cannot use a .param variable here");
      value = frame_.address_of(*this, operand);
      break;
    default:
      invalid("expected a register or a constant");
  }
  if ((value.width == ir::Width::Pred) != (type == DataType::Pred))
    invalid("mixes predicates and numbers");
  if (type == DataType::Pred) return operand.inverted ? bit_not(value) : value;
  if (operand.inverted) invalid("only a predicate can have '!'");

  value = resize(*this, value, width_of(type));
  const bool is_displaced =
      operand.value != 0 && (operand.is(OperandKind::Register) || operand.is(OperandKind::Local) ||
                             operand.is(OperandKind::Global));
  if (is_displaced) value = add(value, imm_like(value, operand.value));
  if (is_signed(type)) return sign_extend(value, bits_of(type));
  return bits > bits_of(type) ? zero_extend(value, bits_of(type)) : value;
}

std::vector<Value> Statement::read_vector(const Operand& operand, size_t count, DataType type,
                                          Fit fit) {
  std::vector<Value> values;
  values.reserve(count);
  for (const Operand& element : elements(operand, count))
    values.push_back(read(element, type, fit));
  return values;
}

std::pair<Value, Value> Statement::read_128(const Operand& operand) {
  check_register(operand, DataType::B128, Fit::Exact);
  return {frame_.reg(operand.index), frame_.reg(operand.index + 1)};
}

// Only looks at how this statement has just made the value.
bool Statement::is_zero_extended(Value value, uint32_t bits) {
  constexpr size_t kReach = 8;
  if (value.is_constant) return false;
  const std::vector<ir::Instruction>& code = kernel().blocks[block()].code;
  const size_t first = block() == first_block_ ? first_instruction_ : 0;
  for (size_t i = code.size(); i > first && code.size() - i < kReach; --i) {
    const ir::Instruction& maker = code[i - 1];
    if (std::ranges::find(maker.results, value) == maker.results.end()) continue;
    if (maker.op == ir::Op::Load) return maker.type == ir::Type::U32 && maker.size * 8U <= bits;
    if (maker.op == ir::Op::And)
      return maker.operands[1].is_constant && maker.operands[1].bits >> bits == 0;
    return maker.op == ir::Op::ToHalf && bits >= 16;
  }
  return false;
}

// A register narrower than 32 bits always holds its value extended with zeros.
void Statement::write(const Operand& wrapped, DataType type, Value value, Fit fit) {
  const Operand& operand = unwrap(wrapped);
  if (operand.is(OperandKind::Sink)) return;
  check_register(operand, type, fit);
  if (operand.inverted || operand.minus || operand.value != 0 || operand.type == DataType::B128) {
    invalid("cannot write to this operand");
  }
  const Value to = frame_.reg(operand.index);
  if (type != DataType::Pred) {
    const uint32_t room = bits_of(operand.type);
    uint32_t kept = bits_of(type);
    value = resize(*this, value, width_of(type));
    if (is_signed(type) && room > kept) {
      value = sign_extend(value, kept);
      kept = room;
    }
    if (kept < 32 && !is_zero_extended(value, kept)) value = zero_extend(value, kept);
    value = resize(*this, value, to.width, is_signed(type));
  }
  writes_.push_back({to, value});
}

void Statement::write_vector(const Operand& operand, DataType type, std::span<const Value> values,
                             Fit fit) {
  const std::span<const Operand> targets = elements(operand, values.size());
  for (size_t i = 0; i < values.size(); ++i) write(targets[i], type, values[i], fit);
}

void Statement::write_128(const Operand& operand, Value low, Value high) {
  if (operand.is(OperandKind::Sink)) return;
  check_register(operand, DataType::B128, Fit::Exact);
  writes_.push_back({frame_.reg(operand.index), low});
  writes_.push_back({frame_.reg(operand.index + 1), high});
}

ir::Address Statement::address(const Operand& operand, ir::Space space) {
  const bool is_bracketed = operand.is(OperandKind::Address);
  const Operand& base = is_bracketed ? operand.elements()[0] : operand;
  if (base.is(OperandKind::Local) || base.is(OperandKind::Global)) {
    const ir::Space home = frame_.space_of(base);
    const bool is_parameter = base.is(OperandKind::Local) &&
                              frame_.function().locals[base.index].space == ir::Space::Param;
    const bool matches = space == home || space == ir::Space::Generic ||
                         (space == ir::Space::Cluster && home == ir::Space::Shared) ||
                         (space == ir::Space::Param && is_parameter);
    if (!matches || home == ir::Space::Generic || frame_.is_in_registers(base)) {
      invalid("the variable is not in the instruction's state space");
    }
    if (home != ir::Space::Param) return {home, frame_.address_of(*this, base), operand.value};
    const uint64_t offset = frame_.function().locals[base.index].kernel_offset;
    return {home, imm32(0), static_cast<int64_t>(offset + operand.value)};
  }
  if (!is_bracketed) invalid("expected an address in brackets");
  const ir::Width width = ir::address_width(space);
  if (base.is(OperandKind::Integer)) return {space, ir::constant(width, operand.value), 0};
  if (!base.is(OperandKind::Register) || base.type == DataType::Pred ||
      base.type == DataType::B128 || is_float(base.type)) {
    invalid("an address must be an integer register, a variable or a constant");
  }
  return {space, resize(*this, frame_.reg(base.index), width), operand.value};
}

Value Statement::read_carry() { return frame_.carry(); }

void Statement::write_carry(Value predicate) { writes_.push_back({frame_.carry(), predicate}); }

}  // namespace softwarp::ptx::lower
