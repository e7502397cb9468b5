// A graph that is ready to launch: a private copy, whose nodes may be changed but not rearranged.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "device/graph/graph.h"
#include "device/stream/stream.h"

namespace softwarp::device::graph {

// The error comes with what CUDA tells of its cause.
struct InstantiationError : Error {
  CUgraphInstantiateResult result;
  Node* node;
};

class Executable {
 public:
  // The result is in Handles<Executable>. Needs graph::lock(), as do all that take a Node or Graph.
  static Executable* instantiate(Graph& graph, uint64_t flags);
  Executable(const Graph& graph, uint64_t flags);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  uint64_t flags() const { return flags_; }

  // Changes apply to later launches. Nodes are named by those of the instantiated graph.
  void set_operation(const Node& original, Operation operation);
  void set_enabled(const Node& original, bool is_enabled);
  bool is_enabled(const Node& original);
  // Takes the parameters of a graph of the same shape, or changes nothing.
  CUgraphExecUpdateResultInfo update(const Graph& source);

  // Launches of one executable run one after another. Call it without graph::lock().
  void launch(const std::shared_ptr<Stream>& stream);

 private:
  struct Plan;
  class Submission;

  void index(const Graph& graph);
  Node& copy_of(const Node& original);
  Node& switchable(const Node& original);
  std::shared_ptr<const Plan> plan();
  static void submit_in_line(const std::shared_ptr<const Plan>& plan, Stream& stream);

  const uint64_t flags_;
  const std::shared_ptr<Graph> graph_;
  std::unordered_map<uint64_t, Node*> copies_;  // by the original's id
  std::shared_ptr<const Plan> plan_;            // null after a change

  std::mutex launch_mutex_;  // guards the rest
  Milestone last_launch_;
  // With the id that their context had when they were made.
  std::vector<std::pair<std::shared_ptr<Stream>, uint64_t>> side_streams_;
};

}  // namespace softwarp::device::graph
