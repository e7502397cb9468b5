// Small operations on text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace softwarp {

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string join(const std::vector<std::string>& items, std::string_view separator);

// Empty parts are kept, but for one after a last separator.
std::vector<std::string> split(std::string_view text, char separator);

// Without the spaces, tabs and carriage returns at its ends.
std::string_view trimmed(std::string_view text);

std::string_view without_byte_order_mark(std::string_view text);

// With '?' for each control character, which a terminal would obey.
std::string printable(std::string_view text);

// A C++ symbol as the source spells it. Any other name stays as it is.
std::string demangled(const std::string& symbol);

}  // namespace softwarp
