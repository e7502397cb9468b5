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

}  // namespace softwarp::api
