// Wraps a loop whose addresses are vectors in a loop over classes of lanes, within each of which
// they are not:
// - If each lane walks through its own data and does little else, a class is one lane, and all the
//   loop's values become scalars.
// - If the addresses were consecutive until an earlier loop let some lanes run ahead, as nvcc's
//   remainder loops do, a class is the lanes that are still in step. There are seldom more than
//   two.
#pragma once

#include "engine/jit/compiler/plan.h"

namespace softwarp::engine::jit {

// The plan's kernel with those loops wrapped, if it has any.
std::optional<ir::Kernel> serialize_loops(const Plan& plan);

}  // namespace softwarp::engine::jit
