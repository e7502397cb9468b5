// The token passes that go by the order of the tokens alone.
#include <clang/Basic/IdentifierTable.h>

#include <set>

#include "compiler/passes/tokens/tokens.h"

namespace softwarp::compiler {
namespace {

using namespace clang;

// No list of template arguments is searched further, so that the pass takes linear time.
constexpr size_t kMaxArgumentTokens = 1024;

int opening_angles(const Token& token) {
  return token.is(tok::less) ? 1 : token.is(tok::lessless) ? 2 : 0;
}

int closing_angles(const Token& token) {
  if (token.is(tok::greatergreatergreater)) return 3;
  return token.is(tok::greater) ? 1 : token.is(tok::greatergreater) ? 2 : 0;
}

// How many tokens from `at` on make three angles; 0 if they make none, or more.
size_t bracket_length(const Tokens& tokens, size_t at, int (*angles_of)(const Token&)) {
  int angles = 0;
  size_t length = 0;
  while (angles < 3 && angles_of(tokens[at + length]) != 0)
    angles += angles_of(tokens[at + length++]);
  return angles == 3 ? length : 0;
}

// Where the bracket that closes a launch's configuration starts; 0 if there is none.
size_t end_of_configuration(const Tokens& tokens, size_t first) {
  size_t split = 0;
  int depth = 0;
  for (size_t at = first; depth >= 0 && tokens[at].isNot(tok::eof); ++at) {
    depth += nesting_change(tokens[at]);
    if (depth != 0) continue;
    if (tokens[at].isOneOf(tok::semi, tok::lesslessless)) break;
    const size_t length = bracket_length(tokens, at, closing_angles);
    if (length == 0 || tokens[at + length].isNot(tok::l_paren)) continue;
    if (length == 1) return at;
    if (split == 0) split = at;
  }
  return split;
}

// Is the "<" at `open` that of f<arguments>(...)? The other reading is a chain of comparisons,
// which clang refuses, or two that a comma parts, which nobody writes without spaces.
bool starts_arguments_of_call(const Tokens& tokens, size_t open) {
  if (tokens[open].isNot(tok::less)) return false;
  int depth = 0, angles = 0;
  for (size_t at = open; at < open + kMaxArgumentTokens && tokens[at].isNot(tok::eof); ++at) {
    const Token& token = tokens[at];
    depth += nesting_change(token);
    if (depth > 0) continue;
    if (depth < 0 ||
        token.isOneOf(tok::semi, tok::ampamp, tok::pipepipe, tok::amp, tok::pipe, tok::caret,
                      tok::question, tok::colon, tok::equal, tok::equalequal, tok::exclaimequal)) {
      return false;
    }
    if (token.is(tok::comma) && tokens[open].hasLeadingSpace()) return false;
    angles += int{token.is(tok::less)} - closing_angles(token);
    if (angles > 0) continue;
    if (angles < 0 || tokens[at + 1].isNot(tok::l_paren)) return false;
    // In "-> T<U> (*)()" the name is that of a return type.
    return !tokens[at + 2].isOneOf(tok::star, tok::amp) || tokens[at + 3].isNot(tok::r_paren);
  }
  return false;
}

// What add_template_keywords knows about the tokens inside one pair of brackets.
struct Scope {
  bool is_in_template = false;
  bool is_in_declarator = false;  // of a template or a friend, where A::f<T>(...) is no call
  int open_angles = 0;            // in g<a.size<4>(x), the second "<" may compare
};

bool starts_reference_type(const Tokens& tokens, size_t at) {
  return (is_named(tokens[at], "texture") || is_named(tokens[at], "surface")) &&
         tokens[at + 1].is(tok::less) &&
         (at == 0 ||
          tokens[at - 1].isOneOf(tok::semi, tok::l_brace, tok::r_brace, tok::kw_static,
                                 tok::kw_extern, tok::kw_typedef, tok::kw_struct, tok::kw_const,
                                 tok::equal, tok::r_paren) ||
          tokens[at - 1].isAnnotation()) &&
         // An expression such as "surface < 3;" has no "," or ">" so soon.
         std::any_of(&tokens[at], &tokens[std::min(at + 8, tokens.size() - 1)],
                     [](const Token& token) { return token.isOneOf(tok::comma, tok::greater); });
}

}  // namespace

bool is_named(const Token& token, std::string_view name) {
  return token.is(tok::identifier) && token.getIdentifierInfo()->getName() == StringRef(name);
}

Token mark_token(tok::TokenKind kind, SourceLocation place) {
  Token token;
  token.startToken();
  token.setKind(kind);
  token.setLocation(place);
  token.setLength(1);
  return token;
}

int nesting_change(const Token& token) {
  return int{token.isOneOf(tok::l_paren, tok::l_square, tok::l_brace)} -
         int{token.isOneOf(tok::r_paren, tok::r_square, tok::r_brace)};
}

void drop_stray_unroll_pragmas(Tokens& tokens) {
  const auto unroll_at = [&](size_t at) -> const PragmaLoopHintInfo* {
    if (tokens[at].isNot(tok::annot_pragma_loop_hint)) return nullptr;
    const auto* hint = static_cast<const PragmaLoopHintInfo*>(tokens[at].getAnnotationValue());
    return is_named(hint->PragmaName, "unroll") || is_named(hint->PragmaName, "nounroll") ? hint
                                                                                          : nullptr;
  };
  size_t kept = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    if (const PragmaLoopHintInfo* hint = unroll_at(at)) {
      const bool has_loop =
          tokens[at + 1].isOneOf(tok::kw_for, tok::kw_while, tok::kw_do) ||
          (tokens[at + 1].is(tok::annot_pragma_loop_hint) && unroll_at(at + 1) == nullptr);
      if (!has_loop || (!hint->Toks.empty() && hint->Toks.front().is(tok::minus))) continue;
    }
    tokens[kept++] = tokens[at];
  }
  tokens.resize(kept);
}

