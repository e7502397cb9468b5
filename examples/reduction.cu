// Sums an array at three levels: shuffles within a warp, shared memory within a block, and an
// atomic addition across blocks.
//
//   softwarp run examples/reduction.cu

#include <numeric>
#include <vector>

#include "check.h"

constexpr int kThreads = 256;
constexpr int kWarps = kThreads / 32;

// Leaves the warp's total in lane 0.
__device__ int warp_sum(int value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value += __shfl_down_sync(0xffffffff, value, distance);
  return value;
}

__global__ void sum(const int* numbers, int count, int* total) {
  __shared__ int warp_totals[kWarps];
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;

  // A stride of one grid lets any number of blocks cover the array.
  int value = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    value += numbers[i];

  value = warp_sum(value);
  if (lane == 0) warp_totals[warp] = value;
  __syncthreads();

  if (warp == 0) {
    value = warp_sum(lane < kWarps ? warp_totals[lane] : 0);
    if (lane == 0) atomicAdd(total, value);
  }
}

int main() {
  constexpr int kCount = 1'000'000;
  std::vector<int> numbers(kCount);
  for (int i = 0; i < kCount; ++i) numbers[i] = i % 100;

  int *device_numbers, *device_total;
  CHECK(cudaMalloc(&device_numbers, kCount * sizeof(int)));
  CHECK(cudaMalloc(&device_total, sizeof(int)));
  CHECK(cudaMemcpy(device_numbers, numbers.data(), kCount * sizeof(int), cudaMemcpyHostToDevice));
  CHECK(cudaMemset(device_total, 0, sizeof(int)));  // cudaMalloc does not clear memory

  sum<<<128, kThreads>>>(device_numbers, kCount, device_total);
  CHECK(cudaGetLastError());
  int total = 0;
  CHECK(cudaMemcpy(&total, device_total, sizeof total, cudaMemcpyDeviceToHost));
  CHECK(cudaFree(device_numbers));
  CHECK(cudaFree(device_total));

  const int expected = std::accumulate(numbers.begin(), numbers.end(), 0);
  std::printf("the GPU's sum is %d, and the CPU's %d\n", total, expected);
  return total != expected;
}
