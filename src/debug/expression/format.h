// Values as gdb prints them.
#pragma once

#include <string>
#include <string_view>

#include "debug/expression/value.h"

namespace softwarp::debug {

struct Style {
  char format = 0;                // the letter after print/
  uint64_t most_elements = 1024;  // of all arrays in a value
  uint64_t most_repeats = 10;
  bool is_pretty = false;  // a line for each member, and for each row of a matrix
  bool is_brief = false;   // structures and arrays are "..."
  bool names_pointer_type = false;
};

// Throws Error unless it is one that `print` takes.
void check_format(char letter);

// Throws Error if the value cannot be read.
std::string format_value(const Value& value, const Reader& read, const Style& style);
// The same, but with the error in place of the value.
std::string format_or_error(const Value& value, const Reader& read, const Style& style);
std::string format_scalar(const Type& type, uint64_t bits, char format);
// The text at an address, in quotes.
std::string format_string(uint64_t address, const Reader& read, uint64_t* length = nullptr);
// For ptype.
std::string format_type(const Type& type);

}  // namespace softwarp::debug
