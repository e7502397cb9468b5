// One mistake gives one finding.
#pragma once

#include <vector>

#include "check/finding.h"

namespace softwarp::check {

// Leaves out the findings that only follow from others, and joins the races that one fix removes.
// Give it those that are to be shown: a cause that is hidden explains nothing.
void fold_consequences(std::vector<Finding>& findings);

}  // namespace softwarp::check
