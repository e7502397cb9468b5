// The nodes of a graph, and the bodies of the operations that only graphs have.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "device/base/error.h"
#include "device/stream/operation.h"
#include "device/stream/stream_context.h"

namespace softwarp::device::graph {

class Graph;
class GraphAllocation;

// The value that a conditional node tests. Its handle is its address in device memory, so that a
// kernel sets it with one store.
struct Condition {
  Condition(StreamContext& context, uint32_t default_value, bool is_reset_at_launch);
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition();

  StreamContext& context;
  const uint64_t address;
  const uint32_t default_value;
  const bool is_reset_at_launch;
  bool is_used = false;
};

struct Child {
  static constexpr auto kKind = OperationKind::Graph;

  std::shared_ptr<Graph> graph;
};

struct Allocate {
  static constexpr auto kKind = OperationKind::Allocate;
  void submit_to(Stream& stream) const;

  std::shared_ptr<GraphAllocation> allocation;
  CUmemPoolProps properties{};
  std::vector<CUmemAccessDesc> accesses;
  uint64_t size = 0;
};

struct Free {
  static constexpr auto kKind = OperationKind::Free;
  void submit_to(Stream& stream) const;

  std::shared_ptr<GraphAllocation> allocation;
};

struct Conditional {
  static constexpr auto kKind = OperationKind::Conditional;

  std::shared_ptr<Condition> condition;
  CUgraphConditionalNodeType type = CU_GRAPH_COND_TYPE_IF;
  std::vector<std::shared_ptr<Graph>> bodies;
};

// A library call passes for a kernel, as the kernels that it stands in for would.
CUgraphNodeType type_of(const Operation& operation);
// The graphs that a child or conditional node holds.
std::vector<Graph*> graphs_in(const Operation& operation);
// Attributes belong to a kernel's node, and stay when its parameters are set.
void keep_attributes(Operation& next, const Operation& old);

struct Node;

struct Edge {
  Node* node = nullptr;  // the other end
  CUgraphEdgeData data{};
};

struct Node {
  Graph* graph = nullptr;
  uint64_t id = 0;      // unique in the process, and greater in later nodes
  uint64_t origin = 0;  // in a copy, the id of the node that was copied
  Operation operation;
  std::vector<Edge> predecessors, successors;
  bool is_enabled = true;
  // Arrays that the program gets pointers to.
  std::vector<void*> lent_arguments;
  std::vector<CUgraph> lent_bodies;
};

}  // namespace softwarp::device::graph
