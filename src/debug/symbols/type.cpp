#include "debug/symbols/type.h"

#include <fmt/core.h>

namespace softwarp::debug {
namespace {

struct Basic {
  const char* name;
  Type::Kind kind;
  Scalar scalar;
};

constexpr auto kSigned = Scalar::Signed, kUnsigned = Scalar::Unsigned;

// The first of each form is the one that arithmetic gives.
constexpr Basic kBasics[] = {
    {"int", Type::Integer, {kSigned, 4}},
    {"unsigned int", Type::Integer, {kUnsigned, 4}},
    {"long", Type::Integer, {kSigned, 8}},
    {"unsigned long", Type::Integer, {kUnsigned, 8}},
    {"short", Type::Integer, {kSigned, 2}},
    {"unsigned short", Type::Integer, {kUnsigned, 2}},
    {"char", Type::Character, {kSigned, 1}},
    {"unsigned char", Type::Character, {kUnsigned, 1}},
    {"float", Type::Float, {Scalar::Float, 4}},
    {"double", Type::Float, {Scalar::Float, 8}},
    {"__half", Type::Float, {Scalar::Float, 2}},
    {"__nv_bfloat16", Type::Float, {Scalar::Bfloat, 2}},
    {"half", Type::Float, {Scalar::Float, 2}},
    {"bool", Type::Boolean, {kUnsigned, 1}},
    {"long long", Type::Integer, {kSigned, 8}},
    {"unsigned long long", Type::Integer, {kUnsigned, 8}},
    {"size_t", Type::Integer, {kUnsigned, 8}},
    {"uintptr_t", Type::Integer, {kUnsigned, 8}},
    {"void", Type::Void, {kUnsigned, 1}},
};

constexpr uint64_t kPointerKey = ~uint64_t{0};

}  // namespace

uint64_t Type::size() const {
  const Type& type = real();
  if (type.kind == Array) return type.count * type.target->size();
  if (type.kind == Structure) return type.structure_size;
  return type.is_scalar() ? type.scalar.size : 1;
}

std::string Type::spelling(const std::string& variable) const {
  if (kind == Pointer || kind == Reference) {
    const std::string inner = (kind == Pointer ? "*" : "&") + variable;
    return target->spelling(target->kind == Array || target->kind == Function ? "(" + inner + ")"
                                                                              : inner);
  }
  if (kind == Array)
    return target->spelling(fmt::format("{}[{}]", variable, count ? std::to_string(count) : ""));
  if (kind == Function) return target->spelling(variable + "()");
  const std::string rest = variable.empty() ? "" : " " + variable;
  if (kind != Qualified) return name + rest;
  return target->kind == Pointer ? target->spelling(" " + name + rest)
                                 : name + " " + target->spelling(variable);
}

Types::Types() {
  for (const auto& [name, kind, scalar] : kBasics)
    named_[name] = &add({.kind = kind, .name = name, .scalar = scalar});
  for (const uint8_t size : {1, 2, 4, 8})
    for (const Scalar::Kind sign : {kSigned, kUnsigned}) {
      const std::string name = fmt::format("{}int{}_t", sign == kSigned ? "" : "u", 8 * size);
      named_[name] = &add({.kind = Type::Alias, .name = name, .target = of({sign, size})});
    }
  const Type* word = find("unsigned int");
  for (const char* name : {"uint3", "dim3"})
    named_[name] = &add({.kind = Type::Structure,
                         .name = name,
                         .structure_size = 12,
                         .members = {{"x", word, 0}, {"y", word, 4}, {"z", word, 8}}});
}

const Type* Types::find(const std::string& name) const {
  const auto found = named_.find(name);
  return found != named_.end() ? found->second : nullptr;
}

const Type* Types::of(Scalar scalar) const {
  for (const Basic& basic : kBasics)
    if (basic.scalar == scalar) return find(basic.name);
  throw Error(fmt::format("No number has {} bytes.", scalar.size));
}

const Type* Types::pointer_to(const Type* target) {
  const Type*& type = derived_[{target, kPointerKey}];
  if (type == nullptr) type = &add({.kind = Type::Pointer, .target = target, .scalar = kAddress});
  return type;
}

const Type* Types::array_of(const Type* element, uint64_t count) {
  const Type*& type = derived_[{element, count}];
  if (type == nullptr) type = &add({.kind = Type::Array, .target = element, .count = count});
  return type;
}

}  // namespace softwarp::debug
