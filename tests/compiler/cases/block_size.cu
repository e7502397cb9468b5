// With __block_size__, a launch counts clusters, and its second argument does not matter.
#include <cstdio>

__device__ unsigned threads;

__device__ void count() {
  if (atomicAdd(&threads, 1) == 0)
    printf("%u blocks of %u x %u, ", gridDim.x, blockDim.x, blockDim.y);
}

__block_size__((64, 1, 1), (2, 1, 1)) __global__ void paired() { count(); }

template <int kRows>
__block_size__((16, kRows, 1)) __global__ void single() {
  count();
}

void show() {
  const cudaError_t status = cudaDeviceSynchronize();
  unsigned total = 0;
  const unsigned zero = 0;
  cudaMemcpyFromSymbol(&total, threads, sizeof total);
  cudaMemcpyToSymbol(threads, &zero, sizeof zero);
  printf("%u threads, %s\n", total, cudaGetErrorName(status));
}

int main() {
  paired<<<3, 64>>>();
  show();
  paired<<<4>>>();
  show();
  single<2><<<4, 1>>>();
  show();
}
