// What ptxas can tell about a kernel's registers.
#pragma once

#include <vector>

#include "ir/ir.h"

namespace softwarp::profile {

struct Dataflow {
  std::vector<bool> needed;   // some effect depends on it
  std::vector<bool> varying;  // its value follows from which lane holds it
};

// Of a kernel in execution order.
Dataflow find_dataflow(ir::Kernel kernel);

}  // namespace softwarp::profile
