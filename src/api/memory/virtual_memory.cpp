// Virtual memory management, which only the driver has.
#include "device/memory/virtual_memory.h"

#include "api/objects/objects.h"
#include "device/memory/location.h"

namespace softwarp::api {

namespace vmm = device::virtual_memory;
using Physical = CUmemGenericAllocationHandle;
using Flags = unsigned long long;

SOFTWARP_DRIVER(cuMemGetAllocationGranularity, size_t* granularity,
                const CUmemAllocationProp* properties, CUmemAllocationGranularity_flags option) {
  require(option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
  device::device_of(in(properties).location);
  out(granularity) = device::kPageSize;
}

SOFTWARP_DRIVER(cuMemAddressReserve, CUdeviceptr* address, size_t size, size_t alignment,
                CUdeviceptr wanted, Flags flags) {
  require(address != nullptr && flags == 0);
  *address = vmm::reserve(size, alignment, wanted);
}

SOFTWARP_DRIVER(cuMemAddressFree, CUdeviceptr address, size_t size) {
  vmm::free_addresses(address, size);
}

SOFTWARP_DRIVER(cuMemCreate, Physical* handle, size_t size, const CUmemAllocationProp* properties,
                Flags flags) {
  require(handle != nullptr && flags == 0);
  *handle = vmm::create(size, in(properties));
}

SOFTWARP_DRIVER(cuMemRetainAllocationHandle, Physical* handle, void* address) {
  require(handle != nullptr);
  *handle = vmm::retain(address_of(address));
}

SOFTWARP_DRIVER(cuMemRelease, Physical handle) { vmm::release(handle); }

SOFTWARP_DRIVER(cuMemGetAllocationPropertiesFromHandle, CUmemAllocationProp* properties,
                Physical handle) {
  out(properties) = vmm::properties_of(handle);
}

SOFTWARP_DRIVER(cuMemMap, CUdeviceptr address, size_t size, size_t offset, Physical handle,
                Flags flags) {
  require(flags == 0);
  vmm::map(address, size, offset, handle);
}

SOFTWARP_DRIVER(cuMemUnmap, CUdeviceptr address, size_t size) { vmm::unmap(address, size); }

SOFTWARP_DRIVER(cuMemSetAccess, CUdeviceptr address, size_t size, const CUmemAccessDesc* requests,
                size_t count) {
  require(requests != nullptr && count > 0);
  vmm::set_access(address, size, {requests, count});
}

SOFTWARP_DRIVER(cuMemGetAccess, Flags* flags, const CUmemLocation* location, CUdeviceptr address) {
  out(flags) = vmm::access_of(address, in(location));
}

SOFTWARP_DRIVER(cuMemExportToShareableHandle, void* descriptor, Physical handle,
                CUmemAllocationHandleType type, Flags flags) {
  require(descriptor != nullptr && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR && flags == 0);
  *static_cast<int*>(descriptor) = vmm::export_descriptor(handle);
}

SOFTWARP_DRIVER(cuMemImportFromShareableHandle, Physical* handle, void* descriptor,
                CUmemAllocationHandleType type) {
  require(handle != nullptr && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  *handle = vmm::import_descriptor(static_cast<int>(address_of(descriptor)));
}

namespace {

void require_multicast() {
  require(device::device_at(0).attribute(CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED) != 0,
          CUDA_ERROR_NOT_SUPPORTED);
}

}  // namespace

SOFTWARP_DRIVER(cuMulticastGetGranularity, size_t* granularity,
                const CUmulticastObjectProp* properties, CUmulticastGranularity_flags option) {
  require_multicast();
  require(properties != nullptr && option <= CU_MULTICAST_GRANULARITY_RECOMMENDED);
  out(granularity) = device::kPageSize;
}

SOFTWARP_DRIVER(cuMulticastCreate, Physical* handle, const CUmulticastObjectProp* properties) {
  require_multicast();
  require(handle != nullptr);
  *handle = vmm::create_multicast(in(properties));
}

SOFTWARP_DRIVER(cuMulticastAddDevice, Physical handle, CUdevice device) {
  vmm::add_to_multicast(handle, device);
}

SOFTWARP_DRIVER(cuMulticastBindMem, Physical handle, size_t offset, Physical memory,
                size_t memory_offset, size_t size, Flags flags) {
  require(flags == 0);
  vmm::bind_to_multicast(handle, offset, memory, memory_offset, size);
}

SOFTWARP_DRIVER(cuMulticastBindAddr, Physical handle, size_t offset, CUdeviceptr address,
                size_t size, Flags flags) {
  require(flags == 0);
  vmm::bind_address_to_multicast(handle, offset, address, size);
}

SOFTWARP_DRIVER(cuMulticastUnbind, Physical handle, CUdevice device, size_t offset, size_t size) {
  vmm::unbind_from_multicast(handle, device, offset, size);
}

}  // namespace softwarp::api
