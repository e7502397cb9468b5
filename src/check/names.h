// Symbols as their authors wrote them.
#pragma once

#include <string>

namespace softwarp::check {

// Without its parameters.
std::string readable_function_name(const std::string& symbol);
// Without the function or namespace that holds it.
std::string readable_variable_name(const std::string& symbol);

}  // namespace softwarp::check
