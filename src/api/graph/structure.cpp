// Graphs, their edges, and the user objects that they keep.
#include <algorithm>
#include <climits>
#include <system_error>

#include "api/graph/handles.h"
#include "support/file.h"

namespace softwarp::api {
namespace {

using graphs::Edge;
using graphs::Graph;
using graphs::Node;
using graphs::UserObject;

// CUDA's way to give a list: without an array the count, and else as much as fits, then nulls.
void give(const std::vector<Edge>& edges, CUgraphNode* nodes, CUgraphEdgeData* data,
          size_t* count) {
  const size_t room = out(count);
  *count = edges.size();
  require(nodes != nullptr || data == nullptr);
  if (nodes == nullptr) return;
  *count = std::min(room, edges.size());
  for (size_t i = 0; i < room; ++i) {
    const Edge edge = i < edges.size() ? edges[i] : Edge{};
    require(data != nullptr || is_default(edge.data), CUDA_ERROR_LOSSY_QUERY);
    nodes[i] = handle_of<CUgraphNode>(edge.node);
    if (data != nullptr) data[i] = edge.data;
  }
}

void give_nodes(CUgraph graph, bool only_roots, CUgraphNode* nodes, size_t* count) {
  const LockedGraph locked(graph);
  std::vector<Edge> chosen;
  for (Node* node : locked->nodes()) {
    if (!only_roots || node->predecessors.empty()) chosen.push_back({node});
  }
  give(chosen, nodes, nullptr, count);
}

void require_count(unsigned count) { require(count > 0 && count <= INT_MAX); }

void release(const Locked<UserObject>& object, unsigned count) {
  require(count <= object->program_references);
  object->program_references -= count;
  if (object->program_references == 0) Handles<UserObject>::remove(&*object);
}

}  // namespace

SOFTWARP_DRIVER(cuGraphCreate, CUgraph* graph, unsigned flags) {
  require(graph != nullptr && flags == 0);
  *graph = handle_of<CUgraph>(Graph::publish(std::make_shared<Graph>()));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphCreate, cuGraphCreate);

SOFTWARP_DRIVER(cuGraphDestroy, CUgraph handle) {
  const LockedGraph graph(handle);
  require(graph->parent == nullptr);
  require(graph->captures == 0, CUDA_ERROR_ILLEGAL_STATE);
  graph->withdraw();
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphDestroy, cuGraphDestroy);

SOFTWARP_DRIVER(cuGraphClone, CUgraph* clone, CUgraph handle) {
  const LockedGraph graph(handle);
  require(clone != nullptr);
  require(!graph->is_unique(), CUDA_ERROR_NOT_SUPPORTED);
  *clone = handle_of<CUgraph>(Graph::publish(graph->copy()));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphClone, cuGraphClone);

SOFTWARP_DRIVER(cuGraphNodeFindInClone, CUgraphNode* result, CUgraphNode original, CUgraph handle) {
  out(result) = handle_of<CUgraphNode>(&LockedGraph(handle)->copy_of(*LockedNode(original)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeFindInClone, cuGraphNodeFindInClone);

SOFTWARP_DRIVER(cuGraphNodeGetType, CUgraphNode node, CUgraphNodeType* type) {
  out(type) = graphs::type_of(LockedNode(node)->operation);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeGetType, cuGraphNodeGetType);

SOFTWARP_DRIVER(cuGraphDestroyNode, CUgraphNode handle) {
  const LockedNode node(handle);
  node->graph->remove(*node);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphDestroyNode, cuGraphDestroyNode);

SOFTWARP_DRIVER(cuGraphGetNodes, CUgraph graph, CUgraphNode* nodes, size_t* count) {
  give_nodes(graph, false, nodes, count);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphGetNodes, cuGraphGetNodes);

SOFTWARP_DRIVER(cuGraphGetRootNodes, CUgraph graph, CUgraphNode* nodes, size_t* count) {
  give_nodes(graph, true, nodes, count);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphGetRootNodes, cuGraphGetRootNodes);

SOFTWARP_DRIVER(cuGraphGetEdges_v2, CUgraph handle, CUgraphNode* from, CUgraphNode* to,
                CUgraphEdgeData* data, size_t* count) {
  const LockedGraph graph(handle);
  require((from == nullptr) == (to == nullptr));
  std::vector<Edge> starts;
  std::vector<Edge> ends;
  for (Node* node : graph->nodes()) {
    starts.insert(starts.end(), node->predecessors.begin(), node->predecessors.end());
    ends.resize(starts.size(), {node});
  }
  size_t room = out(count);
  give(ends, to, nullptr, &room);
  give(starts, from, data, count);
}

SOFTWARP_DRIVER(cuGraphNodeGetDependencies_v2, CUgraphNode node, CUgraphNode* nodes,
                CUgraphEdgeData* data, size_t* count) {
  give(LockedNode(node)->predecessors, nodes, data, count);
}

SOFTWARP_DRIVER(cuGraphNodeGetDependentNodes_v2, CUgraphNode node, CUgraphNode* nodes,
                CUgraphEdgeData* data, size_t* count) {
  give(LockedNode(node)->successors, nodes, data, count);
}

SOFTWARP_DRIVER(cuGraphAddDependencies_v2, CUgraph handle, const CUgraphNode* from,
                const CUgraphNode* to, const CUgraphEdgeData* data, size_t count) {
  const LockedGraph graph(handle);
  const std::vector<Edge> starts = edges_to(from, data, count);
  const std::vector<Edge> ends = edges_to(to, nullptr, count);
  for (size_t i = 0; i < count; ++i) graph->connect(*starts[i].node, *ends[i].node, starts[i].data);
}

SOFTWARP_DRIVER(cuGraphRemoveDependencies_v2, CUgraph handle, const CUgraphNode* from,
                const CUgraphNode* to, const CUgraphEdgeData* data, size_t count) {
  const LockedGraph graph(handle);
  const std::vector<Edge> starts = edges_to(from, data, count);
  const std::vector<Edge> ends = edges_to(to, nullptr, count);
  for (size_t i = 0; i < count; ++i) graph->disconnect(*starts[i].node, *ends[i].node);
}

// The same five, from before edges had data.
SOFTWARP_DRIVER(cuGraphGetEdges, CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  do_cuGraphGetEdges_v2(graph, from, to, nullptr, count);
}
SOFTWARP_DRIVER(cuGraphNodeGetDependencies, CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  do_cuGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}
SOFTWARP_DRIVER(cuGraphNodeGetDependentNodes, CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  do_cuGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}
SOFTWARP_DRIVER(cuGraphAddDependencies, CUgraph graph, const CUgraphNode* from,
                const CUgraphNode* to, size_t count) {
  do_cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}
SOFTWARP_DRIVER(cuGraphRemoveDependencies, CUgraph graph, const CUgraphNode* from,
                const CUgraphNode* to, size_t count) {
  do_cuGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

SOFTWARP_RUNTIME_ALIAS(cudaGraphGetEdges, cuGraphGetEdges_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphGetEdges_v2, cuGraphGetEdges_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphGetEdges_cuda12, cuGraphGetEdges);
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeGetDependencies, cuGraphNodeGetDependencies_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeGetDependencies_v2, cuGraphNodeGetDependencies_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeGetDependencies_cuda12, cuGraphNodeGetDependencies);
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeGetDependentNodes, cuGraphNodeGetDependentNodes_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeGetDependentNodes_v2, cuGraphNodeGetDependentNodes_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphNodeGetDependentNodes_cuda12, cuGraphNodeGetDependentNodes);
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddDependencies, cuGraphAddDependencies_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddDependencies_v2, cuGraphAddDependencies_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddDependencies_cuda12, cuGraphAddDependencies);
SOFTWARP_RUNTIME_ALIAS(cudaGraphRemoveDependencies, cuGraphRemoveDependencies_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphRemoveDependencies_v2, cuGraphRemoveDependencies_v2);
SOFTWARP_RUNTIME_ALIAS(cudaGraphRemoveDependencies_cuda12, cuGraphRemoveDependencies);

SOFTWARP_DRIVER(cuGraphDebugDotPrint, CUgraph graph, const char* path, unsigned /*flags*/) {
  require(path != nullptr);
  try {
    write_file(path, graphs::to_dot(*LockedGraph(graph)));
  } catch (const std::system_error&) {
    fail(CUDA_ERROR_OPERATING_SYSTEM);
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphDebugDotPrint, cuGraphDebugDotPrint);

SOFTWARP_DRIVER(cuUserObjectCreate, CUuserObject* result, void* data, CUhostFn destructor,
                unsigned count, unsigned flags) {
  require(result != nullptr && destructor != nullptr && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  require_count(count);
  auto object = std::make_shared<UserObject>(destructor, data);
  object->program_references = count;
  *result = handle_of<CUuserObject>(Handles<UserObject>::add(std::move(object)));
}
SOFTWARP_RUNTIME_ALIAS(cudaUserObjectCreate, cuUserObjectCreate);

SOFTWARP_DRIVER(cuUserObjectRetain, CUuserObject object, unsigned count) {
  require_count(count);
  Locked<UserObject>(object)->program_references += count;
}
SOFTWARP_RUNTIME_ALIAS(cudaUserObjectRetain, cuUserObjectRetain);

SOFTWARP_DRIVER(cuUserObjectRelease, CUuserObject object, unsigned count) {
  require_count(count);
  release(Locked<UserObject>(object), count);
}
SOFTWARP_RUNTIME_ALIAS(cudaUserObjectRelease, cuUserObjectRelease);

SOFTWARP_DRIVER(cuGraphRetainUserObject, CUgraph graph_handle, CUuserObject handle, unsigned count,
                unsigned flags) {
  const LockedGraph graph(graph_handle);
  const Locked<UserObject> object(handle);
  require_count(count);
  require(flags <= CU_GRAPH_USER_OBJECT_MOVE);
  if (flags == CU_GRAPH_USER_OBJECT_MOVE) release(object, count);
  graph->user_objects[object.shared()] += count;
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphRetainUserObject, cuGraphRetainUserObject);

SOFTWARP_DRIVER(cuGraphReleaseUserObject, CUgraph graph_handle, CUuserObject handle,
                unsigned count) {
  const LockedGraph graph(graph_handle);
  require_count(count);
  const auto found = std::ranges::find_if(graph->user_objects, [&](const auto& entry) {
    return handle_of<CUuserObject>(entry.first.get()) == handle;
  });
  require(found != graph->user_objects.end() && count <= found->second);
  found->second -= count;
  if (found->second == 0) graph->user_objects.erase(found);
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphReleaseUserObject, cuGraphReleaseUserObject);

}  // namespace softwarp::api
