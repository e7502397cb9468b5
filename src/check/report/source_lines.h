// What reports take from the user's source files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "check/finding.h"

namespace softwarp::check {

// The file's lines up to the frame's, or none if it has no such line.
std::vector<std::string> lines_up_to(const Frame& frame);

// nvcc gives an asm statement of several lines its last one. This gives the first, or else 0.
uint32_t start_of_asm_statement(const Frame& frame);

}  // namespace softwarp::check