void join_launch_brackets(Tokens& tokens) {
  size_t kept = 0, close = 0;
  for (size_t at = 0; at < tokens.size(); ++at) {
    Token token = tokens[at];
    if (at != 0 && at == close) {
      token.setKind(tok::greatergreatergreater);
      at += bracket_length(tokens, at, closing_angles) - 1;
    } else if (kept != 0 && tokens[kept - 1].isNot(tok::kw_operator)) {
      const size_t length =
          token.is(tok::lesslessless) ? 1 : bracket_length(tokens, at, opening_angles);
      if (length != 0 && (close = end_of_configuration(tokens, at + length)) != 0) {
        token.setKind(tok::lesslessless);
        at += length - 1;
      }
    }
    tokens[kept++] = token;
  }
  tokens.resize(kept);
}

std::vector<SourceLocation> launches_without_stream(const Tokens& tokens) {
  std::vector<SourceLocation> places;
  for (size_t open = 0; open < tokens.size(); ++open) {
    if (tokens[open].isNot(tok::lesslessless)) continue;
    const size_t close = end_of_configuration(tokens, open + 1);
    int depth = 0, commas = 0;
    for (size_t at = open; at < close; ++at) {
      depth += nesting_change(tokens[at]);
      commas += int{depth == 0 && tokens[at].is(tok::comma)};
    }
    if (close != 0 && commas < 3) places.push_back(tokens[open].getLocation());
  }
  return places;
}

void define_sized_extern_shared(Tokens& tokens, Preprocessor& preprocessor) {
  for (size_t keyword = 0; keyword < tokens.size(); ++keyword) {
    if (tokens[keyword].isNot(tok::kw_extern)) continue;
    bool is_shared = false, is_unsized = false;
    for (size_t at = keyword + 1; !tokens[at].isOneOf(tok::semi, tok::l_brace, tok::eof); ++at) {
      is_shared = is_shared || (is_named(tokens[at], "shared") && tokens[at - 1].is(tok::l_paren) &&
                                tokens[at - 2].is(tok::l_paren));
      is_unsized = is_unsized || (tokens[at].is(tok::l_square) && tokens[at + 1].is(tok::r_square));
    }
    if (is_shared && !is_unsized)
      tokens[keyword] = word_token(preprocessor, "static", tokens[keyword].getLocation());
  }
}

void add_template_keywords(Tokens& tokens, Preprocessor& preprocessor) {
  std::set<const IdentifierInfo*> namespaces{
      word_token(preprocessor, "std", {}).getIdentifierInfo()};
  std::vector<Scope> scopes(1);
  Tokens result;
  result.reserve(tokens.size());
  for (size_t at = 0; at < tokens.size(); ++at) {
    const Token& token = tokens[at];
    Scope& scope = scopes.back();
    if (at >= 2 && token.is(tok::identifier)) {
      const Token &mark = tokens[at - 1], &owner = tokens[at - 2];
      if (mark.is(tok::kw_namespace)) namespaces.insert(token.getIdentifierInfo());
      const bool is_of_class =
          mark.is(tok::coloncolon) && scope.is_in_template && !scope.is_in_declarator &&
          (closing_angles(owner) != 0 ||
           (owner.is(tok::identifier) && !namespaces.contains(owner.getIdentifierInfo())));
      if ((is_of_class || mark.isOneOf(tok::period, tok::arrow)) && scope.open_angles == 0 &&
          starts_arguments_of_call(tokens, at + 1)) {
        result.push_back(word_token(preprocessor, "template", token.getLocation()));
      }
    }
    result.push_back(token);

    const bool is_hint =
        at != 0 && tokens[at - 1].isOneOf(tok::period, tok::arrow, tok::coloncolon);
    if (token.isOneOf(tok::kw_template, tok::kw_friend) && !is_hint) scope.is_in_declarator = true;
    if (token.is(tok::less) && !token.hasLeadingSpace()) ++scope.open_angles;
    scope.open_angles = std::max(scope.open_angles - closing_angles(token), 0);
    const bool is_in_template = scope.is_in_template || scope.is_in_declarator;
    if (token.isOneOf(tok::semi, tok::l_brace)) scope = {scope.is_in_template};
    if (nesting_change(token) > 0) scopes.push_back({is_in_template});
    if (nesting_change(token) < 0 && scopes.size() > 1) scopes.pop_back();
  }
  tokens = std::move(result);
}

void reveal_references(Tokens& tokens, Preprocessor& preprocessor) {
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    const bool has_own =
        tokens[at].isOneOf(tok::kw_struct, tok::kw_class, tok::kw_using) &&
        (is_named(tokens[at + 1], "texture") || is_named(tokens[at + 1], "surface")) &&
        tokens[at + 2].isNot(tok::less);
    if (has_own) return;
    if (!starts_reference_type(tokens, at) && !is_named(tokens[at], "cudaBindTexture")) continue;
    const SourceLocation place = tokens[at].getLocation();
    tokens.insert(
        tokens.begin(),
        {word_token(preprocessor, "using", place), word_token(preprocessor, "namespace", place),
         word_token(preprocessor, "__softwarp_references", place), mark_token(tok::semi, place)});
    return;
  }
}

}  // namespace softwarp::compiler
