// Adding and changing nodes of any type, and the calls for the types without a file of their own.
#include <cstring>

#include "api/graph/handles.h"
#include "api/texture/formats.h"
#include "device/graph/memory.h"
#include "device/stream/event.h"

namespace softwarp::api {
namespace {

using device::Operation;
using device::RecordEvent;
using device::WaitForEvent;
using graphs::Child;
using graphs::Graph;

constexpr unsigned kMaxSwitchCases = 1 << 16;

// Parameters that start as the older form does.
template <class Form, class Longer>
Form start_of(const Longer& longer) {
  static_assert(sizeof(Form) <= sizeof(Longer));
  Form form;
  std::memcpy(static_cast<void*>(&form), &longer, sizeof form);
  return form;
}

Child copy_of(CUgraph handle) {
  const LockedGraph graph(handle);
  require(!graph->is_unique(), CUDA_ERROR_NOT_SUPPORTED);
  return {graph->copy()};
}

// For the types whose parameters can be set again. The two APIs differ in kernels and copies.
Operation to_operation(const CUgraphNodeParams& p) {
  const auto& runtime = reinterpret_cast<const cudaGraphNodeParams&>(p);
  const bool is_runtime = device::current_call().is_runtime;
  switch (p.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      if (is_runtime) return to_body(start_of<cudaKernelNodeParams>(p.kernel));
      return to_body(start_of<CUDA_KERNEL_NODE_PARAMS_v2>(p.kernel));
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return to_body(is_runtime ? to_driver(runtime.memcpy.copyParams) : p.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return to_body(start_of<CUDA_MEMSET_NODE_PARAMS>(p.memset));
    case CU_GRAPH_NODE_TYPE_HOST:
      return to_body(start_of<CUDA_HOST_NODE_PARAMS>(p.host));
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return copy_of(p.graph.graph);
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return Operation{};
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return WaitForEvent{event(p.eventWait.event)};
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return RecordEvent{event(p.eventRecord.event)};
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
    case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
      unsupported("a node for external semaphores");
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
      return to_body(start_of<CUDA_BATCH_MEM_OP_NODE_PARAMS>(p.memOp));
    default:
      fail(CUDA_ERROR_INVALID_VALUE);
  }
}

std::vector<graphs::Edge> edges_of(const Placement& at) {
  require(at.result != nullptr);
  return edges_to(at.predecessors, at.data, at.count);
}

template <class Parameters>
void add_allocation(const Placement& at, Parameters& p) {
  const LockedGraph graph(at.graph);
  require(p.accessDescs != nullptr || p.accessDescCount == 0);
  const graphs::Allocate node = graphs::make_allocate(
      *graph, edges_of(at), p.poolProps, {p.accessDescs, p.accessDescCount}, p.bytesize);
  add_node(at, node);
  p.dptr = node.allocation->address();
}

void add_free(const Placement& at, CUdeviceptr address) {
  const LockedGraph graph(at.graph);
  *at.result = handle_of<CUgraphNode>(&graphs::add_free(*graph, edges_of(at), address));
}

void add_moved_graph(const Placement& at, CUgraph handle) {
  const LockedGraph child(handle);
  require(child->parent == nullptr && child->executable.expired() && child->captures == 0);
  for (const Graph* outer = &*LockedGraph(at.graph); outer != nullptr; outer = outer->parent) {
    require(outer != &*child);
  }
  add_node(at, Child{child.shared()});
}

void add_conditional(const Placement& at, CUDA_CONDITIONAL_NODE_PARAMS& p) {
  const LockedGraph graph(at.graph);
  constexpr unsigned kMostBodies[] = {2, 1, kMaxSwitchCases};  // if, while, switch
  require(p.type <= CU_GRAPH_COND_TYPE_SWITCH && p.size > 0 && p.size <= kMostBodies[p.type]);
  graphs::Conditional conditional{graph->find_condition(p.handle), p.type};
  require(!conditional.condition->is_used);
  std::vector<CUgraph> handles;
  while (conditional.bodies.size() < p.size) {
    Graph* body = conditional.bodies.emplace_back(std::make_shared<Graph>()).get();
    body->is_conditional_body = true;
    handles.push_back(handle_of<CUgraph>(body));
  }
  add_node(at, conditional);
  conditional.condition->is_used = true;
  p.phGraph_out = (LockedNode(*at.result)->lent_bodies = std::move(handles)).data();
}

}  // namespace

void add_node(const Placement& at, Operation operation) {
  const LockedGraph graph(at.graph);
  *at.result = handle_of<CUgraphNode>(&graph->add(std::move(operation), edges_of(at)));
}

void set_node(CUgraphNode handle, Operation operation) {
  const LockedNode node(handle);
  node->graph->replace(*node, std::move(operation));
}

void set_node(CUgraphExec executable, CUgraphNode node, Operation operation) {
  LockedExecutable(executable)->set_operation(*LockedNode(node), std::move(operation));
}

device::HostCall to_body(const CUDA_HOST_NODE_PARAMS& parameters) {
  require(parameters.fn != nullptr);
  return {parameters.fn, parameters.userData};
}

SOFTWARP_DRIVER(cuGraphAddNode_v2, CUgraphNode* result, CUgraph graph,
                const CUgraphNode* predecessors, const CUgraphEdgeData* data, size_t count,
                CUgraphNodeParams* parameters) {
  const Placement at{result, graph, predecessors, count, data};
  CUgraphNodeParams& p = out(parameters);
  if (p.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) return add_allocation(at, p.alloc);
  if (p.type == CU_GRAPH_NODE_TYPE_MEM_FREE) return add_free(at, p.free.dptr);
  if (p.type == CU_GRAPH_NODE_TYPE_CONDITIONAL) return add_conditional(at, p.conditional);
  if (p.type == CU_GRAPH_NODE_TYPE_GRAPH &&
      p.graph.ownership == CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE) {
    return add_moved_graph(at, p.graph.graph);
  }
  add_node(at, to_operation(p));
}
SOFTWARP_DRIVER(cuGraphAddNode, SOFTWARP_NEW_NODE, CUgraphNodeParams* parameters) {
  do_cuGraphAddNode_v2(result, graph, predecessors, nullptr, count, parameters);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddNode, cuGraphAddNode_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddNode_v2, cuGraphAddNode_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddNode_cuda12, cuGraphAddNode);

SOFTWARP_DRIVER(cuGraphNodeSetParams, CUgraphNode node, const CUgraphNodeParams* parameters) {
  set_node(node, to_operation(in(parameters)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeSetParams, cuGraphNodeSetParams);

SOFTWARP_DRIVER(cuGraphExecNodeSetParams, CUgraphExec executable, CUgraphNode node,
                const CUgraphNodeParams* parameters) {
  set_node(executable, node, to_operation(in(parameters)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecNodeSetParams, cuGraphExecNodeSetParams);

SOFTWARP_DRIVER(cuGraphAddEmptyNode, SOFTWARP_NEW_NODE) {
  add_node(SOFTWARP_PLACEMENT, Operation{});
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddEmptyNode, cuGraphAddEmptyNode);

SOFTWARP_DRIVER(cuGraphAddHostNode, SOFTWARP_NEW_NODE, const CUDA_HOST_NODE_PARAMS* call) {
  add_node(SOFTWARP_PLACEMENT, to_body(in(call)));
}
SOFTWARP_DRIVER(cuGraphHostNodeSetParams, CUgraphNode node, const CUDA_HOST_NODE_PARAMS* call) {
  set_node(node, to_body(in(call)));
}
SOFTWARP_DRIVER(cuGraphExecHostNodeSetParams, CUgraphExec executable, CUgraphNode node,
                const CUDA_HOST_NODE_PARAMS* call) {
  set_node(executable, node, to_body(in(call)));
}
SOFTWARP_DRIVER(cuGraphHostNodeGetParams, CUgraphNode node, CUDA_HOST_NODE_PARAMS* parameters) {
  const device::HostCall call = body_of<device::HostCall>(LockedNode(node));
  out(parameters) = {call.function, call.data};
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddHostNode, cuGraphAddHostNode);
SOFTWARP_RUNTIME_ALIAS(cudaGraphHostNodeSetParams, cuGraphHostNodeSetParams);
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecHostNodeSetParams, cuGraphExecHostNodeSetParams);
SOFTWARP_RUNTIME_ALIAS(cudaGraphHostNodeGetParams, cuGraphHostNodeGetParams);

SOFTWARP_DRIVER(cuGraphAddChildGraphNode, SOFTWARP_NEW_NODE, CUgraph child) {
  add_node(SOFTWARP_PLACEMENT, copy_of(child));
}
SOFTWARP_DRIVER(cuGraphExecChildGraphNodeSetParams, CUgraphExec executable, CUgraphNode node,
                CUgraph child) {
  set_node(executable, node, copy_of(child));
}
SOFTWARP_DRIVER(cuGraphChildGraphNodeGetGraph, CUgraphNode node, CUgraph* child) {
  out(child) = handle_of<CUgraph>(body_of<Child>(LockedNode(node)).graph.get());
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddChildGraphNode, cuGraphAddChildGraphNode);
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecChildGraphNodeSetParams, cuGraphExecChildGraphNodeSetParams);
SOFTWARP_RUNTIME_ALIAS(cudaGraphChildGraphNodeGetGraph, cuGraphChildGraphNodeGetGraph);

#define SOFTWARP_EVENT_NODE(Kind, Type)                                                           \
  SOFTWARP_DRIVER(cuGraphAddEvent##Kind##Node, SOFTWARP_NEW_NODE, CUevent handle) {               \
    add_node(SOFTWARP_PLACEMENT, Type{event(handle)});                                            \
  }                                                                                               \
  SOFTWARP_DRIVER(cuGraphEvent##Kind##NodeSetEvent, CUgraphNode node, CUevent handle) {           \
    set_node(node, Type{event(handle)});                                                          \
  }                                                                                               \
  SOFTWARP_DRIVER(cuGraphExecEvent##Kind##NodeSetEvent, CUgraphExec executable, CUgraphNode node, \
                  CUevent handle) {                                                               \
    set_node(executable, node, Type{event(handle)});                                              \
  }                                                                                               \
  SOFTWARP_DRIVER(cuGraphEvent##Kind##NodeGetEvent, CUgraphNode node, CUevent* handle) {          \
    out(handle) = handle_of<CUevent>(body_of<Type>(LockedNode(node)).event.get());                \
  }                                                                                               \
  SOFTWARP_RUNTIME_ALIAS(cudaGraphAddEvent##Kind##Node, cuGraphAddEvent##Kind##Node);             \
  SOFTWARP_RUNTIME_ALIAS(cudaGraphEvent##Kind##NodeSetEvent, cuGraphEvent##Kind##NodeSetEvent);   \
  SOFTWARP_RUNTIME_ALIAS(cudaGraphEvent##Kind##NodeGetEvent, cuGraphEvent##Kind##NodeGetEvent);   \
  SOFTWARP_RUNTIME_ALIAS(cudaGraphExecEvent##Kind##NodeSetEvent,                                  \
                         cuGraphExecEvent##Kind##NodeSetEvent)

SOFTWARP_EVENT_NODE(Record, RecordEvent);
SOFTWARP_EVENT_NODE(Wait, WaitForEvent);
#undef SOFTWARP_EVENT_NODE

SOFTWARP_DRIVER(cuGraphAddMemAllocNode, SOFTWARP_NEW_NODE, CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  add_allocation(SOFTWARP_PLACEMENT, out(parameters));
}
SOFTWARP_DRIVER(cuGraphMemAllocNodeGetParams, CUgraphNode handle,
                CUDA_MEM_ALLOC_NODE_PARAMS* parameters) {
  const LockedNode node(handle);
  const auto& body = body_of<graphs::Allocate>(node);
  out(parameters) = {body.properties, body.accesses.data(), body.accesses.size(), body.size,
                     body.allocation->address()};
}
SOFTWARP_DRIVER(cuGraphAddMemFreeNode, SOFTWARP_NEW_NODE, CUdeviceptr address) {
  add_free(SOFTWARP_PLACEMENT, address);
}
SOFTWARP_DRIVER(cuGraphMemFreeNodeGetParams, CUgraphNode node, CUdeviceptr* address) {
  out(address) = body_of<graphs::Free>(LockedNode(node)).allocation->address();
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddMemAllocNode, cuGraphAddMemAllocNode);
SOFTWARP_RUNTIME_ALIAS(cudaGraphMemAllocNodeGetParams, cuGraphMemAllocNodeGetParams);
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddMemFreeNode, cuGraphAddMemFreeNode);
SOFTWARP_RUNTIME_ALIAS(cudaGraphMemFreeNodeGetParams, cuGraphMemFreeNodeGetParams);

SOFTWARP_DRIVER(cuGraphConditionalHandleCreate, CUgraphConditionalHandle* handle, CUgraph graph,
                CUcontext owner, unsigned default_value, unsigned flags) {
  require(handle != nullptr && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
  auto condition = std::make_shared<graphs::Condition>(context(owner), default_value, flags != 0);
  *handle = LockedGraph(graph)->add_condition(std::move(condition));
}
SOFTWARP_RUNTIME(cudaGraphConditionalHandleCreate, CUgraphConditionalHandle* handle, CUgraph graph,
                 unsigned default_value, unsigned flags) {
  do_cuGraphConditionalHandleCreate(handle, graph, nullptr, default_value, flags);
}

}  // namespace softwarp::api
