// The PTX of the probe's kernels. Each takes (u64 result, u64 argument, u32 count).
#pragma once

#include <string>

#include "arch/target.h"

namespace softwarp::profile {

// The kernels chain_shared, chain_l1, chain_l2, chain_f32 and chain_f64 make `count` untimed rounds
// of dependent steps and then kTimedRounds, whose cycles they store at `result`. The loads follow a
// ring of pointers from `argument`.
inline constexpr int kStepsPerRound = 128;
inline constexpr int kTimedRounds = 32;

// In peak_f32 and peak_f64 each thread makes `count` rounds of independent multiply-adds.
// spin runs for `count` cycles.
std::string probe_ptx(arch::Capability capability);

}  // namespace softwarp::profile
