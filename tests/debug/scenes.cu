// One kernel for each argument. Tests find lines by the comments at their ends.
#include <cuda_fp16.h>

#include <cstdio>
#include <cstring>

enum Colour { Red, Green };
struct Base {
  int id;
};
struct Particle : Base {
  float position[2];
  unsigned flags : 3;
  Colour colour;
  __device__ float energy(float mass) const {
    return mass * position[0];  // energy
  }
};

__device__ int counter = 4;
__constant__ float weights[2] = {0.5f, 2};

namespace tools {
__device__ __forceinline__ int twice(int x) {
  int doubled = x * 2;  // twice
  return doubled;
}
}  // namespace tools

__device__ __noinline__ int factorial(int n) {
  if (n < 2) {
    return 1;  // bottom
  }
  int rest = factorial(n - 1);  // recurse
  return n * rest;              // unwind
}

template <class T>
__global__ void values(T* out, Particle given) {
  extern __shared__ int dynamic[];
  int i = threadIdx.x;  // first
  Particle own = given;
  __half small = __float2half(1.5f);
  const char* text = "hi";
  dynamic[i] = tools::twice(i);  // inlined call
  int choice = 0;
  if (i % 2 == 0) {
    choice = 10;  // even
  } else {
    out[i] = choice;  // odd
    choice = 20;
  }
  int product = factorial(4);  // real call
  out[i] = own.energy(weights[1]) + product + choice + counter + dynamic[i] + text[0] - 'h' +
           int(__half2float(small));
}

__global__ void add_one(int* data, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] += 1;  // increment
  if (i == n) {
    printf("at the edge\n");
    data[i + (1 << 28)] = 0;  // wild
  }
}

__global__ void race(int* out) {
  __shared__ int slots[64];
  slots[threadIdx.x] = threadIdx.x;
  __syncthreads();
  if (threadIdx.x == 40) slots[3] = 0;
  if (threadIdx.x == 45) out[0] = slots[3];  // racy
}

__global__ void stuck() {
  if (threadIdx.x < 32) {
    asm volatile("bar.sync 1, 64;");  // first barrier
  } else {
    asm volatile("bar.sync 2, 64;");  // second barrier
  }
}

__global__ void endless(int* out) {
  unsigned x = 1;
  while (x != 0) x += 2 * out[1] + 2;  // spin
  out[0] = x;
}

__global__ void unrepeatable(int* out) {
  long long now = clock64();
  int* memory = static_cast<int*>(malloc(sizeof(int)));  // allocate
  printf("printed once\n");
  out[0] = now != 0 && memory != nullptr;  // use
  free(memory);
}

int main(int, char** words) {
  int* data;
  cudaMallocManaged(&data, 4096 * sizeof(int));
  memset(data, 0, 4096 * sizeof(int));
  const auto is = [&](const char* name) { return strcmp(words[1], name) == 0; };
  if (is("values")) values<<<1, 8, 8 * sizeof(int)>>>(data, Particle{{7}, {1.5f, 2}, 5, Green});
  if (is("fault")) add_one<<<64, 64>>>(data, 4000);
  if (is("race")) race<<<1, 64>>>(data);
  if (is("stuck")) stuck<<<1, 64>>>();
  if (is("endless")) {
    printf("launching\n");
    fflush(stdout);
    endless<<<1, 32>>>(data);
  }
  if (is("unrepeatable")) unrepeatable<<<1, 1>>>(data);
  for (int i = 0; is("streams") && i < 3; ++i) {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    add_one<<<2, 32, 0, stream>>>(data + 64 * i, -1);
    add_one<<<2, 32, 0, stream>>>(data + 64 * i, -1);
  }
  const cudaError_t error = cudaDeviceSynchronize();
  printf("%s %d\n", cudaGetErrorName(error), error == cudaSuccess ? data[0] : 0);
  cudaFree(data);
}
