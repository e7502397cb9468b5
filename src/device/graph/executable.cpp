// Instantiation and updates. Launches are in launch.cpp.
#include "device/graph/executable.h"

#include <algorithm>
#include "device/base/handles.h"
#include "device/context.h"
#include "device/module/module.h"

namespace softwarp::device::graph {
namespace {

[[noreturn]] void refuse(int code, CUgraphInstantiateResult result, Node* node = nullptr) {
  throw InstantiationError{{code}, result, node};
}

bool may_be_in_body(const Action& action) {
  const CUgraphNodeType type = type_of(action);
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
    if (is_in_body && !may_be_in_body(node->action)) {
      refuse(CUDA_ERROR_NOT_SUPPORTED, CUDA_GRAPH_INSTANTIATE_NODE_OPERATION_NOT_SUPPORTED, node);
    }
    for (const Graph* inner : graphs_in(node->action)) {
      check_structure(*inner, is_in_body || inner->is_conditional_body);
    }
  }
}

// Why a node cannot take this action, which is of its type.
CUgraphExecUpdateResult compare(const Action& old, const Action& next) {
  if (const auto* kernel = std::get_if<RunKernel>(&old)) {
    const KernelLaunch& a = kernel->launch;
    const KernelLaunch& b = std::get<RunKernel>(next).launch;
    if (&a.function->module().context() != &b.function->module().context()) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_UNSUPPORTED_FUNCTION_CHANGE;
    }
    if (a.shape.is_cooperative != b.shape.is_cooperative) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED;
    }
  } else if (const auto* conditional = std::get_if<Conditional>(&old)) {
    const auto& other = std::get<Conditional>(next);
    if (conditional->type != other.type || conditional->bodies.size() != other.bodies.size()) {
      return CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED;
    }
  } else if (const auto* words = std::get_if<WordOperations>(&old)) {
    const auto& other = std::get<WordOperations>(next);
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
    if (a.action.index() != b.action.index()) {
      return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, culprit};
    }
    if (const auto result = compare(a.action, b.action)) return {result, culprit};
    const std::vector<Graph*> inner = graphs_in(b.action);
    size_t position = 0;
    for (const Graph* graph : graphs_in(a.action)) {
      if (const auto info = compare(*graph, *inner[position++]); info.result != 0) return info;
    }
  }
  return {};
}

void take_parameters(Graph& graph, const Graph& source) {
  const std::vector<Node*> sources = source.nodes();
  size_t next = 0;
  for (Node* node : graph.nodes()) {
    const Action& action = sources[next++]->action;
    const std::vector<Graph*> inner = graphs_in(node->action);
    const std::vector<Graph*> inner_sources = graphs_in(action);
    for (size_t i = 0; i < inner.size(); ++i) take_parameters(*inner[i], *inner_sources[i]);
    if (auto* conditional = std::get_if<Conditional>(&node->action)) {
      conditional->condition = std::get<Conditional>(action).condition;
    }
    if (inner.empty()) node->action = action;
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
    Context& context = stream->context();
    if (context.is_active() && context.id() == context_id) context.destroy_stream(*stream);
  }
}

void Executable::index(const Graph& graph) {
  for (Node* node : graph.nodes()) {
    copies_[node->origin] = node;
    for (const Graph* inner : graphs_in(node->action)) index(*inner);
  }
}

Node& Executable::copy_of(const Node& original) {
  const auto found = copies_.find(original.id);
  require(found != copies_.end());
  return *found->second;
}

Node& Executable::switchable(const Node& original) {
  Node& node = copy_of(original);
  const CUgraphNodeType type = type_of(node.action);
  require(type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
          type == CU_GRAPH_NODE_TYPE_MEMSET);
  return node;
}

void Executable::set_action(const Node& original, Action action) {
  Node& node = copy_of(original);
  require(action.index() == node.action.index());
  if (auto* kernel = std::get_if<RunKernel>(&action)) {
    take_attributes(*kernel, std::get<RunKernel>(node.action));
  }
  require(compare(node.action, action) == CU_GRAPH_EXEC_UPDATE_SUCCESS);
  if (const auto* child = std::get_if<RunChild>(&action)) {
    Graph& target = *std::get<RunChild>(node.action).graph;
    require(compare(target, *child->graph).result == CU_GRAPH_EXEC_UPDATE_SUCCESS);
    take_parameters(target, *child->graph);
  } else {
    node.action = std::move(action);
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
