#include "debug/expression/value.h"

#include <fmt/core.h>

#include <bit>
#include <charconv>
#include <cmath>
#include <map>
#include <ranges>

#include "debug/wire/messages.h"
#include "support/text.h"
#include "support/text_file.h"

namespace softwarp::debug {
namespace {

constexpr Scalar kLong{Scalar::Signed, 8}, kDouble{Scalar::Float, 8}, kFloat{Scalar::Float, 4};
constexpr Scalar kBool{Scalar::Unsigned, 1};

Term make(Term::Op op, Scalar type, std::vector<Term> operands) {
  return {op, type, 0, std::move(operands)};
}

Term converted(Term term, Scalar type) {
  return term.type == type ? term : make(Term::Convert, type, {std::move(term)});
}

Term plus(Term address, uint64_t offset) {
  if (address.op == Term::Constant) return Term::constant(kAddress, address.bits + offset);
  return make(Term::Add, kAddress, {std::move(address), Term::constant(kAddress, offset)});
}

Term differs_from_zero(Term term) {
  const Term zero = Term::constant(term.type, 0);
  return make(Term::NotEqual, kBool, {std::move(term), zero});
}

Scalar promoted(Scalar type) {
  if (type.size >= 4) return type;
  return type.is_float() ? kFloat : kInt;
}

// The usual arithmetic conversions.
Scalar common_type(Scalar a, Scalar b) {
  a = promoted(a);
  b = promoted(b);
  if (a.is_float() != b.is_float()) return a.is_float() ? a : b;
  if (a.size != b.size) return a.size > b.size ? a : b;
  return a.kind == Scalar::Unsigned ? a : b;
}

constexpr int kMostCalls = 3;

int call_depth(const Syntax& syntax) {
  int depth = 0;
  for (const Syntax& operand : syntax.operands) depth = std::max(depth, call_depth(operand));
  return depth + (syntax.kind == Syntax::Call);
}

[[noreturn]] void refuse_missing() { throw Error("value has been optimized out"); }

void require_address(const Value& value) {
  if (value.kind == Value::Missing) refuse_missing();
  if (value.kind != Value::Stored || value.bits != 0)
    throw Error("Attempt to take address of value not located in memory.");
  if (value.term.op == Term::Constant && value.term.bits >= kRegisterWindow)
    throw Error("This value is in a register, and has no address.");
}

}  // namespace

Term term_of(const Value& value) {
  if (value.kind == Value::Missing) refuse_missing();
  if (value.kind == Value::Computed) return value.term;
  const Scalar type = value.type->real().scalar;
  Term term = Term::load(type, value.term);
  if (value.bits == 0) return term;
  const Scalar wide{type.kind, 8};
  term = make(Term::ShiftLeft, wide,
              {converted(term, wide), Term::constant(wide, 64 - value.first_bit - value.bits)});
  return converted(make(Term::ShiftRight, wide, {term, Term::constant(wide, 64 - value.bits)}),
                   type);
}

Value without_reference(Value value) {
  if (!value.type->is(Type::Reference)) return value;
  const Type* target = value.type->real().target;
  if (value.kind == Value::Missing) return {target, Value::Missing};
  return {target, Value::Stored, term_of(value)};
}

Value member_of(const Value& structure, const Member& member) {
  if (structure.kind != Value::Stored) return {member.type, Value::Missing};
  return {member.type, Value::Stored, plus(structure.term, member.offset), member.first_bit,
          member.bits};
}

std::optional<Value> find_member(const Value& structure, const std::string& name) {
  const std::vector<Member>& members = structure.type->real().members;
  for (const Member& member : members)
    if (member.name == name) return member_of(structure, member);
  for (const Member& member : members)
    if (member.is_base || member.name.empty() || member.name.starts_with("__"))
      if (auto found = find_member(member_of(structure, member), name)) return found;
  return std::nullopt;
}

Value element_of(const Value& array, uint64_t index) {
  const Type* element = array.type->real().target;
  return member_of(array, {.type = element, .offset = index * element->size()});
}

Value Compiler::scalar(Value value) const {
  value = without_reference(std::move(value));
  const Type& type = value.type->real();
  if (value.kind == Value::Missing) refuse_missing();
  if (type.kind == Type::Array)
    return {types_.pointer_to(type.target), Value::Computed, value.term};
  if (!type.is_scalar())
    throw Error(
        fmt::format("A value of type `{}' is not a number or a pointer.", value.type->spelling()));
  return {value.type, Value::Computed, term_of(value)};
}

Term Compiler::truth(Value value) const { return differs_from_zero(scalar(std::move(value)).term); }

Value Compiler::boolean(Term term) const {
  return {types_.find("bool"), Value::Computed, std::move(term)};
}

const Type* Compiler::resolve(const TypeName& name) const {
  const Type* type = types_.find(name.base);
  if (type == nullptr) type = names_.find_type(name.base);
  if (type == nullptr) throw Error(fmt::format("No type \"{}\" in current context.", name.base));
  for (uint32_t level = 0; level < name.pointers; ++level) type = types_.pointer_to(type);
  for (const uint64_t length : std::views::reverse(name.lengths))
    type = types_.array_of(type, length);
  return name.points_to_array ? types_.pointer_to(type) : type;
}

Value Compiler::cast(Value value, const Type* type) const {
  value = without_reference(std::move(value));
  if (!type->is_scalar()) {
    if (value.kind != Value::Stored) throw Error("Invalid cast.");
    return {type, Value::Stored, value.term};
  }
  Term term = type->is(Type::Boolean) ? truth(value) : scalar(value).term;
  if (type->is(Type::Pointer) && term.type.is_float()) throw Error("Invalid cast.");
  return {type, Value::Computed, converted(std::move(term), type->real().scalar)};
}

Value Compiler::number(const std::string& text) const {
  const std::string lower = lower_case(text);
  const bool is_hex = lower.starts_with("0x"), is_binary = lower.starts_with("0b");
  const char* const end = lower.data() + lower.size();
  const auto refuse = [&] { throw Error(fmt::format("Invalid number \"{}\".", text)); };
  if (lower.find_first_of(is_hex ? ".p" : ".e") != std::string::npos) {
    char* rest = nullptr;
    const double value = std::strtod(lower.c_str(), &rest);
    if (rest != end && std::string_view(rest) != "f") refuse();
    const Scalar type = rest != end ? kFloat : kDouble;
    return {types_.of(type), Value::Computed,
            Term::constant(type, convert(std::bit_cast<uint64_t>(value), kDouble, type))};
  }
  const int base = is_hex ? 16 : is_binary ? 2 : lower[0] == '0' ? 8 : 10;
  uint64_t value = 0;
  const auto [rest, error] = std::from_chars(&lower[is_hex || is_binary ? 2 : 0], end, value, base);
  if (error == std::errc::result_out_of_range) throw Error("Numeric constant too large.");
  const std::string_view suffix(rest, end);
  if (error != std::errc() || suffix.find_first_not_of("ul") != std::string_view::npos) refuse();
  bool is_unsigned = contains(suffix, "u");
  const bool is_long = contains(suffix, "l") || value >> (is_unsigned || base != 10 ? 32 : 31) != 0;
  is_unsigned = is_unsigned || value >> (is_long ? 63 : 31) != 0;
  const Scalar type{is_unsigned ? Scalar::Unsigned : Scalar::Signed,
                    static_cast<uint8_t>(is_long ? 8 : 4)};
  return {types_.of(type), Value::Computed, Term::constant(type, value)};
}

Value Compiler::dereference(Value pointer) const {
  pointer = scalar(std::move(pointer));
  const Type& type = pointer.type->real();
  // As in gdb, a number is the address of a long.
  if (type.kind == Type::Integer && type.scalar.size == 8)
    return {types_.of(kLong), Value::Stored, converted(pointer.term, kAddress)};
  if (type.kind != Type::Pointer || type.target->is(Type::Void) || type.target->is(Type::Function))
    throw Error("Attempt to take contents of a non-pointer value.");
  return {type.target, Value::Stored, std::move(pointer.term)};
}

Value Compiler::repeat(Value first, const Value& count) const {
  first = without_reference(std::move(first));
  if (first.kind == Value::Computed) throw Error("Only values in memory can be extended with '@'.");
  require_address(first);
  const auto length = static_cast<int64_t>(evaluate(converted(scalar(count).term, kLong), read_));
  if (length <= 0 || length > INT32_MAX)
    throw Error(fmt::format("Invalid number {} of repetitions.", length));
  return {types_.array_of(first.type, length), Value::Stored, first.term};
}

Value Compiler::pointer_arithmetic(const std::string& mark, Value left, Value right) const {
  if (!left.type->is(Type::Pointer) && mark == "+") std::swap(left, right);
  if (!left.type->is(Type::Pointer) || right.term.type.is_float() ||
      (mark == "+" && right.type->is(Type::Pointer)))
    throw Error("Argument to arithmetic operation not a number or boolean.");
  const uint64_t size = std::max<uint64_t>(left.type->real().target->size(), 1);
  if (right.type->is(Type::Pointer)) {
    const Term bytes = converted(make(Term::Subtract, kAddress, {left.term, right.term}), kLong);
    return {types_.of(kLong), Value::Computed,
            make(Term::Divide, kLong, {bytes, Term::constant(kLong, size)})};
  }
  const Term offset = make(Term::Multiply, kAddress,
                           {converted(right.term, kAddress), Term::constant(kAddress, size)});
  return {left.type, Value::Computed,
          make(mark == "+" ? Term::Add : Term::Subtract, kAddress, {left.term, offset})};
}

Value Compiler::binary(const std::string& mark, Value left, Value right) const {
  static const std::map<std::string, Term::Op> kOperations = {
      {"+", Term::Add},         {"-", Term::Subtract},     {"*", Term::Multiply},
      {"/", Term::Divide},      {"%", Term::Remainder},    {"&", Term::And},
      {"|", Term::Or},          {"^", Term::Xor},          {"<<", Term::ShiftLeft},
      {">>", Term::ShiftRight}, {"==", Term::Equal},       {"!=", Term::NotEqual},
      {"<", Term::Less},        {"<=", Term::LessOrEqual}, {">", Term::Less},
      {">=", Term::LessOrEqual}};
  if (mark == "@") return repeat(std::move(left), right);
  if (mark == "&&")
    return boolean(
        make(Term::Select, kBool, {truth(left), truth(right), Term::constant(kBool, 0)}));
  if (mark == "||")
    return boolean(
        make(Term::Select, kBool, {truth(left), Term::constant(kBool, 1), truth(right)}));
  const std::string left_type = left.type->spelling();
  if (mark == "[]" && without_reference(left).type->is(Type::Structure))
    throw Error(fmt::format("The debugger cannot call the operator[] of `{}'. Name its member.",
                            left_type));
  left = scalar(std::move(left));
  right = scalar(std::move(right));
  const bool has_pointer = left.type->is(Type::Pointer) || right.type->is(Type::Pointer);
  if (mark == "[]") {
    if (!has_pointer)
      throw Error(fmt::format("cannot subscript something of type `{}'", left_type));
    return dereference(pointer_arithmetic("+", std::move(left), std::move(right)));
  }
  if (has_pointer && (mark == "+" || mark == "-"))
    return pointer_arithmetic(mark, std::move(left), std::move(right));

  const Term::Op op = kOperations.at(mark);
  Scalar type = common_type(left.term.type, right.term.type);
  if (type.is_float() && op >= Term::Remainder && op < Term::Equal)
    throw Error(fmt::format("Integer-only operation {} on a floating-point number.", mark));
  if (op == Term::ShiftLeft || op == Term::ShiftRight) type = promoted(left.term.type);
  if (mark == ">" || mark == ">=") std::swap(left, right);
  std::vector<Term> operands;
  operands.push_back(converted(std::move(left.term), type));
  operands.push_back(converted(std::move(right.term), type));
  if (op >= Term::Equal) return boolean(make(op, kBool, std::move(operands)));
  return {types_.of(type), Value::Computed, make(op, type, std::move(operands))};
}

Value Compiler::choose(Term condition, Value first, Value second) const {
  first = scalar(std::move(first));
  second = scalar(std::move(second));
  const Type* type = first.type->is(Type::Pointer) || first.type == second.type
                         ? first.type
                         : types_.of(common_type(first.term.type, second.term.type));
  const Scalar form = type->real().scalar;
  return {type, Value::Computed,
          make(Term::Select, form,
               {std::move(condition), converted(first.term, form), converted(second.term, form)})};
}

Value Compiler::unary(const Syntax& syntax) const {
  const std::string& mark = syntax.text;
  if (mark == "sizeof") {
    const Syntax& inner = syntax.operands[0];
    const Type* type = inner.kind == Syntax::Name ? names_.find_type(inner.text) : nullptr;
    if (type == nullptr) type = without_reference(compile(inner)).type;
    return {types_.of(kAddress), Value::Computed, Term::constant(kAddress, type->size())};
  }
  Value operand = without_reference(compile(syntax.operands[0]));
  if (mark == "*") return dereference(std::move(operand));
  if (mark == "!") return binary("==", std::move(operand), number("0"));
  if (mark == "&") {
    require_address(operand);
    return {types_.pointer_to(operand.type), Value::Computed, std::move(operand.term)};
  }
  Term term = scalar(std::move(operand)).term;
  const Scalar type = promoted(term.type);
  Value result{types_.of(type), Value::Computed, converted(std::move(term), type)};
  if (mark == "-") result.term = make(Term::Negate, type, {std::move(result.term)});
  if (mark != "~") return result;
  return binary("^", result, {types_.of(kInt), Value::Computed, Term::constant(kInt, -1)});
}

// The few functions that conditions are written with, and casts such as float(x).
Value Compiler::call(const Syntax& syntax) const {
  const std::string name = syntax.text.substr(syntax.text.starts_with("std::") ? 5 : 0);
  if (syntax.operands.size() == 1) {
    if (const Type* type = types_.find(name)) return cast(compile(syntax.operands[0]), type);
    const Syntax& operand = syntax.operands[0];
    // Its operand stands in a result twice or more, so nesting would double the size.
    if (call_depth(operand) >= kMostCalls)
      throw Error(fmt::format("Calls may be nested at most {} deep.", kMostCalls));
    const auto magnitude = [&] {
      const Value x = compile(operand);
      return choose(binary("<", x, number("0")).term, binary("-", number("0"), x), x);
    };
    const Value infinity{types_.of(kDouble), Value::Computed,
                         Term::constant(kDouble, std::bit_cast<uint64_t>(HUGE_VAL))};
    if (name == "isnan") return binary("!=", compile(operand), compile(operand));
    if (name == "isinf") return binary("==", magnitude(), infinity);
    if (name == "isfinite") return binary("<", magnitude(), infinity);
    if (name == "abs" || name == "fabs" || name == "fabsf") return magnitude();
  }
  throw Error(
      fmt::format("The debugger cannot call {}(). It has isnan, isinf, isfinite and abs.", name));
}

Value Compiler::compile(const Syntax& syntax) const {
  const auto operand = [&](size_t index) { return compile(syntax.operands[index]); };
  switch (syntax.kind) {
    case Syntax::Number:
      return number(syntax.text);
    case Syntax::Character:
      return {types_.find("char"), Value::Computed,
              Term::constant({Scalar::Signed, 1}, syntax.text[0])};
    case Syntax::Name:
      if (syntax.text == "true" || syntax.text == "false")
        return boolean(Term::constant(kBool, syntax.text == "true"));
      if (syntax.text == "nullptr" || syntax.text == "NULL")
        return cast(number("0"), types_.pointer_to(types_.find("void")));
      return names_.find(syntax.text);
    case Syntax::Member: {
      Value owner = without_reference(operand(0));
      if (owner.type->is(Type::Pointer)) owner = dereference(std::move(owner));
      if (!owner.type->is(Type::Structure))
        throw Error(fmt::format("A value of type `{}' has no members.", owner.type->spelling()));
      if (const auto member = find_member(owner, syntax.text)) return *member;
      throw Error(fmt::format("There is no member named {}.", syntax.text));
    }
    case Syntax::Unary:
      return unary(syntax);
    case Syntax::Binary: {
      Value left = operand(0);
      return binary(syntax.text, std::move(left), operand(1));
    }
    case Syntax::Choice:
      return choose(truth(operand(0)), operand(1), operand(2));
    case Syntax::Cast: {
      Value value = cast(operand(0), resolve(syntax.type));
      if (syntax.type.is_shared && value.type->is(Type::Pointer))
        value.term = make(Term::Or, kAddress,
                          {value.term, Term::constant(kAddress, ir::window_of(ir::Space::Shared))});
      return value;
    }
    case Syntax::SizeOfType:
      return {types_.of(kAddress), Value::Computed,
              Term::constant(kAddress, resolve(syntax.type)->size())};
    case Syntax::Call:
      return call(syntax);
    case Syntax::Assignment:
      break;
  }
  throw Error("An assignment cannot stand here. To compare, write ==.");
}

}  // namespace softwarp::debug
