// What the nodes of a graph do.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "device/base/error.h"
#include "device/stream/word_operations.h"
#include "device/stream/work.h"

namespace softwarp::device {
class Event;
}

namespace softwarp::device::graph {

class Graph;
class GraphAllocation;

// The value that a conditional node tests. Its handle is its address in device memory, so that a
// kernel sets it with one store.
struct Condition {
  Condition(Context& context, uint32_t default_value, bool is_reset_at_launch);
  Condition(const Condition&) = delete;
  Condition& operator=(const Condition&) = delete;
  ~Condition();

  Context& context;
  const uint64_t address;
  const uint32_t default_value;
  const bool is_reset_at_launch;
  bool is_used = false;
};

struct Empty {};

struct RunKernel {
  KernelLaunch launch;
  std::map<int, CUkernelNodeAttrValue> attributes;  // those that are not part of the launch
};

// Attributes belong to the node, and stay when its parameters are set.
void take_attributes(RunKernel& node, const RunKernel& source);

struct RunCopy {
  Copy copy;
  CUDA_MEMCPY3D description{};
};

struct RunFill {
  Fill fill;
};

struct RunChild {
  std::shared_ptr<Graph> graph;
};

struct RecordEvent {
  std::shared_ptr<Event> event;
};

struct WaitForEvent {
  std::shared_ptr<Event> event;
};

struct Allocate {
  std::shared_ptr<GraphAllocation> allocation;
  CUmemPoolProps properties{};
  std::vector<CUmemAccessDesc> accesses;
  uint64_t size = 0;
};

struct Free {
  std::shared_ptr<GraphAllocation> allocation;
};

struct Conditional {
  std::shared_ptr<Condition> condition;
  CUgraphConditionalNodeType type = CU_GRAPH_COND_TYPE_IF;
  std::vector<std::shared_ptr<Graph>> bodies;
};

using Action = std::variant<Empty, RunKernel, RunCopy, RunFill, HostCall, RunChild, RecordEvent,
                            WaitForEvent, Allocate, Free, Conditional, WordOperations>;

CUgraphNodeType type_of(const Action& action);
// The graphs that a child or conditional node holds.
std::vector<Graph*> graphs_in(const Action& action);

struct Node;

struct Edge {
  Node* node = nullptr;  // the other end
  CUgraphEdgeData data{};
};

struct Node {
  Graph* graph = nullptr;
  uint64_t id = 0;      // unique in the process, and greater in later nodes
  uint64_t origin = 0;  // in a copy, the id of the node that was copied
  Action action;
  std::vector<Edge> predecessors, successors;
  bool is_enabled = true;
  // Arrays that the program gets pointers to.
  std::vector<void*> lent_arguments;
  std::vector<CUgraph> lent_bodies;
};

}  // namespace softwarp::device::graph
