// Which calls wait for a kernel that is running.
// nvcc: -arch=sm_90 -lcuda
#include <vector>

#include "driver.h"

constexpr size_t kMiB = 1 << 20;

struct Signals {
  volatile int has_begun, may_end;
  int lost_updates;
};

__device__ unsigned long long now() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %globaltimer;" : "=l"(time));
  return time;
}

// It counts all the while, in memory that the calls may have to move.
__global__ void hold(Signals* signals, unsigned* counter, unsigned long long nanoseconds) {
  const unsigned long long start = now();
  signals->has_begun = 1;
  for (unsigned expected = *counter; !signals->may_end && now() - start < nanoseconds; ++expected) {
    if (atomicAdd(counter, 1) != expected) ++signals->lost_updates;
  }
}

__global__ void increment(int* word) { ++*word; }

cudaStream_t busy, other;
Signals* signals;
unsigned* counter;

// A call that should return gets ample time for it. For one that should wait, the kernel soon ends.
#define RETURNS(...) probe(#__VA_ARGS__, 20'000'000'000, [&] { MUST(__VA_ARGS__); })
#define WAITS(...) probe(#__VA_ARGS__, 50'000'000, [&] { MUST(__VA_ARGS__); })

template <class Call>
void probe(const char* what, unsigned long long nanoseconds, Call call) {
  signals->has_begun = signals->may_end = 0;
  hold<<<1, 1, 0, busy>>>(signals, counter, nanoseconds);
  while (!signals->has_begun && cudaStreamQuery(busy) == cudaErrorNotReady) {
  }
  call();
  printf("%s: %s\n", what, cudaStreamQuery(busy) == cudaSuccess ? "waits" : "returns");
  signals->may_end = 1;
  MUST(cudaDeviceSynchronize());
}

void allocations() {
  int *memory, *total = device_zeros<int>();
  cudaIpcMemHandle_t handle;
  RETURNS(cudaIpcGetMemHandle(&handle, counter));
  RETURNS(cudaMalloc(&memory, 4));
  RETURNS(cudaFreeAsync(memory, busy));
  cudaPointerAttributes attributes;
  MUST(cudaPointerGetAttributes(&attributes, memory));
  SHOW(attributes.type);
  MUST(cudaMalloc(&memory, 4));
  WAITS(cudaFree(memory));

  RETURNS(cudaMallocAsync(&memory, 4, other));
  RETURNS(cudaFree(memory));
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  MUST(cudaStreamBeginCapture(other, cudaStreamCaptureModeGlobal));
  MUST(cudaMallocAsync(&memory, 4, other));
  increment<<<1, 1, 0, other>>>(total);
  MUST(cudaStreamEndCapture(other, &graph));
  MUST(cudaGraphInstantiate(&executable, graph));
  MUST(cudaGraphLaunch(executable, other));
  MUST(cudaStreamSynchronize(other));
  RETURNS(cudaFree(memory));
  RETURNS(cudaGraphLaunch(executable, other));
  SHOW(fetch(total));

  CUdeviceptr address;
  CUmemGenericAllocationHandle physical;
  CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  MUST(cuMemAddressReserve(&address, 2 * kMiB, 0, 0, 0));
  MUST(cuMemCreate(&physical, 2 * kMiB, &properties, 0));
  RETURNS(cuMemMap(address, 2 * kMiB, 0, physical, 0));
  RETURNS(cuMemUnmap(address, 2 * kMiB));
}

void copies() {
  std::vector<char> pageable(32 * kMiB);
  char *device = device_zeros<char>(32 * kMiB), *pinned;
  MUST(cudaMallocHost(&pinned, 8));
  RETURNS(cudaMemcpyAsync(device, pageable.data(), 32 * kMiB, cudaMemcpyDefault, busy));
  RETURNS(cudaMemcpyAsync(pinned, device, 4, cudaMemcpyDefault, busy));
  WAITS(cudaMemcpyAsync(pageable.data(), device, 4, cudaMemcpyDefault, busy));
  WAITS(cudaMemcpyAsync(pinned, pinned + 4, 4, cudaMemcpyDefault, busy));
  WAITS(cudaFreeHost(pinned));
}

int main() {
  counter = device_zeros<unsigned>();
  MUST(cudaMallocHost(&signals, sizeof(Signals)));
  signals->lost_updates = 0;
  MUST(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
  MUST(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  allocations();
  copies();
  WAITS(cudaDeviceSetLimit(cudaLimitStackSize, 2048));
  SHOW(signals->lost_updates);
}
