// Code that nvcc takes and plain clang does not, or compiles to something else.
#include <cstdio>

struct Counter {
  int value = 5;
  __device__ ~Counter() {}
};

struct alignas(16) Wide {
  unsigned long long low, high;
};

template <int kCount>
__device__ int count_in_shared() {
  __shared__ Counter counters[kCount], total;
  if (threadIdx.x == 0) total.value = 0;
  counters[threadIdx.x].value = threadIdx.x;
  __syncthreads();
  const auto add = [=] { atomicAdd(&total.value, counters[kCount - 1 - threadIdx.x].value); };
  add();
  __syncthreads();
  return total.value;
}

__global__ void __maxnreg__(40) language(int* out) {
  const auto thread = threadIdx;
  const int sum = count_in_shared<32>();
  if (thread.x == 31) printf("shared: %d, thread %u\n", sum, thread.x);
  __nv_atomic_fetch_add(out, 2, __NV_ATOMIC_ACQ_REL, __NV_THREAD_SCOPE_DEVICE);
}

__global__ void intrinsics(int* out, float4* vector, Wide* wide, float two) {
  __stcg(vector, make_float4(1, 2, 3, 4));
  __stwb(reinterpret_cast<char*>(out + 1), static_cast<char>(-3));
  printf("cache operators: %g %d\n", __ldca(vector).w,
         __ldlu(reinterpret_cast<signed char*>(out + 1)));
  printf("atomics: %d\n", __nv_atomic_load_n(out, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_DEVICE));
  atomicExch(wide, Wide{1, 2});
  const Wide old = atomicCAS(wide, Wide{1, 2}, Wide{3, 4});
  printf("128 bits: %llu %llu, then %llu\n", old.low, old.high, wide->high);
  unsigned lane;
  asm("mov.u32 %0, %laneid;" : "=r"(lane));
  printf("lane %u, bytes swapped %08x\n", lane, __nv_bswap32(*out));
  unsigned roots = 0;
  for (int i = 0; i < 1000; ++i) roots += __float_as_uint(sqrtf(two + i));
  printf("square roots: %08x\n", roots);
}

__global__ void early() { printf("from a global constructor\n"); }

struct Early {
  Early() {
    early<<<1, 1>>>();
    cudaDeviceSynchronize();
  }
} launched_early;

int main() {
  char* memory;
  cudaMalloc(&memory, 64);
  cudaMemset(memory, 0, 64);
  int* out = reinterpret_cast<int*>(memory);
  int threads = max(16, min(32u, 64u));
  dim3 block{threads, 1};
  // clang-format off
  language << <1, block >> > (out);
  // clang-format on
  intrinsics<<<1, 1>>>(out, reinterpret_cast<float4*>(memory + 16),
                       reinterpret_cast<Wide*>(memory + 32), 2);
  printf("%s, %g\n", cudaGetErrorName(cudaDeviceSynchronize()), max(1.5f, 2.25));
}
