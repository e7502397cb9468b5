// What the device knows about a pointer.
#include <cstring>

#include "api/objects/objects.h"
#include "api/objects/thread_state.h"
#include "device/memory/memory.h"
#include "device/memory/virtual_memory.h"
#include "device/sharing/pool.h"

namespace softwarp::api {

using device::Allocation;
using device::MemoryKind;
namespace memory = device::memory;

namespace {

template <class T>
void write(void* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

// Without a context, the driver answers for the memory's own device.
bool is_reachable(const Allocation& allocation, uint64_t address) {
  const device::Context* current = thread_state().current();
  const int ordinal = current != nullptr ? current->device().ordinal() : allocation.device;
  return allocation.size != 0 && memory::view(ordinal).find(address, false).size != 0;
}

device::Range range_of(const Allocation& allocation, uint64_t address) {
  if (allocation.kind == MemoryKind::Mapped) return device::virtual_memory::reservation_of(address);
  return {allocation.address, allocation.size};
}

uint64_t handle_types_of(const Allocation& allocation) {
  if (allocation.kind == MemoryKind::Mapped) {
    return device::virtual_memory::handle_types_of(allocation.address);
  }
  if (allocation.kind != MemoryKind::Pool || allocation.owner == nullptr) return 0;
  return static_cast<const device::Pool*>(allocation.owner.get())->properties().handleTypes;
}

// An unknown pointer is described by an empty allocation, and gives zeros.
void write_attribute(void* to, CUpointer_attribute attribute, const Allocation& allocation,
                     uint64_t address) {
  require(to != nullptr);
  const bool is_known = allocation.size != 0;
  const auto flag = [&](bool value) { write<unsigned>(to, is_known && value ? 1 : 0); };
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return write(to,
                   allocation.context != nullptr ? context_handle(*allocation.context) : nullptr);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (!is_known) return write(to, 0U);
      return write(to, allocation.is_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return write(to, is_reachable(allocation, address) ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return write(to, !is_known || allocation.host_may_touch() ? address : 0);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
      return write(to, allocation.id);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return flag(allocation.kind == MemoryKind::Managed);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return write(to, is_known ? allocation.device : CU_DEVICE_INVALID);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return flag(allocation.kind == MemoryKind::Device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return write(to, range_of(allocation, address).address);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return write(to, allocation.address);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return write(to, range_of(allocation, address).size);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return write(to, allocation.size);
    case CU_POINTER_ATTRIBUTE_MAPPED:
      return flag(true);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return flag(allocation.is_synchronous);
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
      return flag(false);
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return write(to, handle_types_of(allocation));
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS: {
      constexpr unsigned kFlags[] = {CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE,
                                     CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ,
                                     CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE};
      engine::GlobalMemory& view = memory::view(current_device().ordinal());
      const auto allows = [&](bool writing) {
        return view.find(address, writing).size != 0 ? 1 : 0;
      };
      return write(to, kFlags[allows(false) + allows(true)]);
    }
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return write(to, allocation.kind == MemoryKind::Pool ? allocation.owner.get() : nullptr);
    default:
      fail(CUDA_ERROR_INVALID_VALUE);
  }
}

Allocation host_allocation(const void* pointer) {
  context();
  const auto allocation = memory::find(address_of(pointer));
  require(allocation && allocation->host_may_touch());
  return *allocation;
}

}  // namespace

SOFTWARP_DRIVER(cuPointerGetAttribute, void* value, CUpointer_attribute attribute,
                CUdeviceptr address) {
  const auto allocation = memory::find(address);
  require(allocation.has_value());
  require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation->host_may_touch());
  require(attribute != CU_POINTER_ATTRIBUTE_DEVICE_POINTER || is_reachable(*allocation, address));
  write_attribute(value, attribute, *allocation, address);
}

SOFTWARP_DRIVER(cuPointerGetAttributes, unsigned count, const CUpointer_attribute* attributes,
                void** values, CUdeviceptr address) {
  require(attributes != nullptr && values != nullptr);
  const Allocation allocation = memory::find(address).value_or(Allocation{});
  for (unsigned i = 0; i < count; ++i)
    write_attribute(values[i], attributes[i], allocation, address);
}

SOFTWARP_DRIVER(cuPointerSetAttribute, const unsigned* value, CUpointer_attribute attribute,
                CUdeviceptr address) {
  require(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  memory::set_synchronous(address, in(value) != 0);
}

SOFTWARP_RUNTIME(cudaPointerGetAttributes, cudaPointerAttributes* result, void* pointer) {
  // Member by member, since the structure is shorter in runtime 12.
  cudaPointerAttributes& attributes = out(result);
  const auto allocation = memory::find(address_of(pointer));
  attributes.type = cudaMemoryTypeUnregistered;
  attributes.device = cudaInvalidDeviceId;
  attributes.devicePointer = nullptr;
  attributes.hostPointer = pointer;
  if (!allocation) return;
  attributes.type = allocation->is_host() ? cudaMemoryTypeHost : cudaMemoryTypeDevice;
  if (allocation->kind == MemoryKind::Managed) attributes.type = cudaMemoryTypeManaged;
  attributes.device = allocation->device;
  if (memory::view(current_device().ordinal()).find(address_of(pointer), false).size != 0) {
    attributes.devicePointer = pointer;
  }
  if (!allocation->host_may_touch()) attributes.hostPointer = nullptr;
}

SOFTWARP_DRIVER(cuMemGetAddressRange_v2, CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  context();
  const auto allocation = memory::find(address);
  require(allocation.has_value(), CUDA_ERROR_NOT_FOUND);
  require(allocation->kind != MemoryKind::Mapped || memory::is_open_to_any_device(address),
          CUDA_ERROR_NOT_FOUND);
  optional_out(base, allocation->address);
  optional_out(size, allocation->size);
}

SOFTWARP_DRIVER(cuMemHostGetDevicePointer_v2, void** result, void* pointer, unsigned flags) {
  require(flags == 0);
  host_allocation(pointer);
  out(result) = pointer;
}
SOFTWARP_RUNTIME_ALIAS(cudaHostGetDevicePointer, cuMemHostGetDevicePointer_v2);

SOFTWARP_DRIVER(cuMemHostGetFlags, unsigned* flags, void* pointer) {
  const Allocation allocation = host_allocation(pointer);
  require(allocation.is_host());
  out(flags) = allocation.flags;
}
SOFTWARP_RUNTIME_ALIAS(cudaHostGetFlags, cuMemHostGetFlags);

}  // namespace softwarp::api
