// Small edits of LLVM IR as clang prints it: one global or instruction on a line.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "compiler/text.h"

namespace softwarp::compiler {

// How prelude.h marks a __managed__ variable.
inline constexpr std::string_view kManagedMark = ", section \"softwarp.managed\"";

// The first global that the text names, with its "@" and any quotes. Empty if there is none.
std::string_view first_symbol(std::string_view text);

// Calls `rename` for each global that the line names outside strings.
std::string map_symbols(std::string_view line,
                        const std::function<std::string(std::string_view)>& rename);

// The symbol of another global whose name is this one's with a suffix.
std::string with_suffix(std::string_view symbol, std::string_view suffix);

// Splits where no bracket or quote encloses the separator, and trims the parts.
Words split_outside_brackets(std::string_view text, char separator);

// The index of the ")" that closes the "(" at `open`.
size_t closing_parenthesis(std::string_view text, size_t open);

}  // namespace softwarp::compiler
