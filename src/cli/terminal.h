// Text for people to read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace softwarp::cli {

enum class Colour { red = 31, green = 32, yellow = 33 };

// Plain, unless standard output is a terminal and NO_COLOR is not set.
std::string coloured(std::string_view text, Colour colour);

// Text from a user's file, with each control character replaced by '?'.
std::string printable(std::string_view text);

std::string join(const std::vector<std::string>& items, std::string_view separator);

}  // namespace softwarp::cli
