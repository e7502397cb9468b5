// Plain C++ that names a kernel, as it can with nvcc's objects.
#include <cuda_runtime.h>

#include <cstdio>

void fill(int* out);
void set_factor(int value);

int main() {
  int *device, result = 0;
  cudaMalloc(&device, sizeof result);
  set_factor(7);
  void* arguments[] = {&device};
  cudaLaunchKernel(reinterpret_cast<void*>(fill), 1, 1, arguments, 0, nullptr);
  cudaMemcpy(&result, device, sizeof result, cudaMemcpyDeviceToHost);
  printf("%d\n", result);
}
