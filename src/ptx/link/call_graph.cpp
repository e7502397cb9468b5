#include "ptx/link/call_graph.h"

#include <algorithm>
#include <set>

namespace softwarp::ptx {
namespace {

// Tarjan's algorithm, with its own stack, since a chain of calls may be of any length. Gives the
// nodes with callees first.
std::vector<CallGraph::Node> find_cycles(const Linked& linked, uint32_t root) {
  struct Visit {
    uint32_t routine;
    uint32_t position;  // in `open`
    uint32_t lowest;    // the first position that it can reach
    size_t next_callee = 0;
  };
  std::vector<CallGraph::Node> nodes;
  std::vector<uint32_t> open{root};
  std::unordered_map<uint32_t, uint32_t> positions{{root, 0}};  // kNone once closed
  std::vector<Visit> path{{root, 0, 0}};
  while (!path.empty()) {
    Visit& visit = path.back();
    const std::vector<uint32_t>& callees = linked.routines[visit.routine].callees;
    if (visit.next_callee < callees.size()) {
      const uint32_t callee = callees[visit.next_callee++];
      const auto [entry, is_new] = positions.try_emplace(callee, open.size());
      if (is_new) {
        open.push_back(callee);
        path.push_back({callee, entry->second, entry->second});
      } else {
        visit.lowest = std::min(visit.lowest, entry->second);
      }
      continue;
    }
    const Visit done = visit;
    path.pop_back();
    if (done.lowest < done.position) {
      path.back().lowest = std::min(path.back().lowest, done.lowest);
      continue;
    }
    const bool is_cycle =
        open.size() > done.position + 1 || std::ranges::binary_search(callees, done.routine);
    for (; open.size() > done.position; open.pop_back()) {
      nodes.push_back({open.back(), is_cycle ? done.routine : kNone});
      positions[open.back()] = kNone;
    }
  }
  return nodes;
}

// Each frame starts above those of all its callers, so frames that never live together overlap.
void place_frames(const Linked& linked, CallGraph& graph) {
  const std::span nodes(graph.nodes);
  for (size_t first = 0, last = 0; first < nodes.size(); first = last) {
    uint64_t end = nodes[first].frame_base;
    for (last = first + 1; last < nodes.size() && nodes[first].cycle != kNone &&
                           nodes[last].cycle == nodes[first].cycle;
         ++last) {
      end = std::max(end, nodes[last].frame_base);
    }
    if (nodes[first].cycle == kNone) {
      const Function& function = *linked.routines[nodes[first].routine].function;
      nodes[first].frame_base = align_up(end, function.frame_alignment);
      end = nodes[first].frame_base + function.frame_size;
    }
    graph.local_size = std::max(graph.local_size, end);
    for (const CallGraph::Node& caller : nodes.subspan(first, last - first)) {
      for (const uint32_t routine : linked.routines[caller.routine].callees) {
        CallGraph::Node& callee = nodes[graph.node_of.at(routine)];
        callee.frame_base = std::max(callee.frame_base, end);
      }
    }
  }
}

}  // namespace

CallGraph make_call_graph(const Linked& linked, uint32_t kernel_routine) {
  CallGraph graph{.nodes = find_cycles(linked, kernel_routine)};
  std::ranges::reverse(graph.nodes);
  for (uint32_t index = 0; index < graph.nodes.size(); ++index) {
    graph.node_of[graph.nodes[index].routine] = index;
  }
  place_frames(linked, graph);
  return graph;
}

SharedLayout lay_out_shared(const Linked& linked, const CallGraph& graph) {
  std::set<uint32_t> used;
  for (const CallGraph::Node& node : graph.nodes) {
    const Routine& routine = linked.routines[node.routine];
    for (const uint32_t symbol : routine.function->named) {
      const Entity entity = linked.entities[routine.module][symbol];
      if (entity.kind == Entity::Kind::Shared) used.insert(entity.index);
    }
  }
  constexpr uint32_t kDynamicAlignment = 16;
  SharedLayout layout;
  uint32_t end_alignment = 1;
  for (const uint32_t index : used) {
    const SharedVariable& variable = linked.shared[index];
    if (variable.is_dynamic) {
      end_alignment = std::max({end_alignment, kDynamicAlignment, variable.alignment});
    } else {
      layout.offsets[index] = align_up(layout.static_size, variable.alignment);
      layout.static_size = layout.offsets[index] + variable.size;
    }
  }
  layout.static_size = align_up(layout.static_size, end_alignment);
  for (const uint32_t index : used) layout.offsets.try_emplace(index, layout.static_size);
  return layout;
}

}  // namespace softwarp::ptx
