// Prints the target of the code that runs, and the GPU's compute capability.
#include <cstdio>

__global__ void report(int* target) {
#ifdef __CUDA_ARCH__
  *target = __CUDA_ARCH__;
#endif
}

int main() {
  int *on_device, target = 0;
  cudaDeviceProp gpu;
  cudaGetDeviceProperties(&gpu, 0);
  cudaMalloc(&on_device, sizeof target);
  report<<<1, 1>>>(on_device);
  const cudaError_t error = cudaGetLastError();
  cudaMemcpy(&target, on_device, sizeof target, cudaMemcpyDeviceToHost);
  cudaFree(on_device);
  printf("%d on %d.%d\n", target, gpu.major, gpu.minor);
  return error == cudaSuccess ? 0 : error == cudaErrorNoKernelImageForDevice ? 1 : 2;
}
