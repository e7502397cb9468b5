// Uses a __managed__ and a __device__ variable on every GPU, and calls CUDA while it exits.
#include <cstdio>

__managed__ int total = 100;
__device__ int launches;

__global__ void add(int amount) { total += amount + launches++; }

struct LastWords {
  ~LastWords() { printf("at exit: %s\n", cudaGetErrorName(cudaFree(memory))); }
  void* memory = nullptr;
} last_words;

int main() {
  int count = 0;
  cudaGetDeviceCount(&count);
  cudaFuncAttributes attributes;
  if (cudaFuncGetAttributes(&attributes, add) != cudaSuccess) return 1;
  total += 1;
  for (int device = 0; device < count; ++device) {
    cudaSetDevice(device);
    add<<<1, 1>>>(10);
    add<<<1, 1>>>(10);
    const cudaError_t error = cudaGetLastError();
    cudaDeviceSynchronize();
    int copy = 0;
    cudaMemcpyFromSymbol(&copy, total, sizeof copy);
    printf("device %d: %s, total %d, copy %d\n", device, cudaGetErrorName(error), total, copy);
  }
  add<<<1, 1025>>>(0);
  printf("too large: %s\n", cudaGetErrorName(cudaGetLastError()));
  cudaMalloc(&last_words.memory, 4);
}
