// Lists of words, and the ways in which nvcc's arguments are split into them.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "support/text.h"

namespace softwarp::compiler {

using Words = std::vector<std::string>;

inline void append(Words& to, const Words& more) { to.insert(to.end(), more.begin(), more.end()); }

// Splits at commas outside quotes and brackets. "\," is a comma that does not split.
Words split_list(std::string_view text);

// Splits at white space, with a shell's quotes and backslashes but none of its expansions.
Words split_words(std::string_view text);

inline bool has(const Words& words, std::string_view word) {
  return std::ranges::find(words, word) != words.end();
}

}  // namespace softwarp::compiler
