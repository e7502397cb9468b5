// Nodes that copy and fill, and what graphs tell of the memory that they allocate.
#include <algorithm>

#include "api/graph/handles.h"
#include "api/texture/formats.h"
#include "device/graph/memory.h"
#include "device/stream/order_observer.h"

namespace softwarp::api {
namespace {

using device::Copy;
using device::Fill;

Copy copy_of(const void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return to_body(describe_copy(to, from, size, kind));
}

Copy copy_to_symbol(const void* name, const void* from, size_t size, size_t offset,
                    cudaMemcpyKind kind) {
  return copy_of(pointer_to(inside_symbol(name, offset, size, kind, cudaMemcpyHostToDevice)), from,
                 size, kind);
}

Copy copy_from_symbol(void* to, const void* name, size_t size, size_t offset, cudaMemcpyKind kind) {
  return copy_of(to, pointer_to(inside_symbol(name, offset, size, kind, cudaMemcpyDeviceToHost)),
                 size, kind);
}

// The same copy, in the terms of cuMemcpy3D.
CUDA_MEMCPY3D describe(const Copy& copy) {
  if (copy.description != nullptr) return *copy.description;
  const auto pitch = [&](const device::Rows& rows) { return std::max(rows.pitch, copy.width); };
  const auto height = [&](const device::Rows& rows) {
    return std::max(rows.slice_pitch / std::max<uint64_t>(pitch(rows), 1), copy.height);
  };
  return {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
          .srcDevice = copy.from.address,
          .srcPitch = pitch(copy.from),
          .srcHeight = height(copy.from),
          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
          .dstDevice = copy.to.address,
          .dstPitch = pitch(copy.to),
          .dstHeight = height(copy.to),
          .WidthInBytes = copy.width,
          .Height = copy.height,
          .Depth = copy.depth};
}

}  // namespace

Copy to_body(const CUDA_MEMCPY3D& parameters) {
  Copy copy = to_copy(parameters);
  require(copy.width > 0);
  device::validate(copy, direction_of(parameters));
  if (device::order_observer != nullptr) device::order_observer->copy_kept(copy);
  copy.description = std::make_shared<CUDA_MEMCPY3D>(parameters);
  return copy;
}

Fill to_body(const CUDA_MEMSET_NODE_PARAMS& p) {
  require(p.elementSize == 1 || p.elementSize == 2 || p.elementSize == 4);
  require(p.width > 0 && p.height > 0 && (p.height == 1 || p.pitch / p.elementSize >= p.width));
  const Fill fill{{p.dst, p.height > 1 ? p.pitch : 0}, p.value, p.elementSize, p.width, p.height};
  device::validate(fill);
  return fill;
}

// The driver's calls end with a context, which adds nothing to what the pointers say.
SOFTWARP_DRIVER(cuGraphAddMemcpyNode, SOFTWARP_NEW_NODE, const CUDA_MEMCPY3D* copy, CUcontext) {
  add_node(SOFTWARP_PLACEMENT, to_body(in(copy)));
}
SOFTWARP_DRIVER(cuGraphMemcpyNodeSetParams, CUgraphNode node, const CUDA_MEMCPY3D* copy) {
  set_node(node, to_body(in(copy)));
}
SOFTWARP_DRIVER(cuGraphExecMemcpyNodeSetParams, CUgraphExec executable, CUgraphNode node,
                const CUDA_MEMCPY3D* copy, CUcontext) {
  set_node(executable, node, to_body(in(copy)));
}
SOFTWARP_DRIVER(cuGraphMemcpyNodeGetParams, CUgraphNode node, CUDA_MEMCPY3D* copy) {
  out(copy) = describe(body_of<Copy>(LockedNode(node)));
}
SOFTWARP_RUNTIME(cudaGraphMemcpyNodeGetParams, CUgraphNode node, cudaMemcpy3DParms* copy) {
  out(copy) = to_runtime(describe(body_of<Copy>(LockedNode(node))));
}

// The runtime has four ways to describe a copy, and for each a call to add, set and update a node.
#define SOFTWARP_COPY_NODE(form, operation, ...)                                        \
  SOFTWARP_RUNTIME(cudaGraphAddMemcpyNode##form, SOFTWARP_NEW_NODE, __VA_ARGS__) {      \
    add_node(SOFTWARP_PLACEMENT, operation);                                            \
  }                                                                                     \
  SOFTWARP_RUNTIME(cudaGraphMemcpyNodeSetParams##form, CUgraphNode node, __VA_ARGS__) { \
    set_node(node, operation);                                                          \
  }                                                                                     \
  SOFTWARP_RUNTIME(cudaGraphExecMemcpyNodeSetParams##form, CUgraphExec executable,      \
                   CUgraphNode node, __VA_ARGS__) {                                     \
    set_node(executable, node, operation);                                              \
  }

SOFTWARP_COPY_NODE(, to_body(to_driver(in(copy))), const cudaMemcpy3DParms* copy)
SOFTWARP_COPY_NODE(1D, copy_of(to, from, size, kind), void* to, const void* from, size_t size,
                   cudaMemcpyKind kind)
SOFTWARP_COPY_NODE(ToSymbol, copy_to_symbol(name, from, size, offset, kind), const void* name,
                   const void* from, size_t size, size_t offset, cudaMemcpyKind kind)
SOFTWARP_COPY_NODE(FromSymbol, copy_from_symbol(to, name, size, offset, kind), void* to,
                   const void* name, size_t size, size_t offset, cudaMemcpyKind kind)
#undef SOFTWARP_COPY_NODE

SOFTWARP_DRIVER(cuGraphAddMemsetNode, SOFTWARP_NEW_NODE, const CUDA_MEMSET_NODE_PARAMS* fill) {
  add_node(SOFTWARP_PLACEMENT, to_body(in(fill)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphAddMemsetNode, cuGraphAddMemsetNode);

SOFTWARP_DRIVER(cuGraphMemsetNodeSetParams, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill) {
  set_node(node, to_body(in(fill)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphMemsetNodeSetParams, cuGraphMemsetNodeSetParams);

SOFTWARP_DRIVER(cuGraphExecMemsetNodeSetParams, CUgraphExec executable, CUgraphNode node,
                const CUDA_MEMSET_NODE_PARAMS* fill) {
  set_node(executable, node, to_body(in(fill)));
}
SOFTWARP_RUNTIME_ALIAS(cudaGraphExecMemsetNodeSetParams, cuGraphExecMemsetNodeSetParams);

SOFTWARP_DRIVER(cuGraphMemsetNodeGetParams, CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* parameters) {
  const Fill fill = body_of<Fill>(LockedNode(node));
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
