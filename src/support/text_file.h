// Files and names as people write them.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

namespace softwarp {

// Without its byte order mark. A file that is not UTF-8 text, or is larger than `most_mib`, is
// refused with std::runtime_error as soon as that shows.
std::string read_text_file(const std::string& path, std::size_t most_mib);

// Of ASCII letters.
std::string lower_case(std::string_view text);

// In any letter case.
bool has_ending(std::string_view path, std::initializer_list<std::string_view> endings);

}  // namespace softwarp
