// Adds two vectors with many blocks: one thread for each element.
//
//   softwarp run examples/vector_add.cu

#include <vector>

#include "check.h"

__global__ void vector_add(const float* a, const float* b, float* sum, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) sum[i] = a[i] + b[i];  // the last block has threads to spare
}

int main() {
  constexpr int kCount = 1'000'000;
  constexpr int kThreads = 256;
  constexpr int kBlocks = (kCount + kThreads - 1) / kThreads;
  constexpr size_t kBytes = kCount * sizeof(float);

  std::vector<float> a(kCount), b(kCount), sum(kCount);
  for (int i = 0; i < kCount; ++i) {
    a[i] = i;
    b[i] = 2.0f * i;
  }

  float *device_a, *device_b, *device_sum;
  CHECK(cudaMalloc(&device_a, kBytes));
  CHECK(cudaMalloc(&device_b, kBytes));
  CHECK(cudaMalloc(&device_sum, kBytes));
  CHECK(cudaMemcpy(device_a, a.data(), kBytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(device_b, b.data(), kBytes, cudaMemcpyHostToDevice));

  vector_add<<<kBlocks, kThreads>>>(device_a, device_b, device_sum, kCount);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(sum.data(), device_sum, kBytes, cudaMemcpyDeviceToHost));
  for (float* buffer : {device_a, device_b, device_sum}) CHECK(cudaFree(buffer));

  int wrong = 0;
  for (int i = 0; i < kCount; ++i) wrong += sum[i] != a[i] + b[i];
  cudaDeviceProp device;
  CHECK(cudaGetDeviceProperties(&device, 0));
  std::printf("%s added %d elements in %d blocks: %d wrong\n", device.name, kCount, kBlocks, wrong);
  return wrong != 0;
}
