// Allocating, registering and freeing memory.
#include <algorithm>

#include "api/entry/readiness.h"
#include "api/objects/objects.h"
#include "device/base/reasons.h"
#include "device/graph/memory.h"
#include "device/memory/memory.h"
#include "device/sharing/pool.h"
#include "device/stream/capture.h"

namespace softwarp::api {

using device::Allocation;
using device::MemoryKind;
namespace memory = device::memory;

namespace {

// The driver refuses an empty allocation; the runtime gives a null pointer.
void allocate(void** result, size_t size, MemoryKind kind, unsigned flags = 0) {
  device::Context& owner = context();
  out(result) = nullptr;
  device::check_unsafe_call();
  if (size == 0) {
    require(device::current_call().is_runtime || kind == MemoryKind::Pinned);
    return;
  }
  *result = pointer_to(memory::allocate({.size = size,
                                         .kind = kind,
                                         .device = owner.device().ordinal(),
                                         .context = &owner,
                                         .flags = flags}));
}

size_t multiply(size_t a, size_t b) {
  size_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), CUDA_ERROR_OUT_OF_MEMORY);
  return product;
}

// A static destructor's free comes after the driver's end, and fails. Yet it is no leak.
void begin_free(const void* pointer) {
  if (device::has_shut_down() && device::memory_observer != nullptr) {
    const auto allocation = memory::find(address_of(pointer));
    if (allocation && allocation->address == address_of(pointer))
      device::memory_observer->freed(*allocation, true);
  }
  require_ready();
  context();
}

Allocation allocation_starting_at(const void* pointer) {
  const auto allocation = memory::find(address_of(pointer));
  if (!allocation && device::memory_observer != nullptr)
    device::memory_observer->refused_to_free(address_of(pointer));
  device::require_because(allocation.has_value(), CUDA_ERROR_INVALID_VALUE,
                          "{} is in no allocation of CUDA's", pointer);
  device::require_because(allocation->address == address_of(pointer), CUDA_ERROR_INVALID_VALUE,
                          "it is given byte {} of an allocation, and not its start",
                          address_of(pointer) - allocation->address);
  return *allocation;
}

// Freeing waits for the device, since queued work may still use the memory.
void release_when_idle(const Allocation& allocation) {
  device::check_unsafe_call();
  device::Context& current = context();
  current.drain();
  if (allocation.context != nullptr && allocation.context != &current) {
    device::Context::of(*allocation.context).drain();
  }
  current.after_waiting();
  memory::begin_release(allocation.address);
  memory::release(allocation.address);
}

// This does not wait. But a GPU's pool keeps the pages for the work that is queued, and so do we.
void release_pooled(uint64_t address) {
  device::check_unsafe_call();
  const auto release = [&](device::Stream* last) {
    if (device::Pool::free(address, last)) return;
    const auto owned = device::graph::GraphAllocation::find(address);
    require(owned != nullptr);
    owned->end(last);
  };
  if (context().is_idle()) return release(nullptr);
  context().after_queued_work([&](device::Stream& last) { release(&last); });
}

}  // namespace

SOFTWARP_DRIVER(cuMemAlloc_v2, void** result, size_t size) {
  allocate(result, size, MemoryKind::Device);
}
SOFTWARP_RUNTIME_ALIAS(cudaMalloc, cuMemAlloc_v2);

SOFTWARP_RUNTIME(cudaMallocPitch, void** result, size_t* pitch, size_t width, size_t height) {
  require(width <= SIZE_MAX - device::kAllocationAlignment, CUDA_ERROR_OUT_OF_MEMORY);
  out(pitch) = height == 0 ? 0 : device::round_up(width, device::kAllocationAlignment);
  allocate(result, multiply(*pitch, height), MemoryKind::Device);
}

SOFTWARP_DRIVER(cuMemAllocPitch_v2, void** result, size_t* pitch, size_t width, size_t height,
                unsigned element_size) {
  require(element_size == 4 || element_size == 8 || element_size == 16);
  do_cudaMallocPitch(result, pitch, width, height);
}

