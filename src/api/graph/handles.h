// What the entry points for graphs share. The runtime's handles are the driver's.
#pragma once

#include <vector>

#include "api/objects/objects.h"
#include "device/graph/executable.h"
#include "device/graph/graph.h"
#include "device/stream/host_call.h"
#include "device/stream/word_operations.h"

namespace softwarp::api {

namespace graphs = device::graph;

// Holds the lock of all graphs, and one object that a handle names.
template <class T>
class Locked {
 public:
  explicit Locked(const void* handle)
      : object_(Handles<T>::get(handle, CUDA_ERROR_INVALID_VALUE)) {}

  T* operator->() const { return object_.get(); }
  T& operator*() const { return *object_; }
  const std::shared_ptr<T>& shared() const { return object_; }

 private:
  const std::unique_lock<std::recursive_mutex> lock_ = graphs::lock();
  const std::shared_ptr<T> object_;
};

using LockedGraph = Locked<graphs::Graph>;
using LockedNode = Locked<graphs::Node>;
using LockedExecutable = Locked<graphs::Executable>;

// Fails if the node is of another type.
template <class Body>
Body& body_of(const LockedNode& node) {
  Body* body = node->operation.as<Body>();
  require(body != nullptr);
  return *body;
}

// Needs the lock. `data` may be null.
inline std::vector<graphs::Edge> edges_to(const CUgraphNode* nodes, const CUgraphEdgeData* data,
                                          size_t count) {
  require(nodes != nullptr || count == 0);
  std::vector<graphs::Edge> edges;
  for (size_t i = 0; i < count; ++i) {
    edges.push_back({&*LockedNode(nodes[i]), data != nullptr ? data[i] : CUgraphEdgeData{}});
  }
  return edges;
}

inline bool is_default(const CUgraphEdgeData& data) {
  return data.from_port == 0 && data.to_port == 0 && data.type == 0;
}

// Where a new node goes.
struct Placement {
  CUgraphNode* result;
  CUgraph graph;
  const CUgraphNode* predecessors;
  size_t count;
  const CUgraphEdgeData* data = nullptr;
};

void add_node(const Placement& placement, device::Operation operation);
void set_node(CUgraphNode node, device::Operation operation);
void set_node(CUgraphExec executable, CUgraphNode node, device::Operation operation);

// From the parameters of both APIs, checked.
device::KernelLaunch to_body(const CUDA_KERNEL_NODE_PARAMS_v2& parameters);
device::KernelLaunch to_body(const cudaKernelNodeParams& parameters);
device::Copy to_body(const CUDA_MEMCPY3D& parameters);
device::Fill to_body(const CUDA_MEMSET_NODE_PARAMS& parameters);
device::HostCall to_body(const CUDA_HOST_NODE_PARAMS& parameters);
device::WordOperations to_body(const CUDA_BATCH_MEM_OP_NODE_PARAMS& parameters);

}  // namespace softwarp::api

// The parameters with which every call that adds a node starts, and their Placement.
#define SOFTWARP_NEW_NODE \
  CUgraphNode *result, CUgraph graph, const CUgraphNode *predecessors, size_t count
#define SOFTWARP_PLACEMENT \
  Placement { result, graph, predecessors, count }
