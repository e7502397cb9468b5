// Virtual memory management over the host's memory.
// nvcc: -arch=sm_90 -lcuda
#include "driver.h"

__global__ void add_one(int* target) { *target += 1; }

int main() {
  use_primary_context();
  for (const auto type :
       {CU_MEM_LOCATION_TYPE_HOST_NUMA, CU_MEM_LOCATION_TYPE_HOST, CU_MEM_LOCATION_TYPE_DEVICE}) {
    const CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {type, 0}};
    const bool is_host = type != CU_MEM_LOCATION_TYPE_DEVICE;
    const CUmemLocation host{is_host ? type : CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
    const CUmemAccessDesc for_host{host, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    const CUmemAccessDesc for_device{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, for_host.flags};
    size_t size;
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    unsigned long long access = 0;
    unsigned kind = 0;
    SHOW(type);
    MUST(cuMemGetAllocationGranularity(&size, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    SHOW(size);
    MUST(cuMemAddressReserve(&address, size, 0, 0, 0));
    MUST(cuMemCreate(&handle, size, &properties, 0));
    MUST(cuMemMap(address, size, 0, handle, 0));
    TRY(cuMemSetAccess(address, size, &for_device, 1));
    TRY(cuMemGetAccess(&access, &host, address));
    SHOW(access);
    TRY(cuMemSetAccess(address, size, &for_host, 1));
    TRY(cuMemGetAccess(&access, &host, address));
    SHOW(access);
    TRY(cuPointerGetAttribute(&kind, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address));
    SHOW(kind);
    if (access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE) {
      int* word = reinterpret_cast<int*>(address);
      *word = 41;
      LAUNCH(add_one<<<1, 1>>>(word));
      SHOW(*word);
      SHOW(fetch(word));
    }
    TRY(cuMemUnmap(address, size));
    TRY(cuMemRelease(handle));
    TRY(cuMemAddressFree(address, size));
  }
}
