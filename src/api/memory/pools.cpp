// Memory pools and stream-ordered allocation. The runtime's types are laid out as the driver's.
#include "api/objects/objects.h"
#include "device/graph/capture.h"
#include "device/graph/memory.h"
#include "device/sharing/pool.h"

namespace softwarp::api {
namespace {

using device::Pool;
using device::graph::GraphCapture;

std::shared_ptr<Pool> pool(CUmemoryPool handle) {
  return Handles<Pool>::get(handle, CUDA_ERROR_INVALID_VALUE);
}

CUmemLocation location_of(CUdevice ordinal) {
  require(device::device_at(ordinal).attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0,
          CUDA_ERROR_NOT_SUPPORTED);
  return {CU_MEM_LOCATION_TYPE_DEVICE, ordinal};
}

bool is_switch(CUmemPool_attribute which) { return which < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; }

void require_descriptor(CUmemAllocationHandleType type, unsigned long long flags) {
  require(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
}

uint64_t allocate(Pool& source, size_t size, device::Stream& target) {
  const auto capture = GraphCapture::of(target);
  if (capture == nullptr || size == 0) return source.allocate(size, target);
  const auto guard = device::graph::lock();
  return capture->allocate(target, source.properties(), size);
}

}  // namespace

SOFTWARP_DRIVER(cuMemAllocFromPoolAsync, CUdeviceptr* address, size_t size, CUmemoryPool source,
                CUstream handle) {
  CUdeviceptr& result = out(address);
  result = allocate(*pool(source), size, *stream(handle));
}
SOFTWARP_RUNTIME_ALIAS(cudaMallocFromPoolAsync, cuMemAllocFromPoolAsync);

SOFTWARP_DRIVER(cuMemAllocAsync, CUdeviceptr* address, size_t size, CUstream handle) {
  CUdeviceptr& result = out(address);
  const auto target = stream(handle);
  const CUmemLocation location = location_of(target->context().device().ordinal());
  result = allocate(*Pool::current_for(location, CU_MEM_ALLOCATION_TYPE_PINNED), size, *target);
}
SOFTWARP_RUNTIME_ALIAS(cudaMallocAsync, cuMemAllocAsync);

SOFTWARP_DRIVER(cuMemFreeAsync, CUdeviceptr address, CUstream handle) {
  const auto target = stream(handle);
  if (address == 0) return;
  if (const auto capture = GraphCapture::of(*target)) {
    const auto guard = device::graph::lock();
    return capture->free(*target, address);
  }
  if (Pool::free(address, target.get())) return;
  if (const auto owned = device::graph::GraphAllocation::find(address)) {
    return owned->end(target.get());
  }
  const auto plain = device::memory::find(address);
  require(plain && plain->address == address && plain->kind == device::MemoryKind::Device);
  target->mark();  // which may refuse
  device::memory::begin_release(address);
  target->submit(device::internal_operation(
      [address](const device::Execution&) { device::memory::release(address); }));
}
SOFTWARP_RUNTIME_ALIAS(cudaFreeAsync, cuMemFreeAsync);

SOFTWARP_DRIVER(cuMemPoolCreate, CUmemoryPool* handle, const CUmemPoolProps* properties) {
  CUmemoryPool& result = out(handle);
  result = handle_of<CUmemoryPool>(Pool::create(in(properties)));
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolCreate, cuMemPoolCreate);

SOFTWARP_DRIVER(cuMemPoolDestroy, CUmemoryPool handle) { pool(handle)->destroy(); }
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolDestroy, cuMemPoolDestroy);

SOFTWARP_DRIVER(cuMemGetDefaultMemPool, CUmemoryPool* handle, CUmemLocation* location,
                CUmemAllocationType type) {
  out(handle) = handle_of<CUmemoryPool>(Pool::default_for(in(location), type).get());
}
SOFTWARP_RUNTIME_ALIAS(cudaMemGetDefaultMemPool, cuMemGetDefaultMemPool);

SOFTWARP_DRIVER(cuMemGetMemPool, CUmemoryPool* handle, CUmemLocation* location,
                CUmemAllocationType type) {
  out(handle) = handle_of<CUmemoryPool>(Pool::current_for(in(location), type).get());
}
SOFTWARP_RUNTIME_ALIAS(cudaMemGetMemPool, cuMemGetMemPool);

SOFTWARP_DRIVER(cuMemSetMemPool, CUmemLocation* location, CUmemAllocationType type,
                CUmemoryPool handle) {
  pool(handle)->make_current(in(location), type);
}
SOFTWARP_RUNTIME_ALIAS(cudaMemSetMemPool, cuMemSetMemPool);

SOFTWARP_DRIVER(cuDeviceGetDefaultMemPool, CUmemoryPool* handle, CUdevice ordinal) {
  CUmemLocation location = location_of(ordinal);
  do_cuMemGetDefaultMemPool(handle, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool);

SOFTWARP_DRIVER(cuDeviceGetMemPool, CUmemoryPool* handle, CUdevice ordinal) {
  CUmemLocation location = location_of(ordinal);
  do_cuMemGetMemPool(handle, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceGetMemPool, cuDeviceGetMemPool);

SOFTWARP_DRIVER(cuDeviceSetMemPool, CUdevice ordinal, CUmemoryPool handle) {
  pool(handle)->make_current(location_of(ordinal), CU_MEM_ALLOCATION_TYPE_PINNED);
}
SOFTWARP_RUNTIME_ALIAS(cudaDeviceSetMemPool, cuDeviceSetMemPool);

SOFTWARP_DRIVER(cuMemPoolTrimTo, CUmemoryPool handle, size_t keep) { pool(handle)->trim(keep); }
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolTrimTo, cuMemPoolTrimTo);

SOFTWARP_DRIVER(cuMemPoolGetAttribute, CUmemoryPool handle, CUmemPool_attribute which, void* to) {
  const uint64_t value = pool(handle)->attribute(which);
  if (is_switch(which)) {
    out(static_cast<int*>(to)) = static_cast<int>(value);
  } else {
    out(static_cast<uint64_t*>(to)) = value;
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolGetAttribute, cuMemPoolGetAttribute);

SOFTWARP_DRIVER(cuMemPoolSetAttribute, CUmemoryPool handle, CUmemPool_attribute which, void* from) {
  pool(handle)->set_attribute(
      which, is_switch(which) ? in(static_cast<int*>(from)) : in(static_cast<uint64_t*>(from)));
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolSetAttribute, cuMemPoolSetAttribute);

SOFTWARP_DRIVER(cuMemPoolSetAccess, CUmemoryPool handle, const CUmemAccessDesc* requests,
                size_t count) {
  require(requests != nullptr || count == 0);
  pool(handle)->set_access({requests, count});
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolSetAccess, cuMemPoolSetAccess);

SOFTWARP_DRIVER(cuMemPoolGetAccess, CUmemAccess_flags* flags, CUmemoryPool handle,
                CUmemLocation* location) {
  out(flags) = pool(handle)->access_of(in(location));
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolGetAccess, cuMemPoolGetAccess);

SOFTWARP_DRIVER(cuMemPoolExportToShareableHandle, void* descriptor, CUmemoryPool handle,
                CUmemAllocationHandleType type, unsigned flags) {
  require_descriptor(type, flags);
  int& result = out(static_cast<int*>(descriptor));
  result = pool(handle)->export_descriptor();
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolExportToShareableHandle, cuMemPoolExportToShareableHandle);

SOFTWARP_DRIVER(cuMemPoolImportFromShareableHandle, CUmemoryPool* handle, void* descriptor,
                CUmemAllocationHandleType type, unsigned flags) {
  require_descriptor(type, flags);
  CUmemoryPool& result = out(handle);
  result =
      handle_of<CUmemoryPool>(Pool::import_descriptor(static_cast<int>(address_of(descriptor))));
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolImportFromShareableHandle, cuMemPoolImportFromShareableHandle);

SOFTWARP_DRIVER(cuMemPoolExportPointer, CUmemPoolPtrExportData* data, CUdeviceptr address) {
  out(data) = Pool::export_pointer(address);
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolExportPointer, cuMemPoolExportPointer);

SOFTWARP_DRIVER(cuMemPoolImportPointer, CUdeviceptr* address, CUmemoryPool handle,
                CUmemPoolPtrExportData* data) {
  CUdeviceptr& result = out(address);
  result = pool(handle)->import_pointer(in(data));
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPoolImportPointer, cuMemPoolImportPointer);

}  // namespace softwarp::api
