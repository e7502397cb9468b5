// Uses of atomic operations that look like races, and are none. Each function marks registers.
#pragma once

#include <vector>

#include "ir/ir.h"

namespace softwarp::check {

// The results of `atomicAdd(&done, 1) == last` and its kin.
std::vector<bool> find_tickets(const ir::Kernel& kernel);

// The values that a compare-and-swap loop expects. A stale one only costs the loop another round.
std::vector<bool> find_guesses(const ir::Kernel& kernel);

}  // namespace softwarp::check
