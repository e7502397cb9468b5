#include "ptx/parse/lexer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>
#include <utility>

#include "ptx/limits.h"

namespace softwarp::ptx {
namespace {

constexpr std::string_view kMarks = ",;:{}[]()<>@!|+-*/%&^~?=";
constexpr std::string_view kDoubleMarks[] = {"<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};

// The last is the mark with which DOS ends a file.
bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1a'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool starts_name(char c) { return is_letter(c) || c == '_' || c == '$'; }
bool continues_name(char c) { return starts_name(c) || is_digit(c); }

}  // namespace

Lexer::Lexer(std::string_view text, std::string source_name, char line_end, uint32_t line)
    : text_(text), source_name_(std::move(source_name)), line_end_(line_end), line_(line) {
  if (text_.starts_with(kByteOrderMark)) position_ = kByteOrderMark.size();
  advance();
}

Token Lexer::next() {
  const Token token = token_;
  advance();
  return token;
}

bool Lexer::name_follows() const {
  size_t ahead = 0;
  while (is_blank(look(ahead))) ++ahead;
  return starts_name(look(ahead)) || look(ahead) == '%';
}

void Lexer::expect(char mark) {
  if (!accept(mark)) fail_expecting(fmt::format("'{}'", mark));
}

Token Lexer::expect(TokenKind kind, std::string_view description) {
  if (!at(kind)) fail_expecting(description);
  return next();
}

uint32_t Lexer::expect_count(std::string_view description) {
  if (token_.bits > std::numeric_limits<uint32_t>::max()) fail_expecting(description);
  return static_cast<uint32_t>(expect(TokenKind::Integer, description).bits);
}

void Lexer::fail(const std::string& cause, ErrorKind kind) const {
  throw Error(kind, source_name_, token_.line, cause);
}

void Lexer::fail_expecting(std::string_view description) const {
  if (at(TokenKind::End)) fail(fmt::format("Expected {}, but the text ends", description));
  fail(fmt::format("Expected {} before '{}'", description, token_.text.substr(0, 80)));
}

// # 12 "file" or #line 12 "file". No other directive is left by a preprocessor.
bool Lexer::at_line_marker() const {
  size_t ahead = 1;
  while (look(ahead) == ' ' || look(ahead) == '\t') ++ahead;
  return is_digit(look(ahead)) || text_.substr(position_ + ahead).starts_with("line");
}

void Lexer::skip_blanks() {
  for (;;) {
    const char c = look();
    if (is_blank(c)) {
      line_ += c == line_end_ ? 1 : 0;
      ++position_;
    } else if ((c == '#' && at_line_marker()) || ((c == '/' || c == '@') && look(1) == c)) {
      // Besides comments: a preprocessor's line markers, and the @@DWARF lines of old compilers.
      position_ = std::min(text_.find(line_end_, position_), text_.size());
    } else if (c == '/' && look(1) == '*') {
      const size_t end = text_.find("*/", position_ + 2);
      token_.line = line_;
      if (end == std::string_view::npos) fail("This comment never ends");
      line_ += std::ranges::count(text_.substr(position_, end - position_), line_end_);
      position_ = end + 2;
    } else {
      return;
    }
  }
}

void Lexer::skip_name() {
  while (continues_name(look())) ++position_;
}

void Lexer::skip_suffix() {
  ++position_;
  skip_name();
  while (look() == ':' && look(1) == ':') {
    position_ += 2;
    skip_name();
  }
}

void Lexer::advance() {
  skip_blanks();
  const size_t start = position_;
  const char c = look();
  token_.line = line_;
  token_.bits = 0;
  if (c == '\0') {
    token_.kind = TokenKind::End;
  } else if (starts_name(c) || (c == '%' && continues_name(look(1)))) {
    token_.kind = TokenKind::Word;
    ++position_;
    skip_name();
    while (look() == '.' && continues_name(look(1))) skip_suffix();
  } else if (c == '.' && (starts_name(look(1)) || (is_digit(look(1)) && look(2) == 'd'))) {
    token_.kind = TokenKind::Directive;
    skip_suffix();
  } else if (is_digit(c) || (c == '.' && is_digit(look(1)))) {
    scan_number();
  } else if (c == '"') {
    scan_string();
  } else if (kMarks.find(c) != std::string_view::npos) {
    token_.kind = TokenKind::Punctuation;
    const bool may_be_double = look(1) == c || look(1) == '=';
    const bool is_double =
        may_be_double && std::ranges::count(kDoubleMarks, text_.substr(start, 2)) != 0;
    position_ += is_double ? 2 : 1;
  } else if (c == '#') {
    fail("The driver does not preprocess PTX; run cpp on it first");
  } else {
    fail(fmt::format("Unexpected byte 0x{:02x}", static_cast<uint8_t>(c)));
  }
  token_.text = text_.substr(start, position_ - start);
}

uint64_t Lexer::scan_digits(int base) {
  uint64_t value = 0;
  const auto [end, error] =
      std::from_chars(text_.data() + position_, text_.data() + text_.size(), value, base);
  if (error != std::errc{}) fail("Malformed number, or one that does not fit in 64 bits");
  position_ = end - text_.data();
  return value;
}

void Lexer::scan_decimal_float(size_t start) {
  double value = 0;
  const auto [end, error] =
      std::from_chars(text_.data() + start, text_.data() + text_.size(), value);
  if (error != std::errc{}) fail("This floating-point constant is out of range");
  position_ = end - text_.data();
  token_.kind = TokenKind::Float64;
  token_.bits = std::bit_cast<uint64_t>(value);
}

void Lexer::scan_number() {
  const size_t start = position_;
  const char prefix = look() == '0' ? static_cast<char>(look(1) | 0x20) : '\0';
  token_.kind = TokenKind::Integer;
  if (prefix == 'f' || prefix == 'd') {
    position_ += 2;
    token_.kind = prefix == 'f' ? TokenKind::Float32 : TokenKind::Float64;
    token_.bits = scan_digits(16);
    if (position_ - start != (prefix == 'f' ? 10 : 18)) fail("Malformed floating-point constant");
  } else if (prefix == 'x' || prefix == 'b') {
    position_ += 2;
    token_.bits = scan_digits(prefix == 'x' ? 16 : 2);
  } else {
    size_t length = 0;
    while (is_digit(look(length))) ++length;
    if (look(length) == '.' || (look(length) | 0x20) == 'e') {
      scan_decimal_float(start);
    } else {
      token_.bits = scan_digits(look() == '0' ? 8 : 10);
    }
  }
  if (token_.kind == TokenKind::Integer && look() == 'U') {
    ++position_;
  }
  if (continues_name(look())) fail("Malformed number");
}

// Compilers escape a quote, but to ptxas a backslash is plain, and may end a Windows path.
void Lexer::scan_string() {
  token_.kind = TokenKind::String;
  size_t escaped_quote = 0;
  for (++position_; look() != '"'; ++position_) {
    if (look() == '\\' && look(1) == '"') escaped_quote = position_ + 1;
    if (look() == '\\' && (look(1) == '"' || look(1) == '\\')) ++position_;
    if (look() != '\0' && look() != line_end_) continue;
    if (escaped_quote == 0) fail("This string never ends");
    position_ = escaped_quote;
    break;
  }
  ++position_;
}

NestingGuard::NestingGuard(const Lexer& lexer, uint32_t& depth) : depth_(depth) {
  if (depth == kMaxNesting) lexer.fail(fmt::format("Nested more than {} deep", kMaxNesting));
  ++depth_;
}

}  // namespace softwarp::ptx
