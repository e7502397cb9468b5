// Passes over the tokens of a whole preprocessed file, for syntax that nvcc takes and clang's
// parser refuses. Macros are expanded by then, and each token keeps its place in the source.
#pragma once

#include <clang/Lex/Token.h>

#include <string_view>
#include <vector>

namespace clang {
class Preprocessor;
}

namespace softwarp::compiler {

// Ends with the end-of-file token, so a look at the token after any other is safe.
using Tokens = std::vector<clang::Token>;

// The next token. A #pragma that comes out of a macro is obeyed as one in the file would be.
clang::Token next_token(clang::Preprocessor& preprocessor);

// Drops a #pragma unroll that no loop follows, that another follows, or whose count is negative.
void drop_stray_unroll_pragmas(Tokens& tokens);

// Makes launches of "<< <" and ">> >", which some editors write.
void join_launch_brackets(Tokens& tokens);

// The "<<<" of each launch that names no stream.
std::vector<clang::SourceLocation> launches_without_stream(const Tokens& tokens);

// Without -rdc, nvcc takes an extern __shared__ variable of known size for a definition.
void define_sized_extern_shared(Tokens& tokens, clang::Preprocessor& preprocessor);

// x.f<3>(y) becomes x.template f<3>(y). nvcc parses a template again for each instantiation, and so
// needs no hint.
void add_template_keywords(Tokens& tokens, clang::Preprocessor& preprocessor);

// Lets a register such as %laneid have one "%", and operands no comma between them. Leaves "C"
// operands to inline_string_operands.
void adapt_asm_statements(Tokens& tokens, clang::Preprocessor& preprocessor);

// Shows the prelude's texture and surface references to a file that uses them. Other files are free
// to give those names a meaning of their own.
void reveal_references(Tokens& tokens, clang::Preprocessor& preprocessor);

// For the passes.
bool is_named(const clang::Token& token, std::string_view name);
clang::Token word_token(clang::Preprocessor& preprocessor, std::string_view word,
                        clang::SourceLocation place);
clang::Token string_token(clang::Preprocessor& preprocessor, std::string_view contents,
                          clang::SourceLocation place);
clang::Token mark_token(clang::tok::TokenKind kind, clang::SourceLocation place);
// 1 for "(", "[" and "{", and -1 for their partners.
int nesting_change(const clang::Token& token);

}  // namespace softwarp::compiler
