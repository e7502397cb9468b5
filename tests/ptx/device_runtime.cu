// nvcc: -arch=sm_90 -rdc=true
// The calls that kernels make, beyond plain launches. The expected output follows the programming
// guide; it was not recorded on a GPU.
#include <cstdio>

__device__ int from[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}};
__device__ int to[2][4];
__device__ int* scratch;

__global__ void show(const char* label) {
  printf("%s:", label);
  for (int i = 0; i < 8; ++i) printf(" %d", to[i / 4][i % 4]);
  printf("\n");
}

__global__ void nothing() {}

__global__ void errors() {
  if (threadIdx.x == 1) nothing<<<1, 2000>>>();
  __syncthreads();
  if (threadIdx.x == 0) printf("another thread: %s\n", cudaGetErrorName(cudaGetLastError()));
  __syncthreads();
  if (threadIdx.x == 0) return;
  printf("peek: %s\n", cudaGetErrorName(cudaPeekAtLastError()));
  printf("get: %s\n", cudaGetErrorName(cudaGetLastError()));
  printf("again: %s\n", cudaGetErrorString(cudaGetLastError()));
  void* memory;
  printf("over the heap: %s\n", cudaGetErrorName(cudaMalloc(&memory, 1 << 30)));
}

__global__ void release() { printf("free: %d\n", cudaFree(scratch)); }

__global__ void transfers() {
  cudaStream_t first, second;
  cudaEvent_t copied;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  cudaEventCreateWithFlags(&copied, cudaEventDisableTiming);
  cudaMalloc(&scratch, sizeof from);
  cudaMemcpyAsync(scratch, from, sizeof from, cudaMemcpyDeviceToDevice, first);
  cudaEventRecord(copied, first);
  cudaStreamWaitEvent(second, copied, 0);
  cudaMemsetAsync(to, 0xff, sizeof to, second);
  cudaMemcpy2DAsync(&to[0][1], 16, scratch, 16, 8, 2, cudaMemcpyDeviceToDevice, second);
  show<<<1, 1, 0, second>>>("2D copy");
  cudaMemset3DAsync({to, 16, 16, 1}, 0, {4, 1, 2}, second);
  show<<<1, 1, 0, second>>>("3D fill");
  cudaEventDestroy(copied);
  cudaStreamDestroy(first);
  cudaStreamDestroy(second);
  release<<<1, 1, 0, cudaStreamTailLaunch>>>();
}

__global__ void __launch_bounds__(96) bounded() {}

__global__ void queries() {
  int device = -1, warp = 0;
  size_t pending = 0;
  cudaFuncAttributes attributes;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&warp, cudaDevAttrWarpSize, device);
  cudaDeviceGetLimit(&pending, cudaLimitDevRuntimePendingLaunchCount);
  cudaFuncGetAttributes(&attributes, bounded);
  printf("device %d, warp %d, pending %d, threads %d\n", device, warp, int(pending),
         attributes.maxThreadsPerBlock);
}

// Longer than the limit of pending launches.
__global__ void chain(int count) {
  if (count == 3000) {
    printf("chain of %d\n", count);
  } else {
    chain<<<1, 1, 0, cudaStreamTailLaunch>>>(count + 1);
  }
}

int main() {
  errors<<<1, 2>>>();
  transfers<<<1, 1>>>();
  queries<<<1, 1>>>();
  chain<<<1, 1>>>(1);
  return cudaDeviceSynchronize();
}
