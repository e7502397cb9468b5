// Splits PTX into tokens, one at a time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ptx/error.h"

namespace softwarp::ptx {

enum class TokenKind : uint8_t {
  End,
  Word,       // with its dotted suffixes: "ld.shared::cta.u32", "%tid.x"
  Directive,  // ".reg"
  Integer,
  Float32,
  Float64,
  String,  // with its quotes
  Punctuation,
};

struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text;
  uint64_t bits = 0;  // of a number
  uint32_t line = 1;
};

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

inline char line_end_of(std::string_view text) {
  return text.find('\n') == std::string_view::npos ? '\r' : '\n';
}

class Lexer {
 public:
  Lexer(std::string_view text, std::string source_name, char line_end, uint32_t line = 1);

  const Token& peek() const { return token_; }
  uint32_t offset() const { return static_cast<uint32_t>(token_.text.data() - text_.data()); }
  Token next();
  bool at(TokenKind kind) const { return token_.kind == kind; }
  bool at(std::string_view text) const { return token_.text == text; }
  bool at(char mark) const { return token_.text.size() == 1 && token_.text[0] == mark; }
  // Whether a name comes right after this token.
  bool name_follows() const;

  template <class What>
  bool accept(What what) {
    if (!at(what)) return false;
    advance();
    return true;
  }
  void expect(char mark);
  Token expect(TokenKind kind, std::string_view description);
  uint32_t expect_count(std::string_view description);

  [[noreturn]] void fail(const std::string& cause, ErrorKind kind = ErrorKind::Invalid) const;
  [[noreturn]] void fail_expecting(std::string_view description) const;

 private:
  char look(size_t ahead = 0) const {
    return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
  }
  void advance();
  bool at_line_marker() const;
  void skip_blanks();
  void skip_name();
  void skip_suffix();
  void scan_number();
  void scan_decimal_float(size_t start);
  uint64_t scan_digits(int base);
  void scan_string();

  std::string_view text_;
  std::string source_name_;
  char line_end_;
  size_t position_ = 0;
  uint32_t line_;
  Token token_;
};

// Counts one level of nesting for as long as it lives.
class NestingGuard {
 public:
  NestingGuard(const Lexer& lexer, uint32_t& depth);
  NestingGuard(const NestingGuard&) = delete;
  NestingGuard& operator=(const NestingGuard&) = delete;
  ~NestingGuard() { --depth_; }

 private:
  uint32_t& depth_;
};

}  // namespace softwarp::ptx
