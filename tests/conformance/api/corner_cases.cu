// Rarer questions to the runtime: limits, callbacks, the heap, clusters, and a reset after a fault.
#include "common.h"

__global__ void empty() {}
__global__ void allocate(void** block) { *block = malloc(16); }
__global__ void store(int* target) { *target = 1; }
__global__ void __cluster_dims__(2, 1, 1) in_pairs() {}

size_t limit_after(cudaLimit which, size_t value) {
  MUST(cudaDeviceSetLimit(which, value));
  MUST(cudaDeviceGetLimit(&value, which));
  return value;
}

void limits() {
  SHOW(limit_after(cudaLimitMallocHeapSize, 1));
  SHOW(limit_after(cudaLimitMallocHeapSize, 5'000'001));
  SHOW(limit_after(cudaLimitPrintfFifoSize, 1));
  SHOW(limit_after(cudaLimitPrintfFifoSize, 5'000'001));
  SHOW(limit_after(cudaLimitStackSize, 1));
  SHOW(limit_after(cudaLimitStackSize, 1024));
  TRY(cudaDeviceSetLimit(cudaLimitStackSize, 400 << 10));
  TRY(cudaDeviceSetLimit(cudaLimitStackSize, 512 << 10));
  TRY(cudaDeviceSetLimit(cudaLimitMaxL2FetchGranularity, 256));
  TRY(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, 1 << 30));
}

void calls_from_a_host_function(void*) {
  int value;
  void* pointer;
  TRY(cudaGetDevice(&value));
  TRY(cudaDeviceGetAttribute(&value, cudaDevAttrWarpSize, 0));
  TRY(cudaMalloc(&pointer, 4));
}

void memory() {
  void** slot = device_zeros<void*>();
  LAUNCH(allocate<<<1, 1>>>(slot));
  void* block = fetch(slot);
  char host[16];
  TRY(cudaMemcpy(host, block, 16, cudaMemcpyDeviceToHost));
  TRY(cudaFree(block));

  char* pinned;
  MUST(cudaMallocHost(&pinned, 16));
  TRY(cudaMemcpy(pinned, host, 16, cudaMemcpyHostToDevice));
  TRY(cudaMemcpy(slot, pinned, 8, cudaMemcpyDeviceToDevice));
  TRY(cudaMemcpy(slot, pinned + 12, 8, cudaMemcpyHostToDevice));
  TRY(cudaHostUnregister(pinned));
  TRY(cudaMemAdvise(slot, 8, cudaMemAdviseSetReadMostly, {cudaMemLocationTypeDevice, 0}));
  TRY(cudaMemPrefetchAsync(slot, 8, {cudaMemLocationTypeDevice, 0}, 0));
  TRY(cudaMemGetInfo(nullptr, nullptr));

  char* pages = static_cast<char*>(aligned_alloc(4096, 8192));
  MUST(cudaHostRegister(pages, 4096, 0));
  TRY(cudaMemcpy(device_zeros<char>(8192), pages, 8192, cudaMemcpyHostToDevice));
  MUST(cudaHostUnregister(pages));
  free(pages);
}

void clusters() {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {4, 1, 1};
  const cudaLaunchConfig_t config{dim3(16), dim3(32), 0, nullptr, &attribute, 1};
  int size;
  TRY(cudaLaunchKernelEx(&config, in_pairs));
  TRY(cudaFuncSetAttribute(in_pairs, cudaFuncAttributeRequiredClusterWidth, 4));
  TRY(cudaOccupancyMaxPotentialClusterSize(&size, empty, &config));
  SHOW(size);
  attribute.val.clusterDim = {16, 1, 1};
  TRY(cudaFuncSetAttribute(empty, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  TRY(cudaLaunchKernelEx(&config, empty));
  attribute.val.clusterDim = {0, 0, 0};
  TRY(cudaLaunchKernelEx(&config, empty));
  attribute.id = cudaLaunchAttributeID(999);
  TRY(cudaLaunchKernelEx(&config, empty));
}

void after_a_fault() {
  cudaEvent_t event;
  MUST(cudaEventCreate(&event));
  cudaFuncAttributes attributes;
  cudaPointerAttributes pointer;
  size_t bytes;
  LAUNCH(store<<<1, 1>>>(nullptr));
  TRY(cudaSetDevice(0));
  TRY(cudaMemGetInfo(&bytes, &bytes));
  TRY(cudaFuncGetAttributes(&attributes, empty));
  TRY(cudaPointerGetAttributes(&pointer, &bytes));
  TRY(cudaEventDestroy(event));
  TRY(cudaFree(nullptr));
  TRY(cudaDeviceReset());
  LAUNCH(empty<<<1, 1>>>());
  TRY(cudaSetDevice(0));
  TRY(cudaDeviceReset());
  LAUNCH(empty<<<1, 1>>>());
}

int main() {
  limits();
  MUST(cudaLaunchHostFunc(nullptr, calls_from_a_host_function, nullptr));
  MUST(cudaDeviceSynchronize());
  memory();
  clusters();
  after_a_fault();
}
