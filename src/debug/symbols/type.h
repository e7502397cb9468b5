// The types of a program's variables.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "debug/wire/term.h"

namespace softwarp::debug {

struct Type;

struct Member {
  std::string name;  // empty for an anonymous struct or union
  const Type* type = nullptr;
  uint64_t offset = 0;
  uint8_t first_bit = 0, bits = 0;  // of a bit-field
  bool is_base = false;
};

struct Type {
  // clang-format off
  enum Kind : uint8_t {
    Void, Integer, Character, Boolean, Float, Enumeration, Pointer, Reference,
    Array, Structure, Function,
    Alias,      // a typedef
    Qualified,  // its name is "const" or "volatile"
  };
  // clang-format on

  Kind kind = Void;
  std::string name;
  const Type* target = nullptr;  // what it points to, holds or stands for
  Scalar scalar;
  uint64_t structure_size = 0;
  uint64_t count = 0;  // of an array; 0 if that is not known
  std::vector<Member> members;
  std::vector<std::pair<std::string, int64_t>> enumerators;

  // Without aliases and qualifiers.
  const Type& real() const { return kind >= Alias ? target->real() : *this; }
  bool is(Kind other) const { return real().kind == other; }
  bool is_scalar() const { return real().kind >= Integer && real().kind <= Reference; }
  uint64_t size() const;
  // As C writes it, around the name of a variable.
  std::string spelling(const std::string& variable = {}) const;
};

// Owns types for as long as a session lasts, so that old values keep theirs.
class Types {
 public:
  Types();

  Type& add(Type type) { return all_.emplace_back(std::move(type)); }
  // Of the language or of <cstdint>, such as "unsigned long" or "uint8_t"; or null.
  const Type* find(const std::string& name) const;
  const Type* of(Scalar scalar) const;
  const Type* pointer_to(const Type* target);
  const Type* array_of(const Type* element, uint64_t count);

 private:
  std::deque<Type> all_;
  std::map<std::string, const Type*> named_;
  std::map<std::pair<const Type*, uint64_t>, const Type*> derived_;
};

}  // namespace softwarp::debug
