// A reduction as textbooks of Kepler's time wrote it, with the calls and fields of that time.
#include <cstdio>

__global__ void reduce(int* sums) {
  __shared__ int partial[128];
  const int t = threadIdx.x;
  partial[t] = t;
  __syncthreads();
  if (t < 64) partial[t] += partial[t + 64];
  __syncthreads();
  if (t >= 32) return;
  volatile int* in_step = partial;
  for (int distance = 32; distance > 0; distance /= 2) in_step[t] += in_step[t + distance];

  int value = t;
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_down(value, distance);
  const int odd = __popc(__ballot(t % 2));
  if (t == 0) sums[0] = in_step[0], sums[1] = value, sums[2] = odd;
}

int main() {
  int *device, sums[3] = {};
  cudaMalloc(&device, sizeof sums);
  reduce<<<1, 128>>>(device);
  const cudaError_t launch = cudaGetLastError();
  printf("%s\n", cudaGetErrorName(launch));
  if (launch != cudaSuccess) return 0;
  cudaThreadSynchronize();
  cudaMemcpy(sums, device, sizeof sums, cudaMemcpyDeviceToHost);
  cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, 0);
  printf("%d %d %d, clock %s\n", sums[0], sums[1], sums[2],
         properties.clockRate > 0 ? "known" : "unknown");
}
