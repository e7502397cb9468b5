// Expressions as gdb takes them for C++, parsed without knowing any name.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::debug {

struct TypeName {
  std::string base;  // "unsigned long", "Matrix"
  uint32_t pointers = 0;
  std::vector<uint64_t> lengths;  // of the array that it is, or points to
  bool points_to_array = false;
  bool is_shared = false;  // cuda-gdb's @shared
};

struct Syntax {
  enum Kind : uint8_t {
    Number,     // `text`
    Character,  // `text` is the one
    Name,       // also $1, $name and %r1
    Member,     // `text`, of the operand or of what it points to
    Unary,      // `text` is the operator, which may be "sizeof"
    Binary,     // the same, with "[]" and "@"
    Assignment,
    Choice,
    Cast,
    SizeOfType,
    Call,  // `text`
  };

  Kind kind = Number;
  std::string text;
  std::vector<Syntax> operands;
  TypeName type;
};

// These throw Error.
Syntax parse_expression(std::string_view text);
TypeName parse_type(std::string_view text);

}  // namespace softwarp::debug
