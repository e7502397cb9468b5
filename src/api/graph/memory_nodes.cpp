// Nodes that copy and fill, and what graphs tell of the memory that they allocate.
#include "api/graph/handles.h"
#include "api/texture/formats.h"
#include "device/graph/memory.h"

namespace softwarp::api {
namespace {

using graphs::RunCopy;
using graphs::RunFill;

RunCopy copy_of(const void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return to_action(describe_copy(to, from, size, kind));
}

RunCopy copy_to_symbol(const void* name, const void* from, size_t size, size_t offset,
                       cudaMemcpyKind kind) {
  return copy_of(pointer_to(inside_symbol(name, offset, size, kind, cudaMemcpyHostToDevice)), from,
                 size, kind);
}

RunCopy copy_from_symbol(void* to, const void* name, size_t size, size_t offset,
                         cudaMemcpyKind kind) {
  return copy_of(to, pointer_to(inside_symbol(name, offset, size, kind, cudaMemcpyDeviceToHost)),
                 size, kind);
}

}  // namespace

RunCopy to_action(const CUDA_MEMCPY3D& parameters) {
  const device::Copy copy = to_copy(parameters);
  require(copy.width > 0);
  device::validate(copy, direction_of(parameters));
  return {copy, parameters};
}

RunFill to_action(const CUDA_MEMSET_NODE_PARAMS& p) {
  require(p.elementSize == 1 || p.elementSize == 2 || p.elementSize == 4);
  require(p.width > 0 && p.height > 0 && (p.height == 1 || p.pitch / p.elementSize >= p.width));
  const device::Fill fill{
      {p.dst, p.height > 1 ? p.pitch : 0}, p.value, p.elementSize, p.width, p.height};
  device::validate(fill);
  return {fill};
}

// The driver's calls end with a context, which adds nothing to what the pointers say.
SOFTWARP_DRIVER(cuGraphAddMemcpyNode, SOFTWARP_NEW_NODE, const CUDA_MEMCPY3D* copy, CUcontext) {
  add_node(SOFTWARP_PLACEMENT, to_action(in(copy)));
}
SOFTWARP_DRIVER(cuGraphMemcpyNodeSetParams, CUgraphNode node, const CUDA_MEMCPY3D* copy) {
  set_node(node, to_action(in(copy)));
}
SOFTWARP_DRIVER(cuGraphExecMemcpyNodeSetParams, CUgraphExec executable, CUgraphNode node,
                const CUDA_MEMCPY3D* copy, CUcontext) {
  set_node(executable, node, to_action(in(copy)));
}
SOFTWARP_DRIVER(cuGraphMemcpyNodeGetParams, CUgraphNode node, CUDA_MEMCPY3D* copy) {
  out(copy) = action_of<RunCopy>(LockedNode(node)).description;
}
SOFTWARP_RUNTIME(cudaGraphMemcpyNodeGetParams, CUgraphNode node, cudaMemcpy3DParms* copy) {
  out(copy) = to_runtime(action_of<RunCopy>(LockedNode(node)).description);
}

// The runtime has four ways to describe a copy, and for each a call to add, set and update a node.
#define SOFTWARP_COPY_NODE(form, action, ...)                                           \
  SOFTWARP_RUNTIME(cudaGraphAddMemcpyNode##form, SOFTWARP_NEW_NODE, __VA_ARGS__) {      \
    add_node(SOFTWARP_PLACEMENT, action);                                               \
  }                                                                                     \
  SOFTWARP_RUNTIME(cudaGraphMemcpyNodeSetParams##form, CUgraphNode node, __VA_ARGS__) { \
    set_node(node, action);                                                             \
  }                                                                                     \
  SOFTWARP_RUNTIME(cudaGraphExecMemcpyNodeSetParams##form, CUgraphExec executable,      \
                   CUgraphNode node, __VA_ARGS__) {                                     \
    set_node(executable, node, action);                                                 \
  }

SOFTWARP_COPY_NODE(, to_action(to_driver(in(copy))), const cudaMemcpy3DParms* copy)
SOFTWARP_COPY_NODE(1D, copy_of(to, from, size, kind), void* to, const void* from, size_t size,
                   cudaMemcpyKind kind)
SOFTWARP_COPY_NODE(ToSymbol, copy_to_symbol(name, from, size, offset, kind), const void* name,
                   const void* from, size_t size, size_t offset, cudaMemcpyKind kind)
SOFTWARP_COPY_NODE(FromSymbol, copy_from_symbol(to, name, size, offset, kind), void* to,
                   const void* name, size_t size, size_t offset, cudaMemcpyKind kind)
#undef SOFTWARP_COPY_NODE

SOFTWARP_DRIVER(cuGraphAddMemsetNode, SOFTWARP_NEW_NODE, const CUDA_MEMSET_NODE_PARAMS* fill) {
  add_node(SOFTWARP_PLACEMENT, to_action(in(fill)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddMemsetNode, cuGraphAddMemsetNode);

SOFTWARP_DRIVER(cuGraphMemsetNodeSetParams, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill) {
  set_node(node, to_action(in(fill)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphMemsetNodeSetParams, cuGraphMemsetNodeSetParams);

SOFTWARP_DRIVER(cuGraphExecMemsetNodeSetParams, CUgraphExec executable, CUgraphNode node,
                const CUDA_MEMSET_NODE_PARAMS* fill) {
  set_node(executable, node, to_action(in(fill)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams);

SOFTWARP_DRIVER(cuGraphMemsetNodeGetParams, CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* parameters) {
  const device::Fill fill = action_of<RunFill>(LockedNode(node)).fill;
  out(parameters) = {fill.to.address,   fill.to.pitch, fill.value,
                     fill.element_size, fill.width,    fill.height};
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphMemsetNodeGetParams, cuGraphMemsetNodeGetParams);

SOFTWARP_DRIVER(cuDeviceGraphMemTrim, CUdevice ordinal) {
  graphs::trim_memory(device::device_at(ordinal).ordinal());
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGraphMemTrim, cuDeviceGraphMemTrim);

SOFTWARP_DRIVER(cuDeviceGetGraphMemAttribute, CUdevice ordinal, CUgraphMem_attribute which,
                uint64_t* value) {
  out(value) = graphs::memory_attribute(device::device_at(ordinal).ordinal(), which);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetGraphMemAttribute, cuDeviceGetGraphMemAttribute);

SOFTWARP_DRIVER(cuDeviceSetGraphMemAttribute, CUdevice ordinal, CUgraphMem_attribute which,
                const uint64_t* value) {
  require(in(value) == 0);
  graphs::reset_high_mark(device::device_at(ordinal).ordinal(), which);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceSetGraphMemAttribute, cuDeviceSetGraphMemAttribute);

}  // namespace softwarp::api
