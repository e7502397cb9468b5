#include "ptx/lower/matrix/fragments.h"

#include <algorithm>
#include <charconv>

#include "ptx/lower/arithmetic/formats.h"
#include "ptx/lower/arithmetic/operands.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Element;
using enum DataType;

// Takes "m16" and the like from the front of `text`. Gives 0 if it is not there.
uint32_t take_size(std::string_view& text, char letter) {
  uint32_t size = 0;
  if (!text.starts_with(letter)) return 0;
  text.remove_prefix(std::from_chars(text.data() + 1, text.data() + text.size(), size).ptr -
                     text.data());
  return size;
}

// What one register of a fragment holds.
DataType register_type(const Statement& s, DataType element) {
  if (element == F16) return F16x2;
  if (element == BF16) return BF16x2;
  if (is_one_of(element, {TF32, F32, F64, S32})) return element;
  return s.name() == "wmma.load" ? S32 : B32;
}

void check_fragment(const Statement& s, const Operand& fragment, DataType type) {
  s.check(fragment.is(OperandKind::Vector), "a fragment stands between braces");
  const auto is_odd = [](const Operand& element) {
    return element.is(OperandKind::Special) || element.is(OperandKind::Local) ||
           element.is_component || !element.selector().empty();
  };
  s.check(!s.is_one_of({"wmma.load", "wmma.store"}) ||
              std::ranges::none_of(fragment.elements(), is_odd),
          "this fragment needs plain registers");
  const auto is_bits = [](const Operand& element) {
    return element.is(OperandKind::Register) && kind_of(element.type) == TypeKind::Bits;
  };
  if (std::ranges::any_of(fragment.elements(), is_bits)) return;
  for (const Operand& element : fragment.elements()) {
    const bool is_register = element.is(OperandKind::Register);
    const bool is_whole = is_register ? is_integer(element.type) : element.is(OperandKind::Integer);
    s.check(!is_whole || type == S32 || (is_register && type == B32) ||
                (type == F64 && fragment.count == 1),
            "an integer does not fit this fragment");
    s.check(!element.is(OperandKind::Float64) || is_float(type),
            "a decimal constant does not fit this fragment");
  }
}

}  // namespace

Shape take_shape(Statement& s) {
  for (const std::string_view modifier : s.modifiers()) {
    std::string_view rest = modifier;
    const Shape shape{take_size(rest, 'm'), take_size(rest, 'n'), take_size(rest, 'k')};
    if (shape.m != 0 && shape.n != 0 && rest.empty()) {
      s.expect(modifier);
      return shape;
    }
  }
  s.invalid("a shape such as .m16n8k16 is missing");
}

void converge(Statement& s) {
  s.expect("sync");
  // The first wmma had no such modifier, and ptxas does not ask it of wgmma.
  const bool is_implied = s.header().version < 63 || s.name().starts_with("wgmma");
  if (s.has("aligned")) s.require(70, 63);
  if (!s.take("aligned") && !is_implied) s.invalid("needs .aligned");
  s.emit(ir::Op::SyncWarp, ir::Type::U32, {}, {imm32(ir::kAllLanes)});
}

bool take_bit_operation(Statement& s) {
  const bool is_xor = s.expect_one_of({"xor", "and"}) == 0;
  if (!is_xor) s.require(80, 71);
  s.expect("popc");
  return is_xor;
}

Element element_for(const Statement& s, DataType type) {
  constexpr std::pair<DataType, Element> kElements[] = {
      {B1, Element::B1},     {U4, Element::U4},     {S4, Element::S4},     {U8, Element::U8},
      {S8, Element::S8},     {S32, Element::S32},   {E2M1, Element::E2M1}, {E2M3, Element::E2M3},
      {E3M2, Element::E3M2}, {E4M3, Element::E4M3}, {E5M2, Element::E5M2}, {F16, Element::F16},
      {BF16, Element::BF16}, {TF32, Element::TF32}, {F32, Element::F32},   {F64, Element::F64}};
  for (const auto& [name, element] : kElements) {
    if (name == type) return element;
  }
  s.invalid("a matrix cannot hold ." + std::string(name_of(type)));
}

void check_product_types(const Statement& s, DataType a, DataType b, DataType accumulator) {
  bool is_valid = false;
  if (!is_float(a)) {
    is_valid = !is_float(b) && bits_of(a) == bits_of(b) && bits_of(a) <= 8 && accumulator == S32;
  } else if (is_minifloat(a) || a == F16) {
    is_valid = (a == F16 ? b == F16 : is_minifloat(b)) && is_one_of(accumulator, {F16, F32});
  } else {
    is_valid = a == b && a != F32 && accumulator == (a == F64 ? F64 : F32);
  }
  if (!is_valid) s.invalid("tensor cores have no product of these types");
}

void require_for_type(const Statement& s, DataType type) {
  if (is_one_of(type, {BF16, TF32, F64})) s.require(80, 70);
  if (is_one_of(type, {S8, U8, S32})) s.require(72, 63);
  if (is_one_of(type, {S4, U4, B1})) s.require(75, 63);
}

uint32_t registers_for(uint32_t elements, Element element) {
  const uint32_t bits = ir::bits_of(element);
  return elements * bits / ir::kWarpSize / std::max(bits, 32U);
}

Fragment read_fragment(Statement& s, size_t operand, uint32_t registers, DataType type) {
  check_fragment(s, s[operand], register_type(s, type));
  return s.read_vector(s[operand], registers, register_type(s, type));
}

void write_fragment(Statement& s, DataType type, const Fragment& fragment) {
  check_fragment(s, s[0], register_type(s, type));
  s.write_vector(s[0], register_type(s, type), fragment);
}

Fragment convert_accumulator(Statement& s, const Fragment& fragment, DataType from, DataType to) {
  if (from == to) return fragment;
  Fragment result;
  for (size_t i = 0; i < fragment.size(); i += to == F16 ? 2 : 1) {
    if (to == F16) {
      result.push_back(
          join_elements(F16x2, [&](uint32_t j) { return pack(F16, {s, fragment[i + j]}); }));
    } else {
      for (const uint32_t j : {0, 1}) result.push_back(unpack(F16x2, {s, fragment[i]}, j));
    }
  }
  return result;
}

Fragment call_product(Statement& s, ir::Intrinsic intrinsic, ir::MatrixProduct product,
                      size_t count, std::initializer_list<std::span<const Value>> operands) {
  Fragment all;
  for (const std::span<const Value> part : operands)
    all.insert(all.end(), part.begin(), part.end());
  return s.call(intrinsic, std::move(all),
                {.product = product, .count = static_cast<uint8_t>(count)});
}

Fragment multiply_tile(Statement& s, ir::MatrixProduct product, ir::Rounding rounding, Fragment a,
                       const Fragment& b, Fragment c, const Fragment& extra) {
  const size_t result_count = c.size();
  if (product.c == Element::F64) {
    product = {.a = Element::F64, .a_registers = static_cast<uint8_t>(a.size())};
    Fragment d =
        call_product(s, ir::Intrinsic::double_matrix_product, product, result_count / 2, {a, b, c});
    s.last().rounding = rounding;
    return d;
  }
  const size_t halves = a.size() == 1 ? 1 : 2;
  if (halves == 1) {  // m8n8 is the upper half of m16n8
    a.push_back(imm32(0));
    c.resize(2 * result_count, imm32(0));
  }
  product.a_registers = static_cast<uint8_t>(a.size());
  Fragment d = call_product(s, ir::Intrinsic::matrix_product, product, halves, {a, b, c, extra});
  d.resize(result_count);
  return d;
}

}  // namespace softwarp::ptx::lower
