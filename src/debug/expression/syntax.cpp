#include "debug/expression/syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>

#include "debug/wire/term.h"
#include "support/text.h"

namespace softwarp::debug {
namespace {

// Limits on the recursion of all that follows.
constexpr int kMostDepth = 100;
constexpr size_t kMostTokens = 1000;

// From the loosest to the tightest. In gdb, @ binds more loosely than +.
constexpr std::string_view kLevels[] = {" || ", " && ",    " | ",         " ^ ",
                                        " & ",  " == != ", " < > <= >= ", " << >> ",
                                        " @ ",  " + - ",   " * / % "};
constexpr std::string_view kLongMarks =
    " <<= >>= -> ++ -- << >> <= >= == != && || += -= *= /= %= &= |= ^= :: ";
constexpr std::string_view kTypeWords =
    " unsigned signed char short int long float double bool void const volatile struct class enum "
    "union ";
constexpr std::string_view kSpaces = " global shared local generic constant parameter register ";

bool is_among(std::string_view word, std::string_view list) {
  return !word.empty() && contains(list, fmt::format(" {} ", word));
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) || letter == '_' || letter == '$' ||
         letter < 0;
}
bool is_name(std::string_view token) {
  return !token.empty() && is_letter(token[0]) && !is_digit(token[0]);
}
bool is_number(std::string_view token) {
  return !token.empty() &&
         (is_digit(token[0]) || (token[0] == '.' && token.size() > 1 && is_digit(token[1])));
}

size_t token_length(std::string_view text) {
  size_t end = 1;
  if (is_number(text)) {
    const std::string_view exponents = text.starts_with("0x") ? "pP" : "eE";
    while (end < text.size() &&
           (is_letter(text[end]) || text[end] == '.' ||
            ((text[end] == '-' || text[end] == '+') && contains(exponents, {&text[end - 1], 1}))))
      ++end;
  } else if (is_letter(text[0])) {
    while (end < text.size() && is_letter(text[end])) ++end;
  } else if (text[0] == '\'') {
    end = text.find('\'', text.starts_with("'\\") ? 3 : 2) + 1;
    if (end == 0) throw Error("Unmatched single quote.");
  } else {
    for (const size_t length : {2, 3})
      if (text.size() >= length && is_among(text.substr(0, length), kLongMarks)) end = length;
  }
  return end;
}

char character_in(std::string_view literal) {
  const std::string_view text = literal.substr(1, literal.size() - 2);
  if (text.size() == 1) return text[0];
  if (text[0] != '\\') throw Error("Invalid character constant.");
  if (const size_t at = std::string_view("ntr").find(text[1]); at < 3) return "\n\t\r"[at];
  uint8_t code = text[1];
  std::from_chars(&text[1 + (text[1] == 'x')], text.data() + text.size(), code,
                  text[1] == 'x' ? 16 : 8);
  return static_cast<char>(code);
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {
    for (std::string_view rest = trimmed(text); !rest.empty();
         rest = trimmed(rest.substr(tokens_.back().size())))
      tokens_.push_back(rest.substr(0, token_length(rest)));
    if (tokens_.size() > kMostTokens)
      throw Error(fmt::format("An expression may have at most {} words and signs.", kMostTokens));
  }

  template <class T>
  T whole(T result) const {
    if (at_ < tokens_.size()) fail();
    return result;
  }
  Syntax assignment();
  std::optional<TypeName> type();
  [[noreturn]] void fail() const {
    const size_t offset = at_ < tokens_.size() ? peek().data() - text_.data() : text_.size();
    throw Error(fmt::format("A syntax error in expression, near `{}'.", text_.substr(offset)));
  }

 private:
  std::string_view peek(size_t ahead = 0) const {
    return at_ + ahead < tokens_.size() ? tokens_[at_ + ahead] : "";
  }
  std::string next() { return std::string(tokens_[at_++]); }
  bool accept(std::string_view token) {
    if (peek() != token) return false;
    ++at_;
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) fail();
  }
  std::string name();
  std::string template_arguments();
  std::optional<TypeName> type_in_brackets(bool is_cast);
  Syntax binary(size_t level);
  Syntax unary();
  Syntax postfix(Syntax left);
  Syntax primary();

  std::string_view text_;
  std::vector<std::string_view> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
};

std::string Parser::name() {
  accept("::");
  if (!is_name(peek())) fail();
  std::string result = next();
  while (peek() == "::" && is_name(peek(1))) {
    result += next();
    result += next();
  }
  return result;
}

// As they were written, or nothing if the brackets do not close.
std::string Parser::template_arguments() {
  int depth = 0;
  for (size_t ahead = 0; peek() == "<" && !peek(ahead).empty(); ++ahead) {
    const std::string_view token = peek(ahead);
    depth += (token == "<") - (token == ">") - 2 * (token == ">>");
    if (depth > 0) continue;
    std::string text(peek().data(), token.data() + token.size());
    at_ += ahead + 1;
    return text;
  }
  return {};
}

