// Text for people to read.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace softwarp::cli {

enum class Colour { red = 31, green = 32, yellow = 33 };

// True for a terminal that is not "dumb", unless NO_COLOR is set.
bool takes_colour(std::FILE* stream);

// For standard output.
std::string coloured(std::string_view text, Colour colour);

}  // namespace softwarp::cli
