// The ranges and handle types that pointers report, for each way to get memory.
// nvcc: -arch=sm_90 -lcuda
#include "driver.h"

constexpr size_t kPage = 2 << 20;
constexpr auto kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

// Addresses count from `origin`. An attribute that fails shows its error.
void ask(const char* label, CUpointer_attribute which, CUdeviceptr at, CUdeviceptr origin = 0) {
  unsigned long long value = 0;
  const CUresult result = cuPointerGetAttribute(&value, which, at);
  if (result != CUDA_SUCCESS) {
    printf(" %s %s", label, result_name(result));
  } else {
    printf(" %s %lld", label, static_cast<long long>(value - origin));
  }
}

void describe(const char* label, CUdeviceptr at, CUdeviceptr origin, bool is_mapping = false) {
  printf("%s:", label);
  ask("start", CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, at, origin);
  ask("size", CU_POINTER_ATTRIBUTE_RANGE_SIZE, at);
  if (is_mapping) {
    ask("mapping", CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, at, origin);
    ask("size", CU_POINTER_ATTRIBUTE_MAPPING_SIZE, at);
    ask("pointer", CU_POINTER_ATTRIBUTE_DEVICE_POINTER, at, origin);
  }
  ask("handles", CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, at);
  ask("mapped", CU_POINTER_ATTRIBUTE_MAPPED, at);
  ask("access", CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, at);
  CUdeviceptr base;
  size_t size;
  const CUresult result = cuMemGetAddressRange(&base, &size, at);
  if (result != CUDA_SUCCESS) {
    printf(" range %s\n", result_name(result));
  } else {
    printf(" range %lld %zu\n", static_cast<long long>(base - origin), size);
  }
}

int main() {
  use_primary_context();
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED, kDescriptor};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr reserved;
  CUmemGenericAllocationHandle shareable, plain;
  MUST(cuMemAddressReserve(&reserved, 4 * kPage, 0, 0, 0));
  MUST(cuMemCreate(&shareable, kPage, &properties, 0));
  properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_NONE;
  MUST(cuMemCreate(&plain, kPage, &properties, 0));
  MUST(cuMemMap(reserved + kPage, kPage, 0, shareable, 0));
  MUST(cuMemMap(reserved + 2 * kPage, kPage, 0, plain, 0));
  describe("closed", reserved + kPage + 8, reserved, true);
  MUST(cuMemSetAccess(reserved + kPage, 2 * kPage, &access, 1));
  describe("shareable", reserved + kPage + 8, reserved, true);
  describe("private", reserved + 2 * kPage + 8, reserved, true);
  describe("only reserved", reserved + 8, reserved, true);

  CUdeviceptr address;
  MUST(cuMemAlloc(&address, 1000));
  describe("cuMemAlloc", address + 8, address);
  unsigned long long all_bits = ~0ULL;
  MUST(cuPointerGetAttribute(&all_bits, CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, address));
  SHOW(all_bits);
  MUST(cuMemAllocAsync(&address, 1000, nullptr));
  describe("default pool", address + 8, address);
  CUmemoryPool pool;
  const CUmemPoolProps pool_properties{CU_MEM_ALLOCATION_TYPE_PINNED, kDescriptor,
                                       properties.location};
  MUST(cuMemPoolCreate(&pool, &pool_properties));
  MUST(cuMemAllocFromPoolAsync(&address, 1000, pool, nullptr));
  describe("shareable pool", address + 8, address);
}
