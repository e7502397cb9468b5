// Instantiation and updates. Launches are in launch.cpp.
#include "device/graph/executable.h"

#include <algorithm>

#include "device/base/handles.h"
#include "device/launch/kernel_launch.h"
#include "device/stream/stream_context.h"
#include "device/stream/word_operations.h"

namespace softwarp::device::graph {
namespace {

[[noreturn]] void refuse(int code, CUgraphInstantiateResult result, Node* node = nullptr) {
  throw InstantiationError{{code}, result, node};
}

bool may_be_in_body(const Operation& operation) {
  const CUgraphNodeType type = type_of(operation);
  return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_EMPTY ||
         type == CU_GRAPH_NODE_TYPE_MEMCPY || type == CU_GRAPH_NODE_TYPE_MEMSET ||
         type == CU_GRAPH_NODE_TYPE_GRAPH || type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
}

void check_structure(const Graph& graph, bool is_in_body) {
  if (graph.sorted().size() != graph.size()) {
    refuse(CUDA_ERROR_INVALID_VALUE, CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE);
  }
  for (const auto& condition : graph.conditions()) {
    if (condition->is_used) continue;
    refuse(CUDA_ERROR_INVALID_VALUE, CUDA_GRAPH_INSTANTIATE_CONDITIONAL_HANDLE_UNUSED);
  }
  for (Node* node : graph.nodes()) {
    if (is_in_body && !may_be_in_body(node->operation)) {
      refuse(CUDA_ERROR_NOT_SUPPORTED, CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED, node);
    }
    for (const Graph* inner : graphs_in(node->operation)) {
      check_structure(*inner, is_in_body || inner->is_conditional_body);
    }
  }
}

// Why a node cannot take this operation, which is of its type.
CUgraphExecUpdateResult compare(const Operation& old, const Operation& next) {
  if (type_of(old) == CU_GRAPH_NODE_TYPE_KERNEL) {
    const auto is_cooperative = [](const Operation& operation) {
      const auto* launch = operation.as<KernelLaunch>();
      return launch != nullptr && launch->shape.is_cooperative;
    };
    if (old.context != next.context) return CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE;
    if (is_cooperative(old) != is_cooperative(next)) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
    }
  } else if (const auto* conditional = old.as<Conditional>()) {
    const auto& other = *next.as<Conditional>();
    if (conditional->type != other.type || conditional->bodies.size() != other.bodies.size()) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    }
  } else if (const auto* words = old.as<WordOperations>()) {
    const auto& other = *next.as<WordOperations>();
    constexpr auto kType = &CUstreamBatchMemOpParams::operation;
    if (words->context != other.context ||
        !std::ranges::equal(words->list, other.list, {}, kType, kType)) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    }
  }
  return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

CUgraphNode handle_of(Node* node) { return reinterpret_cast<CUgraphNode>(node); }

// Nodes are paired in the order of their making.
CUgraphExecUpdateResultInfo compare(const Graph& old, const Graph& next) {
  if (old.size() != next.size()) return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  const std::vector<Node*> olds = old.nodes();
  const std::vector<Node*> nexts = next.nodes();
  std::unordered_map<const Node*, const Node*> partners;
  for (size_t i = 0; i < olds.size(); ++i) partners[nexts[i]] = olds[i];

  for (size_t i = 0; i < olds.size(); ++i) {
    const Node& a = *olds[i];
    const Node& b = *nexts[i];
    CUgraphNode culprit = handle_of(nexts[i]);
    if (a.predecessors.size() != b.predecessors.size()) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, culprit};
    }
    for (size_t e = 0; e < a.predecessors.size(); ++e) {
      if (partners[b.predecessors[e].node] == a.predecessors[e].node) continue;
      return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, culprit,
              handle_of(b.predecessors[e].node)};
    }
    if (type_of(a.operation) != type_of(b.operation)) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, culprit};
    }
    if (const auto result = compare(a.operation, b.operation)) return {result, culprit};
    const std::vector<Graph*> inner = graphs_in(b.operation);
    size_t position = 0;
    for (const Graph* graph : graphs_in(a.operation)) {
      if (const auto info = compare(*graph, *inner[position++]); info.result != 0) return info;
    }
  }
  return {};
}

void take_parameters(Graph& graph, const Graph& source) {
  const std::vector<Node*> sources = source.nodes();
  size_t next = 0;
  for (Node* node : graph.nodes()) {
    const Operation& operation = sources[next++]->operation;
    const std::vector<Graph*> inner = graphs_in(node->operation);
    const std::vector<Graph*> inner_sources = graphs_in(operation);
    for (size_t i = 0; i < inner.size(); ++i) take_parameters(*inner[i], *inner_sources[i]);
    if (auto* conditional = node->operation.as<Conditional>()) {
      conditional->condition = operation.as<Conditional>()->condition;
    }
    if (inner.empty()) node->operation = operation;
  }
  graph.user_objects = source.user_objects;
}

}  // namespace

Executable* Executable::instantiate(Graph& graph, uint64_t flags) {
  require(flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) {
    unsupported("launching a graph from a kernel");
  }
  require(!graph.is_conditional_body, CUDA_ERROR_NOT_SUPPORTED);
  require(graph.executable.expired() || !graph.is_unique(), CUDA_ERROR_NOT_SUPPORTED);
  check_structure(graph, false);
  auto executable = std::make_shared<Executable>(graph, flags);
  graph.executable = executable;
  return Handles<Executable>::add(std::move(executable));
}

Executable::Executable(const Graph& graph, uint64_t flags) : flags_(flags), graph_(graph.copy()) {
  index(*graph_);
  plan();
}

Executable::~Executable() {
  for (const auto& [stream, context_id] : side_streams_) {
    StreamContext& context = stream->context();
    if (context.is_active() && context.id() == context_id) context.destroy_stream(*stream);
  }
}

void Executable::index(const Graph& graph) {
  for (Node* node : graph.nodes()) {
    copies_[node->origin] = node;
    for (const Graph* inner : graphs_in(node->operation)) index(*inner);
  }
}

Node& Executable::copy_of(const Node& original) {
  const auto found = copies_.find(original.id);
  require(found != copies_.end());
  return *found->second;
}

Node& Executable::switchable(const Node& original) {
  Node& node = copy_of(original);
  const CUgraphNodeType type = type_of(node.operation);
  require(type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
          type == CU_GRAPH_NODE_TYPE_MEMSET);
  return node;
}

void Executable::set_operation(const Node& original, Operation operation) {
  Node& node = copy_of(original);
  require(type_of(operation) == type_of(node.operation));
  keep_attributes(operation, node.operation);
  require(compare(node.operation, operation) == CU_GRAPH_EXEC_UPDATE_SUCCESS);
  if (const auto* child = operation.as<Child>()) {
    Graph& target = *node.operation.as<Child>()->graph;
    require(compare(target, *child->graph).result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    take_parameters(target, *child->graph);
  } else {
    node.operation = std::move(operation);
  }
  plan_.reset();
}

void Executable::set_enabled(const Node& original, bool is_enabled) {
  switchable(original).is_enabled = is_enabled;
  plan_.reset();
}

bool Executable::is_enabled(const Node& original) { return switchable(original).is_enabled; }

CUgraphExecUpdateResultInfo Executable::update(const Graph& source) {
  const CUgraphExecUpdateResultInfo info = compare(*graph_, source);
  if (info.result == CU_GRAPH_EXEC_UPDATE_SUCCESS) {
    take_parameters(*graph_, source);
    plan_.reset();
  }
  return info;
}

}  // namespace softwarp::device::graph
