// What the values of a kernel in SSA form are offsets from: a window, a variable or a parameter.
#pragma once

#include <optional>
#include <vector>

#include "ir/analysis/def_use.h"

namespace softwarp::ir {

// The object that a value was made from.
struct Derivation {
  enum class Kind : uint8_t {
    Unset,
    Number,
    Mixed,      // made of pointers into several objects
    Symbol,     // from symbols[index]
    Parameter,  // from the pointer in the 8-byte word `index` of the parameters
    Varies,     // known only as the kernel runs
  };

  Kind kind = Kind::Unset;
  uint32_t index = 0;

  bool operator==(const Derivation&) const = default;
};

class PointerOrigins {
 public:
  // `pointers` tells which 8-byte words of the parameters are pointers. Without it any may be,
  // except where it is cut to 32 bits.
  explicit PointerOrigins(const DefUse& values, const std::vector<bool>* pointers = nullptr);

  // The space of a generic address that is certainly the start of its window plus offsets.
  std::optional<Space> window(Value address) const;
  // The address may still lie anywhere.
  Derivation of(Value value) const { return origin_of(value).object; }
  // The offset of the only pointer among the kernel's parameters that went into an address.
  std::optional<uint32_t> parameter(Value address) const;

 private:
  // The default is that of a value which nothing has reached yet.
  struct Origin {
    uint8_t spaces = 0;  // a bit each; Generic stands for all that is no address in a window
    Derivation object;

    bool operator==(const Origin&) const = default;
  };

  Origin origin_of(Value value) const;
  uint8_t spaces_of_result(const Instruction& in) const;
  Derivation object_of_result(const DefUse& values, const std::vector<bool>* pointers,
                              const Instruction& in, size_t result) const;

  std::vector<Origin> origins_;
  bool has_differences_ = false;
};

// The value of an address that is a constant, or a variable's place in its space.
std::optional<uint64_t> constant_address(const DefUse& values, Value value);

// The first operand that the result's object depends on; nothing if the result is a number.
std::optional<size_t> first_carrier(const Instruction& in);

// Whether the result is a pointer if its value lies in an object.
bool fetches_pointer(const Instruction& in, Value result);

// Whether the last operand is a constant that keeps, or flips, the bits that tell objects apart.
inline bool has_high_mask(const Instruction& in) {
  return in.operands.back().is_constant && (in.operands.back().bits >> 23 & 1) != 0;
}

// The rules of pointer arithmetic, for any kind of tag. They take the first carrier's and the last
// operand's.
template <class Tag>
Tag derive_from(const Instruction& in, Tag a, Tag b, Tag number, Tag mixed) {
  if (a == number && b == number) return number;
  switch (in.op) {
    case Op::Move:
    case Op::Convert:
    case Op::FirstLane:
      return a;
    case Op::Xor:
      if (has_high_mask(in)) return mixed;
      [[fallthrough]];
    case Op::Add:
    case Op::Or:
      if (a == number) return b;
      return b == number ? a : mixed;
    case Op::Sub:
      if (b == number) return a;
      return a == b && a != mixed ? number : mixed;
    case Op::And:  // aligns the pointer, or takes its low bits
      if (!in.operands.back().is_constant) return mixed;
      return has_high_mask(in) ? a : number;
    default:
      return a == b && in.op != Op::Neg ? a : mixed;
  }
}

}  // namespace softwarp::ir
