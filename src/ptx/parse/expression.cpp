#include "ptx/parse/expression.h"

#include <algorithm>
#include <bit>
#include <optional>

namespace softwarp::ptx {
namespace {

struct Number {
  OperandKind kind = OperandKind::Integer;
  uint64_t bits = 0;
  bool is_unsigned = false;

  bool is_integer() const { return kind == OperandKind::Integer; }
  int64_t as_signed() const { return static_cast<int64_t>(bits); }
  double real() const {
    if (is_integer())
      return is_unsigned ? static_cast<double>(bits) : static_cast<double>(as_signed());
    if (kind == OperandKind::Float64) return std::bit_cast<double>(bits);
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  }
};

Number truth(bool holds) { return {OperandKind::Integer, holds ? 1U : 0U}; }
Number real(double value) { return {OperandKind::Float64, std::bit_cast<uint64_t>(value)}; }

// 0 for what is not a binary operator.
int precedence(const Token& token) {
  static constexpr std::pair<std::string_view, int> kOperators[] = {
      {"*", 10}, {"/", 10}, {"%", 10}, {"+", 9},  {"-", 9},  {"<<", 8},
      {">>", 8}, {"<", 7},  {">", 7},  {"<=", 7}, {">=", 7}, {"==", 6},
      {"!=", 6}, {"&", 5},  {"^", 4},  {"|", 3},  {"&&", 2}, {"||", 1}};
  if (token.kind != TokenKind::Punctuation || token.text == "," || token.text == ";") return 0;
  for (const auto& [text, level] : kOperators) {
    if (token.text == text) return level;
  }
  return 0;
}

template <class T>
std::optional<bool> compare(std::string_view op, T a, T b) {
  if (op == "<") return a < b;
  if (op == ">") return a > b;
  if (op == "<=") return a <= b;
  if (op == ">=") return a >= b;
  if (op == "==") return a == b;
  if (op == "!=") return a != b;
  return std::nullopt;
}

class Evaluator {
 public:
  explicit Evaluator(Lexer& lexer) : lexer_(lexer) {}

  Number conditional() {
    const Number condition = binary(1);
    if (!lexer_.accept('?')) return condition;
    const NestingGuard guard(lexer_, depth_);
    const Number if_true = conditional();
    lexer_.expect(':');
    const Number if_false = conditional();
    return integer(condition).bits != 0 ? if_true : if_false;
  }

 private:
  Number integer(Number number) const {
    if (!number.is_integer()) lexer_.fail("This operator needs integers");
    return number;
  }

  Number operand_of_operator(Number number) const {
    if (number.kind == OperandKind::Float32)
      lexer_.fail("A 0f constant stands alone, with no operator");
    return number;
  }

  Number binary(int least) {
    Number left = unary();
    for (int level = 0; (level = precedence(lexer_.peek())) >= least;) {
      const std::string_view op = lexer_.next().text;
      const Number right = operand_of_operator(binary(level + 1));
      operand_of_operator(left);
      const bool integers = left.is_integer() && right.is_integer();
      left = integers ? apply(op, left, right) : apply(op, left.real(), right.real());
    }
    return left;
  }

  Number apply(std::string_view op, double a, double b) const {
    if (const auto holds = compare(op, a, b)) return truth(*holds);
    if (op == "+") return real(a + b);
    if (op == "-") return real(a - b);
    if (op == "*") return real(a * b);
    if (op == "/") return real(a / b);
    lexer_.fail("This operator needs integers");
  }

