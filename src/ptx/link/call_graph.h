// The routines that kernels can reach, and the places of their frames.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "ptx/link/linked.h"

namespace softwarp::ptx {

struct CallGraph {
  // All but `cycle` depends only on what the routine can call, so it is the same in every graph.
  struct Node {
    uint32_t routine = 0;
    uint32_t cycle = kNone;   // the same for routines that can call each other
    uint64_t frame_base = 0;  // in local memory, above its callees'; a recursive one has none
    uint64_t frame_end = 0;
    bool reaches_shared = false;  // it, or something that it can call, names a shared variable
  };

  std::vector<Node> nodes;  // callers before their callees, except within a cycle
  std::unordered_map<uint32_t, uint32_t> node_of;  // by routine

  const Node& at(uint32_t routine) const { return nodes[node_of.at(routine)]; }
};

CallGraph make_call_graph(const Linked& linked, std::span<const uint32_t> roots);

}  // namespace softwarp::ptx