std::optional<TypeName> Parser::type() {
  TypeName result;
  std::string words;
  const auto qualifiers = [&] {
    for (;;) {
      if (peek() == "@" && is_among(peek(1), kSpaces)) {
        result.is_shared = result.is_shared || peek(1) == "shared";
        at_ += 2;
      } else if (is_among(peek(), kTypeWords)) {
        words += " " + next() + " ";
      } else {
        return;
      }
    }
  };
  qualifiers();
  const auto has = [&](const char* word) { return is_among(word, words); };
  for (const char* word : {"int", "long", "short", "char", "float", "double", "bool", "void"})
    if (has(word)) result.base = word;
  if (result.base == "long" && contains(words, "long  long")) result.base = "long long";
  if (result.base.empty() && (has("unsigned") || has("signed"))) result.base = "int";
  if (has("unsigned")) result.base = "unsigned " + result.base;
  if (result.base.empty()) {
    if (!is_name(peek()) || peek()[0] == '$') return std::nullopt;
    result.base = name();
    result.base += template_arguments();
  }
  for (qualifiers(); accept("*"); qualifiers()) ++result.pointers;
  if (peek() == "(" && peek(1) == "*" && peek(2) == ")") {
    at_ += 3;
    result.points_to_array = true;
  }
  for (; peek() == "[" && is_number(peek(1)) && peek(2) == "]"; at_ += 3)
    std::from_chars(peek(1).data(), peek(1).data() + peek(1).size(), result.lengths.emplace_back());
  return result;
}

// (x) is a cast if an operand follows that no operator could be taken for.
std::optional<TypeName> Parser::type_in_brackets(bool is_cast) {
  const size_t start = at_;
  if (!accept("(")) return std::nullopt;
  const bool has_keyword = is_among(peek(), kTypeWords) || peek() == "@";
  std::optional<TypeName> result = type();
  if (result && accept(")")) {
    const bool operand_follows =
        is_name(peek()) || is_number(peek()) || is_among(peek(), " ( ~ ! ");
    if (has_keyword || result->pointers != 0 || result->points_to_array ||
        result->base.ends_with("_t") || (is_cast && operand_follows))
      return result;
  }
  at_ = start;
  return std::nullopt;
}

Syntax Parser::assignment() {
  Syntax left = binary(0);
  if (accept("?")) {
    Syntax first = assignment();
    expect(":");
    return {Syntax::Choice, {}, {std::move(left), std::move(first), assignment()}};
  }
  if (!is_among(peek(), " = += -= *= /= %= &= |= ^= <<= >>= ")) return left;
  std::string mark = next();
  mark.pop_back();
  return {Syntax::Assignment, mark, {std::move(left), assignment()}};
}

Syntax Parser::binary(size_t level) {
  if (level == std::size(kLevels)) return unary();
  Syntax left = binary(level + 1);
  while (is_among(peek(), kLevels[level])) {
    Syntax both{Syntax::Binary, next()};
    both.operands.push_back(std::move(left));
    both.operands.push_back(binary(level + 1));
    left = std::move(both);
  }
  return left;
}

Syntax Parser::unary() {
  if (++depth_ > kMostDepth)
    throw Error(fmt::format("An expression may be nested at most {} deep.", kMostDepth));
  Syntax result;
  if (is_among(peek(), " - + ! ~ * & ")) {
    result = {Syntax::Unary, next()};
    result.operands = {unary()};
  } else if (is_among(peek(), " ++ -- ")) {
    result = {Syntax::Assignment, next().substr(1)};
    result.operands = {unary(), {Syntax::Number, "1"}};
  } else if (accept("sizeof")) {
    const auto type = type_in_brackets(false);
    result = type ? Syntax{Syntax::SizeOfType, {}, {}, *type}
                  : Syntax{Syntax::Unary, "sizeof", {unary()}};
  } else if (const auto type = type_in_brackets(true)) {
    result = {Syntax::Cast, {}, {unary()}, *type};
  } else {
    result = postfix(primary());
  }
  --depth_;
  return result;
}

Syntax Parser::postfix(Syntax left) {
  for (;;) {
    if (accept("[")) {
      left = {Syntax::Binary, "[]", {std::move(left), assignment()}};
      expect("]");
    } else if (accept(".") || accept("->")) {
      left = {Syntax::Member, name(), {std::move(left)}};
    } else if (is_among(peek(), " ++ -- ")) {
      left = {Syntax::Assignment, next().substr(1), {std::move(left), {Syntax::Number, "1"}}};
      left.operands.emplace_back();  // it gives the old value
    } else if (peek() == "(" && left.kind != Syntax::Name) {
      throw Error("The debugger cannot call the program's functions.");
    } else if (accept("(")) {
      for (left.kind = Syntax::Call; !accept(")");) {
        if (!left.operands.empty()) expect(",");
        left.operands.push_back(assignment());
      }
    } else {
      return left;
    }
  }
}

Syntax Parser::primary() {
  if (is_number(peek())) return {Syntax::Number, next()};
  if (peek().starts_with('\'')) return {Syntax::Character, std::string(1, character_in(next()))};
  if (accept("(")) {
    Syntax inner = assignment();
    expect(")");
    return inner;
  }
  if (accept("%")) return {Syntax::Name, "%" + name()};
  if (is_among(peek(), " static_cast reinterpret_cast ") && peek(1) == "<") {
    at_ += 2;
    const std::optional<TypeName> target = type();
    if (!target) fail();
    expect(">");
    return {Syntax::Cast, {}, {unary()}, *target};
  }
  return {Syntax::Name, name()};
}

}  // namespace

Syntax parse_expression(std::string_view text) {
  if (trimmed(text).empty()) throw Error("Argument required (expression to compute).");
  Parser parser(text);
  return parser.whole(parser.assignment());
}

TypeName parse_type(std::string_view text) {
  Parser parser(text);
  const std::optional<TypeName> type = parser.type();
  if (!type) parser.fail();
  return parser.whole(*type);
}

}  // namespace softwarp::debug
