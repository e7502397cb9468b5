// A loop in which each lane walks through its own data, and does little else, runs faster a lane at
// a time than with gathers. This wraps such a loop in one over the lanes, so that all its values
// become scalars.
#pragma once

#include "engine/jit/compiler/plan.h"

namespace softwarp::engine::jit {

// The plan's kernel with those loops wrapped, if it has any.
std::optional<ir::Kernel> serialize_loops(const Plan& plan);

}  // namespace softwarp::engine::jit
