// The names of a user's functions, variables and files, as reports show them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace softwarp {

// "reduce<float, 256>" for a symbol: no return type and no parameters.
std::string function_name(const std::string& symbol);

// Without the function or namespace that holds it.
std::string variable_name(const std::string& symbol);

// At most `most` bytes. It ends in "..." if it was cut, and never in the middle of a character.
std::string shortened(std::string_view text, std::size_t most);

// The same for a function's name, which first gives up its outer namespaces.
std::string shortened_function(std::string_view name, std::size_t most);

// Whether the file is the system's, the toolkit's or a compiler's, and so not the user's.
bool is_system_source(std::string_view path);

}  // namespace softwarp
