// Recursion that fits the stack limit works, and recursion beyond it poisons the context.
#include "sticky.h"

__device__ __noinline__ int descend(int depth) {
  volatile int frame[32];
  frame[depth % 32] = depth;
  return depth == 0 ? 0 : descend(depth - 1) + frame[depth % 32];
}

__global__ void recurse(int* result, int depth) { *result = descend(depth); }

int main() {
  MUST(cudaDeviceSetLimit(cudaLimitStackSize, 32 << 10));
  int* sum = device_zeros<int>();
  LAUNCH(recurse<<<2, 64>>>(sum, 100));
  SHOW(fetch(sum));
  probe_after([](int* device) { recurse<<<2, 64>>>(device, 100'000); });
}
