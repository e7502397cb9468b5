#include "ptx/link/call_graph.h"

#include <algorithm>

namespace softwarp::ptx {
namespace {

// Tarjan's algorithm, with its own stack, since a chain of calls may be of any length.
class GraphMaker {
 public:
  explicit GraphMaker(const Linked& linked) : linked_(linked) {}

  void add_root(uint32_t root) {
    if (!positions_.contains(root)) open(root);
    while (!path_.empty()) {
      Visit& visit = path_.back();
      const std::vector<uint32_t>& callees = linked_.routines[visit.routine].callees;
      if (visit.next_callee == callees.size()) {
        leave();
      } else if (const uint32_t callee = callees[visit.next_callee++];
                 positions_.contains(callee)) {
        visit.lowest = std::min(visit.lowest, positions_[callee]);
      } else {
        open(callee);
      }
    }
  }

  CallGraph finish() {
    std::ranges::reverse(graph_.nodes);
    for (auto& [routine, index] : graph_.node_of) index = graph_.nodes.size() - 1 - index;
    return std::move(graph_);
  }

 private:
  struct Visit {
    uint32_t routine;
    uint32_t position;  // in open_
    uint32_t lowest;    // the first position that it can reach
    size_t next_callee = 0;
  };

  void open(uint32_t routine) {
    const auto position = static_cast<uint32_t>(open_.size());
    positions_[routine] = position;
    open_.push_back(routine);
    path_.push_back({routine, position, position});
  }

  void leave() {
    const Visit done = path_.back();
    path_.pop_back();
    if (done.lowest < done.position) {
      path_.back().lowest = std::min(path_.back().lowest, done.lowest);
      return;
    }
    const std::span group = std::span(open_).subspan(done.position);
    CallGraph::Node node = summarise(group);
    for (const uint32_t routine : group) {
      node.routine = routine;
      graph_.node_of[routine] = graph_.nodes.size();
      graph_.nodes.push_back(node);
      positions_[routine] = kNone;
    }
    open_.resize(done.position);
  }

  // Of one routine, or a cycle. Its other callees have their nodes already. Frames that never live
  // together overlap.
  CallGraph::Node summarise(std::span<const uint32_t> group) const {
    CallGraph::Node node;
    for (const uint32_t member : group) {
      const Routine& routine = linked_.routines[member];
      node.reaches_shared |= !routine.shared.empty();
      for (const uint32_t callee : routine.callees) {
        if (!graph_.node_of.contains(callee)) {
          node.cycle = group[0];
          continue;
        }
        node.frame_end = std::max(node.frame_end, graph_.at(callee).frame_end);
        node.reaches_shared |= graph_.at(callee).reaches_shared;
      }
    }
    if (node.cycle == kNone) {
      const Outline& function = *linked_.routines[group[0]].function;
      node.frame_base = align_up(node.frame_end, function.frame_alignment);
      node.frame_end = node.frame_base + function.frame_size;
    }
    return node;
  }

  const Linked& linked_;
  CallGraph graph_;  // callees first, until it is finished
  std::vector<uint32_t> open_;
  std::unordered_map<uint32_t, uint32_t> positions_;  // kNone once a routine has its node
  std::vector<Visit> path_;
};

}  // namespace

CallGraph make_call_graph(const Linked& linked, std::span<const uint32_t> roots) {
  GraphMaker maker(linked);
  for (const uint32_t root : roots) maker.add_root(root);
  return maker.finish();
}

}  // namespace softwarp::ptx
