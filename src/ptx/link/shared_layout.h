// Where the shared variables that a kernel can reach lie in its block's memory.
#pragma once

#include <cstdint>
#include <vector>

#include "ptx/link/call_graph.h"

namespace softwarp::ptx {

// Offsets count from ir::kSharedStart.
struct SharedLayout {
  std::vector<uint32_t> variables;  // in Linked::shared, ascending
  std::vector<uint64_t> offsets;    // of each
  uint64_t static_size = 0;

  uint64_t offset_of(uint32_t variable) const;
};

class SharedPlanner {
 public:
  SharedPlanner(const Linked& linked, const CallGraph& graph);

  // Once for each root of the graph at most.
  SharedLayout lay_out(uint32_t kernel_routine);
  // The uses of variables, and the calls that lead to them, that all layouts so far have met.
  uint64_t uses() const { return uses_; }

 private:
  std::vector<uint32_t> find_variables(uint32_t root);

  const Linked& linked_;
  const CallGraph& graph_;
  std::vector<std::vector<uint32_t>> callees_;  // by node: the nodes that reach shared variables
  std::vector<uint32_t> seen_from_;             // by node: the last root that reached it
  uint64_t uses_ = 0;
};

}  // namespace softwarp::ptx
