#include "device/graph/graph.h"

#include <algorithm>
#include <atomic>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "device/base/device.h"
#include "device/base/handles.h"
#include "device/launch/kernel_launch.h"
#include "device/memory/memory.h"
#include "device/module/grid.h"
#include "device/stream/stream_context.h"
#include "support/host/sanitizer.h"
#include "support/thread.h"

namespace softwarp::device::graph {
namespace {

std::atomic<uint64_t> last_id{0};

bool is_memory(const Operation& operation) {
  return operation.kind == OperationKind::Allocate || operation.kind == OperationKind::Free;
}

size_t erase_edge(std::vector<Edge>& edges, const Node& other) {
  return std::erase_if(edges, [&](const Edge& edge) { return edge.node == &other; });
}

void check_edge(const Operation& from, const Operation& to, const CUgraphEdgeData& data) {
  const bool is_programmatic = data.type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  require(data.to_port == 0 && data.from_port <= CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER &&
          (is_programmatic || data.type == CU_GRAPH_DEPENDENCY_TYPE_DEFAULT));
  require(type_of(from) == CU_GRAPH_NODE_TYPE_KERNEL || (data.from_port == 0 && !is_programmatic));
  require(type_of(to) == CU_GRAPH_NODE_TYPE_KERNEL || !is_programmatic);
}

uint32_t height_of(const Operation& operation) {
  uint32_t height = 0;
  for (const Graph* graph : graphs_in(operation)) {
    height = std::max(height, 1U);
    for (const Node* node : graph->nodes())
      height = std::max(height, 1 + height_of(node->operation));
  }
  return height;
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock() {
  static auto* const mutex = new std::recursive_mutex;
  return std::unique_lock(*mutex);
}

UserObject::~UserObject() {
  const auto destroy = [destructor = destructor, data = data] {
    const host::ProgramCode program_code;
    destructor(data);
  };
  if (!start_thread("softwarp-object", destroy)) destroy();
}

Condition::Condition(StreamContext& context, uint32_t default_value, bool is_reset_at_launch)
    : context(context),
      address(memory::allocate({.size = sizeof(uint32_t),
                                .kind = MemoryKind::Internal,
                                .device = context.device().ordinal()})),
      default_value(default_value),
      is_reset_at_launch(is_reset_at_launch) {
  *reinterpret_cast<uint32_t*>(memory::host_view(address)) = 0;
}

Condition::~Condition() { memory::release(address); }

void keep_attributes(Operation& next, const Operation& old) {
  auto* launch = next.as<KernelLaunch>();
  const auto* source = old.as<KernelLaunch>();
  if (launch == nullptr || source == nullptr) return;
  LaunchShape shape = launch->shape;
  shape.is_cooperative = source->shape.is_cooperative;
  if (shape.cluster.count() == 0) shape.cluster = source->shape.cluster;
  reshape(*launch, shape);
  launch->hints = source->hints;
}

CUgraphNodeType type_of(const Operation& operation) {
  using Kind = OperationKind;
  switch (operation.kind) {
    case Kind::Kernel:
    case Kind::Library:
      return CU_GRAPH_NODE_TYPE_KERNEL;
    case Kind::Copy:
      return CU_GRAPH_NODE_TYPE_MEMCPY;
    case Kind::Fill:
      return CU_GRAPH_NODE_TYPE_MEMSET;
    case Kind::HostCall:
      return CU_GRAPH_NODE_TYPE_HOST;
    case Kind::Words:
      return CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
    case Kind::RecordEvent:
      return CU_GRAPH_NODE_TYPE_EVENT_RECORD;
    case Kind::WaitForEvent:
      return CU_GRAPH_NODE_TYPE_WAIT_EVENT;
    case Kind::Allocate:
      return CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    case Kind::Free:
      return CU_GRAPH_NODE_TYPE_MEM_FREE;
    case Kind::Graph:
      return CU_GRAPH_NODE_TYPE_GRAPH;
    case Kind::Conditional:
      return CU_GRAPH_NODE_TYPE_CONDITIONAL;
    case Kind::Empty:
    case Kind::Callback:
    case Kind::Internal:
      break;
  }
  return CU_GRAPH_NODE_TYPE_EMPTY;
}

std::vector<Graph*> graphs_in(const Operation& operation) {
  std::vector<Graph*> graphs;
  if (const auto* child = operation.as<Child>()) graphs.push_back(child->graph.get());
  if (const auto* conditional = operation.as<Conditional>()) {
    for (const auto& body : conditional->bodies) graphs.push_back(body.get());
  }
  return graphs;
}

Graph::Graph() : id(++last_id) {}

Graph* Graph::publish(const std::shared_ptr<Graph>& graph) {
  graph->is_published_ = true;
  for (const auto& [id, node] : graph->nodes_) {
    Handles<Node>::add(node);
    graph->adopt_graphs(*node);
  }
  return Handles<Graph>::add(graph);
}

void Graph::withdraw() {
  is_published_ = false;
  for (const auto& [id, node] : nodes_) {
    for (Graph* inner : graphs_in(node->operation)) inner->withdraw();
    Handles<Node>::remove(node.get());
  }
  parent = nullptr;
  Handles<Graph>::remove(this);
}

void Graph::adopt_graphs(const Node& node) {
  const auto adopt = [&](const std::shared_ptr<Graph>& inner) {
    inner->parent = this;
    if (is_published_) publish(inner);
  };
  if (const auto* child = node.operation.as<Child>()) adopt(child->graph);
  if (const auto* conditional = node.operation.as<Conditional>()) {
    std::ranges::for_each(conditional->bodies, adopt);
  }
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> all;
  all.reserve(nodes_.size());
  for (const auto& [id, node] : nodes_) all.push_back(node.get());
  return all;
}

void Graph::check_operation(const Operation& operation) const {
  require(depth() + height_of(operation) <= kMaxNesting, CUDA_ERROR_NOT_SUPPORTED);
  require(parent == nullptr || !is_memory(operation), CUDA_ERROR_NOT_SUPPORTED);
}

Node& Graph::add(Operation operation, std::span<const Edge> predecessors) {
  check_operation(operation);
  std::unordered_set<const Node*> seen;
  for (const Edge& edge : predecessors) {
    require(edge.node->graph == this && seen.insert(edge.node).second);
    check_edge(edge.node->operation, operation, edge.data);
  }
  const auto node =
      std::make_shared<Node>(Node{.graph = this,
                                  .id = ++last_id,
                                  .operation = std::move(operation),
                                  .predecessors{predecessors.begin(), predecessors.end()}});
  for (const Edge& edge : predecessors) edge.node->successors.push_back({node.get(), edge.data});
  nodes_.emplace_hint(nodes_.end(), node->id, node);
  if (is_memory(node->operation)) ++memory_nodes_;
  if (is_published_) Handles<Node>::add(node);
  adopt_graphs(*node);
  return *node;
}

void Graph::replace(Node& node, Operation operation) {
  require(type_of(operation) == type_of(node.operation));
  check_operation(operation);
  keep_attributes(operation, node.operation);
  for (Graph* inner : graphs_in(node.operation)) inner->withdraw();
  node.operation = std::move(operation);
  adopt_graphs(node);
}

void Graph::remove(Node& node) {
  require(captures == 0, CUDA_ERROR_ILLEGAL_STATE);
  require(memory_nodes_ == 0, CUDA_ERROR_NOT_SUPPORTED);
  for (const Edge& edge : node.predecessors) erase_edge(edge.node->successors, node);
  for (const Edge& edge : node.successors) erase_edge(edge.node->predecessors, node);
  for (Graph* inner : graphs_in(node.operation)) inner->withdraw();
  Handles<Node>::remove(&node);
  copies_.erase(node.origin);
  nodes_.erase(node.id);
}

void Graph::connect(Node& from, Node& to, CUgraphEdgeData data) {
  require(from.graph == this && to.graph == this && &from != &to);
  const bool from_has_fewer = from.successors.size() < to.predecessors.size();
  require(from_has_fewer ? std::ranges::count(from.successors, &to, &Edge::node) == 0
                         : std::ranges::count(to.predecessors, &from, &Edge::node) == 0);
  check_edge(from.operation, to.operation, data);
  from.successors.push_back({&to, data});
  to.predecessors.push_back({&from, data});
}

void Graph::disconnect(Node& from, Node& to) {
  require(memory_nodes_ == 0, CUDA_ERROR_NOT_SUPPORTED);
  require(from.graph == this && erase_edge(from.successors, to) > 0);
  erase_edge(to.predecessors, from);
}

std::vector<Node*> Graph::sorted() const {
  const auto is_later = [](const Node* a, const Node* b) { return a->id > b->id; };
  std::priority_queue<Node*, std::vector<Node*>, decltype(is_later)> ready;
  for (const auto& [id, node] : nodes_) {
    if (node->predecessors.empty()) ready.push(node.get());
  }
  std::unordered_map<const Node*, size_t> arrivals;
  std::vector<Node*> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const Edge& edge : order.back()->successors) {
      if (++arrivals[edge.node] == edge.node->predecessors.size()) ready.push(edge.node);
    }
  }
  return order;
}

std::shared_ptr<Graph> Graph::copy() const {
  auto result = std::make_shared<Graph>();
  result->is_conditional_body = is_conditional_body;
  result->user_objects = user_objects;
  result->conditions_ = conditions_;
  result->memory_nodes_ = memory_nodes_;
  for (const auto& [id, node] : nodes_) {
    const auto twin = std::make_shared<Node>(
        Node{result.get(), ++last_id, id, node->operation, node->predecessors, node->successors});
    if (auto* child = twin->operation.as<Child>()) child->graph = child->graph->copy();
    if (auto* conditional = twin->operation.as<Conditional>()) {
      for (auto& body : conditional->bodies) body = body->copy();
    }
    result->adopt_graphs(*twin);
    result->nodes_.emplace_hint(result->nodes_.end(), twin->id, twin);
    result->copies_[id] = twin.get();
  }
  for (const auto& [id, twin] : result->nodes_) {
    for (Edge& edge : twin->predecessors) edge.node = result->copies_[edge.node->id];
    for (Edge& edge : twin->successors) edge.node = result->copies_[edge.node->id];
  }
  return result;
}

Node& Graph::copy_of(const Node& original) const {
  const auto found = copies_.find(original.id);
  require(found != copies_.end());
  return *found->second;
}

bool Graph::is_unique() const {
  return memory_nodes_ > 0 || std::ranges::any_of(nodes(), [](const Node* node) {
           return node->operation.kind == OperationKind::Conditional ||
                  std::ranges::any_of(graphs_in(node->operation), &Graph::is_unique);
         });
}

uint32_t Graph::depth() const { return parent == nullptr ? 0 : 1 + parent->depth(); }

uint64_t Graph::add_condition(std::shared_ptr<Condition> condition) {
  return conditions_.emplace_back(std::move(condition))->address;
}

std::shared_ptr<Condition> Graph::find_condition(uint64_t handle) const {
  for (const auto& condition : conditions_) {
    if (condition->address == handle) return condition;
  }
  require(parent != nullptr);
  return parent->find_condition(handle);
}

}  // namespace softwarp::device::graph