  Number apply(std::string_view op, Number a, Number b) const {
    const bool is_unsigned = a.is_unsigned || b.is_unsigned;
    const auto result = [&](uint64_t bits) {
      return Number{OperandKind::Integer, bits, is_unsigned};
    };
    const auto holds =
        is_unsigned ? compare(op, a.bits, b.bits) : compare(op, a.as_signed(), b.as_signed());
    if (holds) return truth(*holds);
    if (op == "&&") return truth(a.bits != 0 && b.bits != 0);
    if (op == "||") return truth(a.bits != 0 || b.bits != 0);
    if (op == "<<" || op == ">>") return shift(op == "<<", a, b.bits);
    switch (op[0]) {
      case '+':
        return result(a.bits + b.bits);
      case '-':
        return result(a.bits - b.bits);
      case '*':
        return result(a.bits * b.bits);
      case '&':
        return result(a.bits & b.bits);
      case '^':
        return result(a.bits ^ b.bits);
      case '|':
        return result(a.bits | b.bits);
      default:
        break;
    }
    if (b.bits == 0) lexer_.fail("Division by zero in a constant expression");
    if (op == "%") return result(a.bits % b.bits);
    if (is_unsigned) return result(a.bits / b.bits);
    return result(b.as_signed() == -1 ? -a.bits : a.as_signed() / b.as_signed());
  }

  static Number shift(bool left, Number a, uint64_t count) {
    if (!left && !a.is_unsigned) {
      a.bits = a.as_signed() >> std::min<uint64_t>(count, 63);
    } else if (count > 63) {
      a.bits = 0;
    } else {
      a.bits = left ? a.bits << count : a.bits >> count;
    }
    return a;
  }

  static Number negate(Number a) {
    if (a.is_integer()) return {a.kind, -a.bits, a.is_unsigned};
    return {a.kind, a.bits ^ uint64_t{1} << 63};
  }

  Number unary() {
    if (!lexer_.at(TokenKind::Punctuation)) return literal();
    const NestingGuard guard(lexer_, depth_);
    if (lexer_.accept('+')) return unary();
    if (lexer_.accept('-')) return negate(operand_of_operator(unary()));
    if (lexer_.accept('!')) return truth(integer(unary()).bits == 0);
    if (lexer_.accept('~')) return {OperandKind::Integer, ~integer(unary()).bits, true};
    if (!lexer_.accept('(')) lexer_.fail_expecting("an operand");
    if (lexer_.at(".s64") || lexer_.at(".u64")) {
      const bool is_unsigned = lexer_.next().text == ".u64";
      lexer_.expect(')');
      return {OperandKind::Integer, integer(unary()).bits, is_unsigned};
    }
    const Number inside = conditional();
    lexer_.expect(')');
    return inside;
  }

  Number literal() {
    const Token token = lexer_.peek();
    if (lexer_.accept(TokenKind::Integer)) {
      return {OperandKind::Integer, token.bits, token.text.back() == 'U' || token.bits >> 63 != 0};
    }
    if (lexer_.accept(TokenKind::Float32)) return {OperandKind::Float32, token.bits};
    if (lexer_.accept(TokenKind::Float64)) return {OperandKind::Float64, token.bits};
    if (lexer_.accept("WARP_SZ")) return {OperandKind::Integer, ir::kWarpSize};
    lexer_.fail_expecting("an operand");
  }

  Lexer& lexer_;
  uint32_t depth_ = 0;
};

}  // namespace

Operand parse_constant(Lexer& lexer) {
  const Number number = Evaluator(lexer).conditional();
  return {.kind = number.kind, .value = number.as_signed()};
}

int64_t parse_integer(Lexer& lexer) {
  const Operand constant = parse_constant(lexer);
  if (!constant.is(OperandKind::Integer)) lexer.fail("Expected an integer");
  return constant.value;
}

uint64_t constant_bits(const Operand& constant, DataType type) {
  const Number number{constant.kind, static_cast<uint64_t>(constant.value)};
  if (type == DataType::F64 && number.kind != OperandKind::Float64) {
    return std::bit_cast<uint64_t>(number.real());
  }
  const bool is_single = type == DataType::F32 || (type == DataType::B32 && !number.is_integer());
  if (is_single && number.kind != OperandKind::Float32) {
    return std::bit_cast<uint32_t>(static_cast<float>(number.real()));
  }
  return number.bits;
}

}  // namespace softwarp::ptx