SOFTWARP_RUNTIME(cudaMalloc3D, cudaPitchedPtr* result, cudaExtent extent) {
  out(result) = {nullptr, 0, extent.width, extent.height};
  do_cudaMallocPitch(&result->ptr, &result->pitch, extent.width,
                     multiply(extent.height, extent.depth));
}

SOFTWARP_DRIVER(cuMemAllocManaged, void** result, size_t size, unsigned flags) {
  require(context().device().attribute(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY) != 0,
          CUDA_ERROR_NOT_SUPPORTED);
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
  // Before Pascal, managed memory cannot outgrow the card.
  const device::Device& device = current_device();
  require(device.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0 ||
              size <= device.total_memory(),
          CUDA_ERROR_OUT_OF_MEMORY);
  allocate(result, size, MemoryKind::Managed, flags);
}
SOFTWARP_RUNTIME_ALIAS(cudaMallocManaged, cuMemAllocManaged);

SOFTWARP_DRIVER_ANYTIME(cuMemFree_v2, void* pointer) {
  begin_free(pointer);
  if (pointer == nullptr) return;
  const Allocation allocation = allocation_starting_at(pointer);
  if (allocation.kind == MemoryKind::Pool || device::Pool::owns(allocation.address)) {
    return release_pooled(allocation.address);
  }
  // Managed memory without a context is a module's variable.
  const bool is_managed = allocation.kind == MemoryKind::Managed && allocation.context != nullptr;
  require(allocation.kind == MemoryKind::Device || is_managed);
  release_when_idle(allocation);
}
SOFTWARP_RUNTIME_ANYTIME(cudaFree, void* pointer) { do_cuMemFree_v2(pointer); }

SOFTWARP_DRIVER(cuMemHostAlloc, void** result, size_t size, unsigned flags) {
  require(flags <=
          (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  allocate(result, size, MemoryKind::Pinned, flags | CU_MEMHOSTALLOC_DEVICEMAP);
}
SOFTWARP_RUNTIME_ALIAS(cudaHostAlloc, cuMemHostAlloc);

SOFTWARP_DRIVER(cuMemAllocHost_v2, void** result, size_t size) {
  do_cuMemHostAlloc(result, size, 0);
}
SOFTWARP_RUNTIME_ALIAS(cudaMallocHost, cuMemAllocHost_v2);

SOFTWARP_DRIVER_ANYTIME(cuMemFreeHost, void* pointer) {
  begin_free(pointer);
  if (pointer == nullptr) return;
  const Allocation allocation = allocation_starting_at(pointer);
  require(allocation.kind == MemoryKind::Pinned && !device::Pool::owns(allocation.address));
  release_when_idle(allocation);
}
SOFTWARP_RUNTIME_ANYTIME(cudaFreeHost, void* pointer) { do_cuMemFreeHost(pointer); }

SOFTWARP_DRIVER(cuMemHostRegister, void* pointer, size_t size, unsigned flags) {
  device::Context& owner = context();
  require(flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY);
  device::check_unsafe_call();
  memory::register_host({.address = address_of(pointer),
                         .size = size,
                         .device = owner.device().ordinal(),
                         .context = &owner,
                         .flags = flags | CU_MEMHOSTREGISTER_DEVICEMAP});
}
SOFTWARP_DRIVER_ALIAS(cuMemHostRegister_v2, cuMemHostRegister);
SOFTWARP_RUNTIME_ALIAS(cudaHostRegister, cuMemHostRegister);

SOFTWARP_DRIVER(cuMemHostUnregister, void* pointer) {
  context();
  require(pointer != nullptr);
  const auto allocation = memory::find(address_of(pointer));
  require(allocation.has_value(), CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  require(allocation->kind == MemoryKind::Registered && allocation->address == address_of(pointer));
  release_when_idle(*allocation);
}
SOFTWARP_RUNTIME_ALIAS(cudaHostUnregister, cuMemHostUnregister);

SOFTWARP_DRIVER(cuMemGetInfo_v2, size_t* free, size_t* total) {
  const device::Device& device = context().device();
  optional_out(free, device.total_memory() - memory::bytes_in_use(device.ordinal()));
  optional_out(total, device.total_memory());
}
SOFTWARP_RUNTIME_ALIAS(cudaMemGetInfo, cuMemGetInfo_v2);

}  // namespace softwarp::api
