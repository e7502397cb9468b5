// Which functions a kernel inlines.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "ptx/link/call_graph.h"
#include "ptx/lower/cells.h"

namespace softwarp::ptx::lower {

// How one routine is placed in the kernel.
struct Plan {
  CallGraph::Node node;
  std::unique_ptr<const Function> function;
  bool is_inlined = true;  // else all its calls go to one copy
  std::vector<std::vector<Extent>> parameter_extents;
};

// By node. Parses the functions. Throws Refusal if the kernel is sure to be too large.
std::vector<Plan> plan_calls(const Linked& linked, const CallGraph& graph);

// Throws Refusal above kMaxKernelOperations.
void check_kernel_size(uint64_t operations);

}  // namespace softwarp::ptx::lower
