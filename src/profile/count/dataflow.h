// What ptxas can tell about a kernel's registers.
#pragma once

#include <vector>

#include "ir/ir.h"

namespace softwarp::profile {

// The registers on which some effect depends. ptxas drops the instructions that make the others.
std::vector<bool> needed_registers(const ir::Kernel& kernel);

// The registers whose values follow from which lane holds them.
std::vector<bool> varying_registers(const ir::Kernel& kernel);

}  // namespace softwarp::profile
