// The terms in which the rows of the table write their signatures. Only op_table.cpp needs them.
#pragma once

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <string_view>

#include "ir/asynchronous.h"
#include "ir/runtime_call.h"
#include "ir/signature.h"
#include "ir/tensor_memory/layouts.h"

namespace softwarp::ir::row_terms {

using enum AccessKind;
using enum Space;

template <class... Parameters>
constexpr Signature takes(Parameters... parameters) {
  Signature signature;
  (signature.add(parameters), ...);
  return signature;
}

inline constexpr Parameter predicate{Width::Pred}, word{Width::B32}, pair{Width::B64};
inline constexpr Parameter bytes{Width::B32, Meaning::Bytes};
inline constexpr Parameter members{Width::B32, Meaning::Members};
inline constexpr Parameter object{Width::B64, Meaning::Object};
inline constexpr Parameter control{Width::B32, Meaning::Control};

constexpr Parameter of_type(Type type) { return {width_of(type)}; }

// A count of false or true makes a parameter optional.
constexpr Parameter operator*(size_t count, Parameter parameter) {
  parameter.count = static_cast<uint8_t>(std::min<size_t>(count, UINT8_MAX));
  return parameter;
}

// An address of `size` bytes, aligned as a whole.
constexpr Parameter address(Space space, AccessKind kind, size_t size) {
  const auto fixed = static_cast<uint8_t>(size);
  return {address_width(space), Meaning::Address, 1, {space, kind, fixed, kNoOperand, fixed}};
}
// An address of as many bytes as another operand says, or of a number that only running tells.
constexpr Parameter range(Space space, AccessKind kind, uint8_t size_operand, uint8_t alignment) {
  return {address_width(space), Meaning::Address, 1, {space, kind, 0, size_operand, alignment}};
}
// The same address, of which another operand may ask for fewer bytes.
constexpr Parameter at_most(Parameter parameter, uint8_t size_operand) {
  parameter.effect.size_operand = size_operand;
  return parameter;
}
// The same address in 64 bits, whatever its space.
constexpr Parameter wide(Parameter parameter) {
  parameter.width = Width::B64;
  return parameter;
}
constexpr Parameter mbarrier(AccessKind kind) {
  Parameter parameter = address(Cluster, kind, sizeof(MbarrierWord));
  parameter.meaning = Meaning::Mbarrier;
  return parameter;
}
constexpr Parameter cells(AccessKind kind) {
  return {Width::B32, Meaning::Cells, 1, {.kind = kind}};
}
inline constexpr Parameter tensor_map{
    Width::B64,
    Meaning::TensorMap,
    1,
    {Generic, Read, sizeof(TensorMap), kNoOperand, kTensorMapAlignment}};
inline constexpr Parameter text = range(Generic, Read, kNoOperand, 1);

template <class T>
constexpr bool is_one_of(T value, std::initializer_list<std::type_identity_t<T>> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

// Of a Load or Store.
constexpr bool can_move(const Instruction& in, size_t elements) {
  return is_one_of(elements, {1, 2, 4, 8}) &&
         (width_of(in.type) == Width::B64 ? in.size == 8 : is_one_of(in.size, {1, 2, 4}));
}
constexpr size_t stored_elements(const Instruction& in) {
  return std::max<size_t>(in.operands.size(), 2) - 1;
}

constexpr size_t size_of(Type type) { return width_of(type) == Width::B64 ? 8 : 4; }

// What a copy does to its destination.
constexpr AccessKind joining(const Instruction& in) {
  return in.combine == Combine::Exchange ? Write : Atomic;
}

// Of the engine's reductions: floats have sums, and those of 16 bits also Min and Max.
constexpr bool can_reduce(const Instruction& in) {
  using enum ElementType;
  const ElementType type = in.options.element;
  if (in.combine == Combine::Exchange || type <= S64) return in.combine != Combine::Cas;
  return in.combine <= (type == F16 || type == BF16 ? Combine::Max : Combine::Add);
}

constexpr bool is_tensor(const CallOptions& options) {
  if (options.mode == TensorMode::Rows) return options.rank == 2;
  return options.rank >= (options.mode == TensorMode::Tile ? 1 : 3);
}

// Whether tensor cores multiply these types, other than f64.
constexpr bool can_multiply(const MatrixProduct& p) {
  using enum Element;
  if (bits_of(p.a) != bits_of(p.b) || is_integer(p.a) != is_integer(p.b)) return false;
  if (is_integer(p.a)) return p.a != S32 && p.c == S32 && !p.negates && !(p.is_sparse && p.a == B1);
  if (p.saturates || p.uses_xor || p.a > TF32 || (bits_of(p.a) > 8 && p.a != p.b)) return false;
  return p.c == F32 || (p.c == F16 && p.a != BF16 && p.a != TF32);
}

// The terms of each sum, for an A of this many registers.
constexpr uint32_t depth_of(const MatrixProduct& p, uint32_t a_registers) {
  return a_registers * 64 / bits_of(p.a) * (p.is_sparse ? 2 : 1);
}

constexpr bool can_select(const MatrixProduct& p, uint32_t a_registers) {
  const uint32_t choices = !p.is_sparse ? 0 : bits_of(p.a) <= 8 ? 4 : 8;
  return p.selector == 0 || p.selector * a_registers < choices;
}

constexpr bool can_scale(const MatrixProduct& p) {
  if (p.scale_count == 0) return !p.has_ue4m3_scales && p.a != Element::E2M1;
  return (p.a == Element::E2M1 ? p.scale_count % 2 == 0 : p.scale_count == 1) && !is_integer(p.a) &&
         bits_of(p.a) <= 8 && p.c == Element::F32 && p.a_registers == 4;
}

// The layer and the coordinates of a texel.
constexpr Parameter place(const TextureForm& form) { return (form.layered + form.axes) * word; }
constexpr Parameter texels(const TextureForm& form) {
  return form.elements * (form.element_size == 8 ? pair : word);
}
constexpr bool is_surface(const TextureForm& form) {
  return form.axes != 0 && form.layered + form.axes <= 3 &&
         std::has_single_bit(uint32_t{form.element_size}) &&
         std::has_single_bit(uint32_t{form.elements}) && form.element_size * form.elements <= 16;
}

// Runs of operands of one width become one parameter.
constexpr Signature of_runtime_call(RuntimeCall function) {
  constexpr std::pair<std::string_view, std::string_view> kLetters[] = {
#define SOFTWARP_RUNTIME_CALL(name, result, operands) {result, operands},
#include "ir/runtime_calls.inc"
#undef SOFTWARP_RUNTIME_CALL
  };
  auto [result, operands] = kLetters[static_cast<size_t>(function)];
  Signature signature;
  while (!operands.empty()) {
    const size_t run = std::min(operands.find_first_not_of(operands[0]), operands.size());
    signature.add(run * (operands[0] == 'd' ? object : control));
    operands.remove_prefix(run);
  }
  return signature.gives(result == "d" ? pair : word);
}

}  // namespace softwarp::ir::row_terms
