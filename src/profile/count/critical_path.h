// How long one warp alone needs for each basic block.
#pragma once

#include <span>

#include "ir/ir.h"
#include "profile/count/cost.h"
#include "profile/count/plan.h"

namespace softwarp::profile {

// Fills in the path of each of `blocks`, whose lines are known.  As ptxas
// does, it starts every load as early as its operands, the barriers and the stores allow.
void find_critical_paths(const ir::Kernel& kernel, const Costs& costs, std::span<BlockPlan> blocks);

}  // namespace softwarp::profile
