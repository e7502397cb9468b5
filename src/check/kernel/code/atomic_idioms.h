// The ways in which threads signal each other through memory. Each function marks the values that
// loads and atomic operations of one idiom give.
#pragma once

#include <vector>

#include "check/kernel/code/ssa_code.h"

namespace softwarp::check {

// The results of `atomicAdd(&done, 1) == last` and its kin.
std::vector<bool> find_tickets(const SsaCode& code);

// The values that a compare-and-swap loop expects. A stale one only costs the loop another round.
std::vector<bool> find_guesses(const SsaCode& code);

// What a loop reads, with a strong access, to learn whether it must go on waiting.
std::vector<bool> find_polls(const SsaCode& code);

// What decides a branch.
std::vector<bool> find_decisions(const SsaCode& code);

// A swap or an exchange. If its result decides a branch, it may take a lock.
bool is_claim(const ir::Instruction& instruction);

}  // namespace softwarp::check
