// An expression whose names and types have been resolved: arithmetic over loads. The debugger makes
// terms, and the program's process can test one for each thread without knowing any symbol.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace softwarp::debug {

// What a command or an expression could not do. The program stays where it was.
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Scalar {
  enum Kind : uint8_t { Unsigned, Signed, Float, Bfloat };

  Kind kind = Unsigned;
  uint8_t size = 8;

  bool is_float() const { return kind >= Float; }
  bool operator==(const Scalar&) const = default;
};

inline constexpr Scalar kInt{Scalar::Signed, 4}, kAddress{Scalar::Unsigned, 8};

// A result is 64 bits: an integer is extended by its sign, and a float is its code.
struct Term {
  // clang-format off
  enum Op : uint8_t {
    Constant, Load, Convert, Select, Negate,
    Add, Subtract, Multiply, Divide, Remainder, And, Or, Xor, ShiftLeft, ShiftRight,
    Equal, NotEqual, Less, LessOrEqual
  };
  // clang-format on

  Op op = Constant;
  Scalar type = kInt;
  uint64_t bits = 1;  // of a constant
  std::vector<Term> operands;

  static Term constant(Scalar type, uint64_t bits) { return {Constant, type, bits}; }
  static Term load(Scalar type, Term address) { return {Load, type, 0, {std::move(address)}}; }
  bool operator==(const Term&) const = default;
};

// Gives `size` bytes as one thread sees them, or throws Error.
using Reader = std::function<std::string(uint64_t address, uint64_t size)>;

// Throws Error. Select evaluates only the operand that it takes.
uint64_t evaluate(const Term& term, const Reader& read);

uint64_t bits_from(Scalar type, std::string_view bytes);
std::string bytes_from(Scalar type, uint64_t bits);
double as_double(Scalar type, uint64_t bits);
uint64_t convert(uint64_t bits, Scalar from, Scalar to);

}  // namespace softwarp::debug
