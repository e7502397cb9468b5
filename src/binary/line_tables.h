// The source lines of the PTX that a cubin holds.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace softwarp::binary {

// Where ptxas keeps the text. A linked cubin has one section for each module, with a suffix.
inline constexpr std::string_view kDebugPtxSection = ".nv_debug_ptx_txt";

// ptxas blanks the .file and .loc directives of `texts`, which are those sections in their order.
// This writes them again from the cubin's line tables, and keeps the numbers of the lines. A table
// that is missing or damaged costs only the source lines.
void restore_source_lines(std::string_view cubin, std::vector<std::string>& texts);

}  // namespace softwarp::binary
