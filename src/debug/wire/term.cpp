#include "debug/wire/term.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/number_format.h"

namespace softwarp::debug {
namespace {

uint64_t extended(Scalar type, uint64_t bits) {
  const int spare = 64 - 8 * type.size;
  if (type.kind == Scalar::Signed) return static_cast<int64_t>(bits << spare) >> spare;
  return bits << spare >> spare;
}

ir::FloatFormat short_format(Scalar type) {
  return type.kind == Scalar::Bfloat ? ir::kBfloat : ir::kHalf;
}

uint64_t from_double(Scalar type, double value) {
  if (type.size == 8) return std::bit_cast<uint64_t>(value);
  if (type.size == 4) return std::bit_cast<uint32_t>(static_cast<float>(value));
  return ir::encode(short_format(type), value, ir::Rounding::Nearest);
}

template <class T>
uint64_t compare(Term::Op op, T a, T b) {
  if (op == Term::Equal) return a == b;
  if (op == Term::NotEqual) return a != b;
  return op == Term::Less ? a < b : a <= b;
}

// A double holds these four results of floats closely enough to be rounded a second time.
double float_result(Term::Op op, double a, double b) {
  if (op == Term::Add) return a + b;
  if (op == Term::Subtract) return a - b;
  return op == Term::Multiply ? a * b : a / b;
}

uint64_t quotient(Term::Op op, bool is_signed, uint64_t a, uint64_t b) {
  if (b == 0) throw Error("Division by zero");
  if (!is_signed) return op == Term::Divide ? a / b : a % b;
  if (b == ~uint64_t{0}) return op == Term::Divide ? -a : 0;
  const auto x = static_cast<int64_t>(a), y = static_cast<int64_t>(b);
  return op == Term::Divide ? x / y : x % y;
}

uint64_t integer_result(Term::Op op, bool is_signed, uint64_t a, uint64_t b) {
  switch (op) {
    case Term::Add:
      return a + b;
    case Term::Subtract:
      return a - b;
    case Term::Multiply:
      return a * b;
    case Term::And:
      return a & b;
    case Term::Or:
      return a | b;
    case Term::Xor:
      return a ^ b;
    case Term::ShiftLeft:
      return b < 64 ? a << b : 0;
    case Term::ShiftRight:
      if (is_signed) return static_cast<int64_t>(a) >> std::min<uint64_t>(b, 63);
      return b < 64 ? a >> b : 0;
    default:
      return quotient(op, is_signed, a, b);
  }
}

}  // namespace

uint64_t bits_from(Scalar type, std::string_view bytes) {
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), std::min<size_t>(bytes.size(), type.size));
  return extended(type, bits);
}

std::string bytes_from(Scalar type, uint64_t bits) {
  return {reinterpret_cast<const char*>(&bits), type.size};
}

double as_double(Scalar type, uint64_t bits) {
  if (type.kind == Scalar::Signed) return static_cast<double>(static_cast<int64_t>(bits));
  if (type.kind == Scalar::Unsigned) return static_cast<double>(bits);
  if (type.size == 8) return std::bit_cast<double>(bits);
  if (type.size == 4) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  return ir::decode(short_format(type), bits);
}

uint64_t convert(uint64_t bits, Scalar from, Scalar to) {
  if (from == to) return bits;
  if (to.is_float()) return from_double(to, as_double(from, bits));
  if (!from.is_float()) return extended(to, bits);
  const double value = as_double(from, bits);
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return extended(to, value < 0x1p64 ? static_cast<uint64_t>(value) : ~0ULL);
  return extended(to, static_cast<int64_t>(std::max(value, -0x1p63)));
}

uint64_t evaluate(const Term& term, const Reader& read) {
  if (term.op == Term::Constant) return term.bits;
  const Scalar type = term.operands[0].type;
  const uint64_t a = evaluate(term.operands[0], read);
  if (term.op == Term::Load) return bits_from(term.type, read(a, term.type.size));
  if (term.op == Term::Convert) return convert(a, type, term.type);
  if (term.op == Term::Select) return evaluate(term.operands[a != 0 ? 1 : 2], read);
  if (term.op == Term::Negate)
    return type.is_float() ? from_double(type, -as_double(type, a)) : extended(type, -a);

  const uint64_t b = evaluate(term.operands[1], read);
  const bool is_signed = type.kind == Scalar::Signed;
  if (term.op >= Term::Equal) {
    if (type.is_float()) return compare(term.op, as_double(type, a), as_double(type, b));
    return is_signed ? compare(term.op, static_cast<int64_t>(a), static_cast<int64_t>(b))
                     : compare(term.op, a, b);
  }
  if (type.is_float())
    return from_double(type, float_result(term.op, as_double(type, a), as_double(type, b)));
  return extended(type, integer_result(term.op, is_signed, a, b));
}

}  // namespace softwarp::debug
