// The token passes that need the preprocessor: to make tokens, or to read their text.
#include <clang/Lex/LiteralSupport.h>
#include <clang/Lex/Preprocessor.h>

#include <algorithm>
#include <span>

#include "compiler/passes/tokens/tokens.h"

namespace softwarp::compiler {
namespace {

using namespace clang;

void put_back(Preprocessor& preprocessor, std::initializer_list<Token> tokens, bool expands) {
  auto copy = std::make_unique<Token[]>(tokens.size());
  std::ranges::copy(tokens, copy.get());
  preprocessor.EnterTokenStream(std::move(copy), tokens.size(), !expands, /*IsReinject=*/true);
}

bool ends_pragma(const Token& token) {
  return token.isAtStartOfLine() || token.isAnnotation() ||
         token.isOneOf(tok::eof, tok::kw_for, tok::kw_while, tok::kw_do);
}

// Clang reads "%" and a letter as an operand with a modifier, as in the host's "%k1". Where no
// number or bracket follows, it is the name of a register.
std::string with_registers_escaped(StringRef text) {
  const auto at = [&](size_t index) { return index < text.size() ? text[index] : '\0'; };
  std::string escaped;
  for (size_t index = 0; index < text.size(); ++index) {
    escaped += text[index];
    if (text[index] != '%') continue;
    if (at(index + 1) == '%') {
      escaped += text[++index];
    } else if (isLetter(at(index + 1)) && !isDigit(at(index + 2)) && at(index + 2) != '[') {
      escaped += '%';
    }
  }
  return escaped;
}

// `statement` starts after the opening parenthesis. `unparted` gets the operands that lack a comma.
void adapt_asm(std::span<Token> statement, Preprocessor& preprocessor,
               std::vector<const Token*>& unparted) {
  size_t count = 0;
  while (statement[count].is(tok::string_literal)) ++count;
  // Without operands, both compilers take the text as it is.
  if (count == 0 || !statement[count].isOneOf(tok::colon, tok::coloncolon)) return;

  const StringLiteralParser text({statement.data(), count}, preprocessor.getSourceManager(),
                                 preprocessor.getLangOpts(), preprocessor.getTargetInfo());
  const std::string escaped = with_registers_escaped(text.GetString());
  if (!text.hadError && escaped != text.GetString()) {
    for (size_t index = 0; index < count; ++index) {
      statement[index] =
          string_token(preprocessor, index == 0 ? escaped : "", statement[index].getLocation());
    }
  }

  int depth = 0;
  for (Token& token : statement.subspan(count)) {
    if (depth += nesting_change(token); depth < 0) break;
    if (depth != 0 || token.isNot(tok::string_literal)) continue;
    if ((&token - 1)->is(tok::r_paren)) unparted.push_back(&token);
    if (preprocessor.getSpelling(token) == R"("C")")
      token = string_token(preprocessor, "X", token.getLocation());
  }
}

}  // namespace

Token word_token(Preprocessor& preprocessor, std::string_view word, SourceLocation place) {
  IdentifierInfo* identifier = preprocessor.getIdentifierInfo(word);
  Token token = mark_token(identifier->getTokenID(), place);
  token.setIdentifierInfo(identifier);
  return token;
}

Token string_token(Preprocessor& preprocessor, std::string_view contents, SourceLocation place) {
  std::string spelling;
  (llvm::raw_string_ostream(spelling) << '"').write_escaped(contents) << '"';
  Token token = mark_token(tok::string_literal, place);
  preprocessor.CreateString(spelling, token, place, place);
  return token;
}

Token next_token(Preprocessor& preprocessor) {
  const auto lex = [&] {
    Token token;
    preprocessor.Lex(token);
    return token;
  };
  const Token hash = lex();
  if (hash.isNot(tok::hash)) return hash;
  Token token = lex();
  if (token.is(tok::eof)) return token;
  if (!is_named(token, "pragma")) {
    put_back(preprocessor, {token}, false);
    return hash;
  }
  std::string text;
  while (!ends_pragma(token = lex())) text += preprocessor.getSpelling(token) + " ";
  if (token.is(tok::eof)) return token;
  const SourceLocation place = hash.getLocation();
  put_back(preprocessor, {token}, false);
  put_back(preprocessor,
           {word_token(preprocessor, "_Pragma", place), mark_token(tok::l_paren, place),
            string_token(preprocessor, text, place), mark_token(tok::r_paren, place)},
           true);
  return next_token(preprocessor);
}

void adapt_asm_statements(Tokens& tokens, Preprocessor& preprocessor) {
  std::vector<const Token*> unparted;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at].isNot(tok::kw_asm)) continue;
    while (tokens[at + 1].isOneOf(tok::kw_volatile, tok::kw_inline, tok::kw_goto)) ++at;
    if (tokens[at + 1].is(tok::l_paren))
      adapt_asm(std::span(tokens).subspan(at + 2), preprocessor, unparted);
  }
  if (unparted.empty()) return;
  Tokens result;
  for (const Token& token : tokens) {
    if (std::binary_search(unparted.begin(), unparted.end(), &token))
      result.push_back(mark_token(tok::comma, token.getLocation()));
    result.push_back(token);
  }
  tokens = std::move(result);
}

}  // namespace softwarp::compiler
