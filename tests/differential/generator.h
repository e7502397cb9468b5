// Random kernels that have one right answer, whatever the order of their threads.
#pragma once

#include <cstdint>
#include <set>

#include "world.h"

namespace softwarp::differential {

// Without the `dropped` statements, the kernel is otherwise the same. Consecutive seeds start with
// an instruction of each row of the table in turn.
Case generate(uint32_t seed, const std::set<uint32_t>& dropped = {});

}  // namespace softwarp::differential
