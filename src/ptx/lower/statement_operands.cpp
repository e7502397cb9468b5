// Reading and writing a statement's operands.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/lower/frame.h"
#include "ptx/lower/statement.h"
#include "ptx/parse/expression.h"

namespace softwarp::ptx::lower {
namespace {

// Compilers write {%r1} for %r1.
const Operand& unwrap(const Operand& operand) {
  return operand.is(OperandKind::Vector) && operand.count == 1 ? operand.elements()[0] : operand;
}

bool is_integer(DataType type) { return kind_of(type) == TypeKind::Unsigned || is_signed(type); }
bool is_ir_float(DataType type) { return type == DataType::F32 || type == DataType::F64; }

bool is_variable(const Operand& operand) {
  return operand.is(OperandKind::Local) || operand.is(OperandKind::Global);
}

// Between braces, an integer register may stand for a float.
DataType element_type(const Operand& element, DataType type) {
  const bool holds_integer = element.is(OperandKind::Register) && is_integer(element.type);
  return holds_integer && is_ir_float(type) ? untyped(bits_of(type)) : type;
}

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
  if (operand.minus || !operand.selector().empty())
    invalid("cannot negate this operand, or select a part of it");
  const DataType declared = operand.type;
  const bool both_data = declared != DataType::Pred && type != DataType::Pred;
  const bool may_be_wider =
      fit == Fit::Wider && both_data && !(is_ir_float(type) && is_ir_float(declared));
  const bool size_fits =
      bits_of(declared) == bits_of(type) || (may_be_wider && bits_of(declared) > bits_of(type));
  const bool holds_float = is_ir_float(declared) || declared == DataType::F16;
  const bool kinds_clash =
      (holds_float && is_integer(type)) || (is_integer(declared) && is_ir_float(type));
  if (!size_fits || kinds_clash || (declared == DataType::Pred) != (type == DataType::Pred)) {
    invalid(fmt::format("a .{} register does not fit an operand of type .{}", name_of(declared),
                        name_of(type)));
  }
}

void Statement::check_literal(const Operand& operand, DataType type) const {
  const bool is_untyped = kind_of(type) == TypeKind::Bits;
  bool fits = true;
  if (operand.is(OperandKind::Integer)) fits = !is_float(type);
  if (operand.is(OperandKind::Float32)) fits = is_ir_float(type) || is_untyped;
  if (operand.is(OperandKind::Float64)) fits = is_ir_float(type) || type == DataType::B64;
  if (!fits) {
    invalid(fmt::format("{} constant does not fit an operand of type .{}",
                        operand.is(OperandKind::Integer) ? "an integer" : "this floating-point",
                        name_of(type)));
  }
}

// With the index in a register, but without the constant displacement.
Value Statement::variable_address(const Operand& variable) {
  if (frame_.is_in_registers(variable)) invalid("cannot use a .param variable here");
  const Value start = frame_.address_of(*this, variable);
  if (variable.count == 0) return start;
  const Operand& index = variable.elements()[0];
  const uint32_t bits = bits_of(index.type);
  const Value number =
      resize(*this, sign_extend(read(index, untyped(bits)), bits), start.width, true);
  return add(start, mul(number, imm_like(number, frame_.element_size_of(variable))));
}

Value Statement::read(const Operand& operand, DataType type, Fit fit) {
  if (operand.is(OperandKind::Special)) invalid("only mov and cvt read special registers");
  if (is_variable(operand) && operand.displacement == Displacement::None &&
      frame_.space_of(operand) != ir::Space::Generic)
    invalid("takes no variable here; use mov to put its address in a register");
  return read_any(operand, type, fit);
}

Value Statement::read_any(const Operand& operand, DataType type, Fit fit) {
  check_literal(operand, type);
  if (operand.is(OperandKind::Register)) check_register(operand, type, fit);
  if (operand.is(OperandKind::Special) && is_float(type))
    invalid("special registers are not floating-point numbers");
  return read_element(operand, type, fit);
}

Value Statement::read_element(const Operand& wrapped, DataType type, Fit fit) {
  const Operand& operand = unwrap(wrapped);
  if (operand.minus) invalid("cannot negate this operand");
  uint32_t bits = 64;  // the bits that may be set
  Value value;
  switch (operand.kind) {
    case OperandKind::Register:
      check_register(operand, element_type(operand, type), fit);
      value = frame_.reg(operand.index);
      bits = operand.value == 0 ? bits_of(operand.type) : 64;
      break;
    case OperandKind::Integer:
    case OperandKind::Float32:
    case OperandKind::Float64:
      value = type == DataType::Pred ? ir::imm_pred(operand.value != 0)
                                     : ir::constant(width_of(type), constant_bits(operand, type));
      break;
    case OperandKind::Special:
      value = read_special_register(*this, operand);
      break;
    case OperandKind::Local:
    case OperandKind::Global:
      value = variable_address(operand);
      break;
    default:
      invalid("expected a register or a constant");
  }
  if ((value.width == ir::Width::Pred) != (type == DataType::Pred))
    invalid("mixes predicates and numbers");
  if (type == DataType::Pred) return operand.inverted ? bit_not(value) : value;
  if (operand.inverted) invalid("only a predicate can have '!'");

  value = resize(*this, value, width_of(type));
  if (operand.displacement != Displacement::None && operand.value != 0)
    value = add(value, imm_like(value, operand.value));
  if (is_signed(type)) return sign_extend(value, bits_of(type));
  return bits > bits_of(type) ? zero_extend(value, bits_of(type)) : value;
}

std::vector<Value> Statement::read_vector(const Operand& operand, size_t count, DataType type,
                                          Fit fit) {
  std::vector<Value> values;
  values.reserve(count);
  for (const Operand& element : elements(operand, count))
    values.push_back(&element == &operand ? read(element, type, fit)
                                          : read_element(element, type, fit));
  return values;
}

std::pair<Value, Value> Statement::read_128(const Operand& operand) {
  if (operand.is(OperandKind::Integer)) return {imm64(operand.value), imm64(0)};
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
  check_register(operand, type, fit);
  if (operand.inverted || operand.value != 0) invalid("cannot write to this operand");
  if (operand.type == DataType::B128) writes_.push_back({frame_.reg(operand.index + 1), imm64(0)});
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

void Statement::write_optional(const Operand& operand, DataType type, Value value, Fit fit) {
  if (!operand.is(OperandKind::Sink)) write(operand, type, value, fit);
}

void Statement::write_vector(const Operand& operand, DataType type, std::span<const Value> values,
                             Fit fit) {
  const std::span<const Operand> targets = elements(operand, values.size());
  if (!operand.is(OperandKind::Vector)) return write(operand, type, values[0], fit);
  for (size_t i = 0; i < values.size(); ++i)
    write_optional(targets[i], element_type(targets[i], type), values[i], fit);
}

void Statement::write_128(const Operand& operand, Value low, Value high) {
  if (operand.is(OperandKind::Sink)) return;
  check_register(operand, DataType::B128, Fit::Exact);
  writes_.push_back({frame_.reg(operand.index), low});
  writes_.push_back({frame_.reg(operand.index + 1), high});
}

ir::Address Statement::named_address(const Operand& variable, int64_t offset, ir::Space space) {
  const ir::Space home = frame_.space_of(variable);
  const bool is_parameter = variable.is(OperandKind::Local) &&
                            frame_.function().locals[variable.index].space == ir::Space::Param;
  const bool matches = space == home || (space == ir::Space::Generic && home != ir::Space::Const) ||
                       (space == ir::Space::Cluster && home == ir::Space::Shared) ||
                       (space == ir::Space::Param && is_parameter);
  if (!matches || home == ir::Space::Generic || frame_.is_in_registers(variable)) {
    invalid("the variable is not in the instruction's state space");
  }
  if (home != ir::Space::Param || variable.count != 0)
    return {home, variable_address(variable), offset};
  const uint64_t start = frame_.function().locals[variable.index].kernel_offset;
  return {home, imm32(0), static_cast<int64_t>(start + offset)};
}

ir::Address Statement::address(const Operand& operand, ir::Space space) {
  if (operand.displacement == Displacement::Index)
    return named_address(operand, operand.value, space);
  if (!operand.is(OperandKind::Address) || operand.count != 1)
    invalid("expected an address in brackets");
  const Operand& base = operand.elements()[0];
  if (is_variable(base)) return named_address(base, operand.value, space);
  const ir::Width width = ir::address_width(space);
  if (base.is(OperandKind::Integer)) {
    if (space != ir::Space::Local) invalid("only a .local address can be a constant");
    return {space, ir::constant(width, operand.value), 0};
  }
  if (!base.is(OperandKind::Register) || base.type == DataType::Pred ||
      base.type == DataType::B128 || is_float(base.type)) {
    invalid("an address must be an integer register or a variable");
  }
  return {space, resize(*this, frame_.reg(base.index), width), operand.value};
}

Value Statement::read_carry() { return frame_.carry(); }

void Statement::write_carry(Value predicate) { writes_.push_back({frame_.carry(), predicate}); }

}  // namespace softwarp::ptx::lower
