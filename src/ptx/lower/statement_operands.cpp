// Reading and writing a statement's operands.
#include <fmt/core.h>

#include <algorithm>

#include "ptx/lower/frame.h"
#include "ptx/lower/statement.h"
#include "ptx/parse/expression.h"
#include "ptx/special_registers.h"

namespace softwarp::ptx::lower {
namespace {

// Compilers write {%r1} for %r1 in loads and stores.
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
  return holds_integer && (is_ir_float(type) || type == DataType::F16) ? untyped(bits_of(type))
                                                                       : type;
}

// Whether ptxas takes a register that is declared so for an operand of this type, sizes apart.
// `is_named` if the opcode names the type.
bool suits(DataType declared, DataType type, bool is_named) {
  if (declared == type || kind_of(declared) == TypeKind::Bits || kind_of(type) == TypeKind::Bits)
    return true;
  if (declared == DataType::F16x2) return !is_float(type) && is_named;
  return is_integer(declared) && is_integer(type);
}

// One untyped register makes a whole vector untyped.
DataType type_in(const Operand& vector, const Operand& element, DataType type) {
  const bool is_untyped = std::ranges::any_of(vector.elements(), [](const Operand& other) {
    return other.is(OperandKind::Register) && kind_of(other.type) == TypeKind::Bits;
  });
  const bool is_converted = is_ir_float(type) && !element.is(OperandKind::Register);
  return is_untyped && is_float(type) && !is_converted ? untyped(bits_of(type)) : type;
}

bool is_bfloat(DataType type) { return type == DataType::BF16 || type == DataType::BF16x2; }

// The elements of a vector have one size, and are not both integers and floats.
bool are_alike(std::span<const Operand> elements) {
  uint32_t bits = 0;
  bool has_integer = false, has_float = false;
  for (const Operand& element : elements) {
    const bool is_register = element.is(OperandKind::Register);
    if (is_register && bits != 0 && bits != bits_of(element.type)) return false;
    if (is_register) bits = bits_of(element.type);
    has_integer |= is_register ? is_integer(element.type) : element.is(OperandKind::Integer);
    has_float |= is_register ? is_float(element.type)
                             : element.is(OperandKind::Float32) || element.is(OperandKind::Float64);
  }
  return !has_integer || !has_float;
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
  check(are_alike(found), "the elements of a vector must have one type");
  check(!operand.is(OperandKind::Vector) ||
            std::ranges::count(found, OperandKind::Sink, &Operand::kind) != std::ssize(found),
        "a vector needs an element that is not '_'");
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
  const bool is_sum = operand.displacement != Displacement::None && both_data;

  const bool size_fits = (is_sum && names_type(type)) || bits_of(declared) == bits_of(type) ||
                         (may_be_wider && bits_of(declared) > bits_of(type));
  const bool holds_float = is_ir_float(declared) || declared == DataType::F16;
  const bool kinds_clash = (holds_float && is_integer(type)) ||
                           (is_integer(declared) && is_ir_float(type)) ||
                           (is_strict_ && !suits(declared, type, names_type(type)));
  if (!size_fits || kinds_clash || (declared == DataType::Pred) != (type == DataType::Pred)) {
    invalid(fmt::format("a .{} register does not fit an operand of type .{}", name_of(declared),
                        name_of(type)));
  }
}

void Statement::check_literal(const Operand& operand, DataType type) const {
  const bool is_untyped = kind_of(type) == TypeKind::Bits;
  bool fits = true;
  if (operand.is(OperandKind::Integer))
    fits = !is_float(type) && (kind_of(type) != TypeKind::Packed || !is_strict_);
  if (operand.is(OperandKind::Float32))
    fits = is_ir_float(type) || (is_untyped && (bits_of(type) == 32 || !is_strict_));
  if (operand.is(OperandKind::Float64)) fits = is_ir_float(type) || type == DataType::B64;
  if (!fits) {
    invalid(fmt::format("{} constant does not fit an operand of type .{}",
                        operand.is(OperandKind::Integer) ? "an integer" : "this floating-point",
                        name_of(type)));
  }
}

// The first special registers had 16 bits, and %gridid has had every size.
void Statement::check_special(const Operand& operand, Value value, DataType type, Fit fit) const {
  const auto which = static_cast<SpecialRegister>(operand.index);
  const uint32_t bits = value.width == ir::Width::B64 ? 64 : 32;
  const bool may_be_cut = fit == Fit::Wider ||
                          (which <= SpecialRegister::nctaid && name_ == "mov") ||
                          which == SpecialRegister::gridid;
  check(type == DataType::Pred || bits_of(type) == bits || (may_be_cut && bits_of(type) < bits),
        "the special register has another size");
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
  check(!operand.is(OperandKind::Vector) || is_bfloat(type), "takes no braces here");
  if (operand.is(OperandKind::Vector) && operand.count == 2 && is_bfloat(type)) undescribed();
  if (is_strict_ && operand.is(OperandKind::Special))
    check(is_one_of({"mov", "cvt"}), "only mov and cvt read special registers");
  if (is_strict_ && is_variable(operand)) {
    const bool is_function = frame_.space_of(operand) == ir::Space::Generic;
    const bool is_bare = operand.displacement == Displacement::None;
    check(is_function
              ? names_type(type) && name_ != "cvt" && !is_bfloat(type)
              : !is_float(type) && (!is_bare || is_one_of({"mov", "cvta", "mapa", "getctarank"})),
          "takes no name here; use mov to put its address in a register");
  }
  if (operand.is(OperandKind::Register)) check_register(operand, type, fit);
  if (operand.is(OperandKind::Special) && is_float(type))
    invalid("special registers are not floating-point numbers");
  return read_element(operand, type, fit);
}

Value Statement::read_element(const Operand& wrapped, DataType type, Fit fit) {
  const Operand& operand = unwrap(wrapped);
  if (operand.minus) invalid("cannot negate this operand");
  if (operand.is(OperandKind::Register) && !operand.selector().empty()) {
    check(bits_of(operand.type) == 32, "cannot select a part of this register");
    lack("a part of a register in a vector");
    return read_element({.kind = operand.kind, .type = operand.type, .index = operand.index}, type,
                        fit);
  }
  if (frame_.is_in_registers(operand) && !is_one_of({"mov", "cvt"})) {
    lack("a .param variable in a vector");
    return fresh(width_of(type));
  }
  uint32_t bits = 64;  // the bits that may be set
  Value value;
  switch (operand.kind) {
    case OperandKind::Register:
      check_register(operand, element_type(operand, type), fit);
      if (operand.displacement != Displacement::None && (is_float(type) || is_float(operand.type)))
        lack("an offset to a floating-point number");
      value = frame_.reg(operand.index);
      bits = operand.value == 0 ? bits_of(operand.type) : 64;
      break;
    case OperandKind::Integer:
    case OperandKind::Float32:
    case OperandKind::Float64:
      if (is_strict_ && !(operand.is(OperandKind::Float64) && type == DataType::B32))
        check_literal(operand, type);
      value = type == DataType::Pred ? ir::imm_pred(operand.value != 0)
                                     : ir::constant(width_of(type), constant_bits(operand, type));
      break;
    case OperandKind::Special:
      value = read_special_register(*this, operand);
      check_special(operand, value, type, fit);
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
    values.push_back(&element == &operand
                         ? read(element, type, fit)
                         : read_element(element, type_in(operand, element, type), fit));
  return values;
}

std::pair<Value, Value> Statement::read_128(const Operand& wrapped) {
  const Operand& operand = name_ == "st" ? unwrap(wrapped) : wrapped;
  check(!operand.inverted, "only a predicate can have '!'");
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
  check(&operand == &wrapped || is_bfloat(type), "takes no braces here");
  if (operand.is(OperandKind::Vector) && operand.count == 2 && is_bfloat(type)) undescribed();
  check_register(operand, type, fit);
  if (operand.inverted || operand.displacement != Displacement::None)
    invalid("cannot write to this operand");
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
  for (size_t i = 0; i < values.size(); ++i) {
    const Operand& target = targets[i];
    const DataType own = element_type(target, type_in(operand, target, type));
    if (target.is(OperandKind::Special) || !target.selector().empty() ||
        frame_.is_in_registers(target)) {
      read_element(target, own, targets.size() == 1 ? fit : Fit::Exact);
      lack("a result that is not a register");
    } else {
      write_optional(target, own, values[i], fit);
    }
  }
}

void Statement::write_128(const Operand& wrapped, Value low, Value high) {
  const Operand& operand = name_.starts_with("ld") ? unwrap(wrapped) : wrapped;
  check(!operand.inverted && operand.displacement == Displacement::None &&
            (name_ == "atom" || !operand.is(OperandKind::Sink)),
        "cannot write to this operand");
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
  check(frame_.opaque_type_of(variable) == Opaque::None ||
            (space == ir::Space::Global && !is_one_of({"ld", "ldu", "st"})),
        "a reference has no address");
  check(!is_parameter || space != ir::Space::Local || name_ == "cvta",
        "a parameter is not in .local space");
  check(!is_parameter || space != ir::Space::Generic ||
            opcode_.find(".tensor") != std::string_view::npos,
        "a parameter has no generic address; use cvta.param");
  if (home != ir::Space::Param || variable.count != 0)
    return {home, variable_address(variable), offset};
  const uint64_t start = frame_.function().locals[variable.index].kernel_offset;
  return {home, imm32(0), static_cast<int64_t>(start + offset)};
}

void Statement::check_address_register(const Operand& base, ir::Space space) const {
  if (!base.is(OperandKind::Register) || base.type == DataType::Pred ||
      base.type == DataType::B128 || is_float(base.type)) {
    invalid("an address must be an integer register or a variable");
  }
  if (!is_strict_) return;
  const bool is_multimem = name_.starts_with("multimem");
  const bool is_access = is_one_of({"ld", "ldu", "st", "atom", "red", "multimem.ld_reduce"}) ||
                         name_.starts_with("mbarrier");
  const bool is_hint = is_one_of({"prefetch", "prefetchu", "applypriority", "discard"});
  const bool may_be_short =
      is_access || (is_hint && header().sm < 100) || name_.ends_with(".tensor");
  const bool needs_word = (space == ir::Space::Generic && !may_be_short) ||
                          name_.starts_with("wmma") ||
                          is_one_of({"st.async", "red.async", "st.bulk", "tensormap.replace",
                                     "createpolicy", "multimem.st", "multimem.red"});
  check(bits_of(base.type) >= 32 || !needs_word, "the address needs a register of 32 or 64 bits");
  const bool needs_double = is_access || is_hint || is_multimem ||
                            (space == ir::Space::Global && name_.starts_with("cp.async.bulk"));
  check(bits_of(base.type) != 32 || ir::address_width(space) == ir::Width::B32 || !needs_double,
        "a generic or .global address needs a register of 64 bits");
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
  if (base.is(OperandKind::Special) && !name_.starts_with("mbarrier") && name_ != "prefetch") {
    lack("a special register as an address");
    return {space, ir::constant(width, 0), 0};
  }
  check_address_register(base, space);
  return {space, resize(*this, frame_.reg(base.index), width), operand.value};
}

Value Statement::read_carry() { return frame_.carry(); }

void Statement::write_carry(Value predicate) { writes_.push_back({frame_.carry(), predicate}); }

}  // namespace softwarp::ptx::lower
