// The smallest useful kernel: each thread adds one to its own element.
//
//   softwarp run examples/add_one.cu

#include "check.h"

__global__ void add_one(int* data) { data[threadIdx.x] += 1; }

int main() {
  constexpr int kCount = 8;
  int numbers[kCount] = {0, 10, 20, 30, 40, 50, 60, 70};

  // The GPU has its own memory, so the data goes there and comes back.
  int* on_device = nullptr;
  CHECK(cudaMalloc(&on_device, sizeof numbers));
  CHECK(cudaMemcpy(on_device, numbers, sizeof numbers, cudaMemcpyHostToDevice));

  add_one<<<1, kCount>>>(on_device);  // one block of eight threads
  CHECK(cudaGetLastError());          // a launch reports its error here

  // This copy waits for the kernel.
  CHECK(cudaMemcpy(numbers, on_device, sizeof numbers, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(on_device));

  for (const int number : numbers) std::printf("%d ", number);
  std::printf("\n");
}
