// The routines that one kernel can reach, and the memory that they need.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "ptx/link/linked.h"

namespace softwarp::ptx {

struct CallGraph {
  struct Node {
    uint32_t routine = 0;
    uint32_t cycle = kNone;   // the same for routines that can call each other
    uint64_t frame_base = 0;  // its place in local memory; a recursive one has none
  };

  std::vector<Node> nodes;  // callers before their callees, except within a cycle
  std::unordered_map<uint32_t, uint32_t> node_of;  // by routine
  uint64_t local_size = 0;
};

CallGraph make_call_graph(const Linked& linked, uint32_t kernel_routine);

// Offsets count from ir::kSharedStart.
struct SharedLayout {
  std::unordered_map<uint32_t, uint64_t> offsets;  // by index in Linked::shared
  uint64_t static_size = 0;
};

SharedLayout lay_out_shared(const Linked& linked, const CallGraph& graph);

}  // namespace softwarp::ptx
