// Clears a launch before it runs, if its addresses follow from its parameters.
//
// The kernel's slice runs for a few blocks. Each of those passes the screen, and stands for a box
// of blocks that do the same at other addresses. The real kernel then needs no events at all.
#pragma once

#include "check/kernel/dry_run/slice.h"
#include "check/kernel/screen/imprint.h"

namespace softwarp::check {

// Throws a Doubt, also if this way would take too long.
Clearance dry_run(LaunchState& launch, const Instrumented& code, const Slice& slice);

}  // namespace softwarp::check
