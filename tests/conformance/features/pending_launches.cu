// nvcc: -arch=sm_90 -rdc=true
// How many launches a kernel may have pending.
#include <cstdio>

struct Counts {
  int run, refused;
};

__global__ void child(Counts* counts) { atomicAdd(&counts->run, 1); }

__global__ void parent(Counts* counts, int launches, bool at_tail) {
  for (int i = 0; i < launches; ++i) {
    child<<<1, 1, 0, at_tail ? cudaStreamTailLaunch : nullptr>>>(counts);
    if (cudaGetLastError() == cudaErrorLaunchPendingCountExceeded) atomicAdd(&counts->refused, 1);
  }
}

Counts attempt(int threads, int launches, bool at_tail) {
  Counts *counts, result;
  cudaMalloc(&counts, sizeof result);
  cudaMemset(counts, 0, sizeof result);
  parent<<<1, threads>>>(counts, launches, at_tail);
  cudaMemcpy(&result, counts, sizeof result, cudaMemcpyDefault);
  return result;
}

int main() {
  cudaDeviceSetLimit(cudaLimitDevRuntimePendingLaunchCount, 100);
  printf("one thread: %d run\n", attempt(1, 300, false).run);
  printf("few threads: %d run\n", attempt(64, 1, false).run);
  printf("many threads: over half refused: %d\n", attempt(1024, 1, false).refused > 512);
  const Counts tails = attempt(1, 300, true);
  printf("at the tail: %d run, %d refused\n", tails.run, tails.refused);
}
