// What ptxas can tell about a kernel's registers.
#pragma once

#include <vector>

#include "ir/ir.h"

namespace softwarp::profile {

struct Dataflow {
  std::vector<bool> needed;       // some effect depends on it
  std::vector<bool> varying;      // its value follows from which lane holds it
  std::vector<bool> products;     // by origin: it multiplies two floats that were loaded
  bool branches_on_data = false;  // on what it has read from memory that can be written
};

// Of a kernel in execution order.
Dataflow find_dataflow(ir::Kernel kernel);

}  // namespace softwarp::profile
