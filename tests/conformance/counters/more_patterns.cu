// Small kernels at the edges of the counting rules: widths, masks, generic pointers, contraction.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include "support.h"

constexpr int kBlocks = 4;
constexpr int kThreads = 96;

__device__ __forceinline__ int globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __noinline__ float readThrough(const float* pointer) { return *pointer; }

__constant__ float weights[32];

extern "C" {

__global__ void global_shorts_reversed(const short* in, short* out) {
  out[globalIndex()] = in[1000 - 3 * globalIndex()];
}

__global__ void global_double2_stride_3(const double2* in, double2* out) {
  out[3 * globalIndex()] = __ldg(&in[3 * globalIndex() + 1]);
}

__global__ void global_pairs_share(const float2* in, float2* out) {
  out[globalIndex()] = in[globalIndex() / 2 * 5];
}

__global__ void global_two_rows_broadcast(const float* in, float* out) {
  out[globalIndex()] = in[threadIdx.x / 4 * 64];
}

__global__ void global_masked_by_data(const int* keys, float* out) {
  if (keys[globalIndex()] % 3 == 0) out[keys[globalIndex()]] = 1;
}

__global__ void global_predicated(const float* in, float* out) {
  float x = 1;
  asm("{.reg .pred p; setp.lt.u32 p, %2, 40; @p ld.global.f32 %0, [%1]; @p add.f32 %0, %0, %0;}"
      : "+f"(x)
      : "l"(in + globalIndex()), "r"(threadIdx.x));
  out[globalIndex()] = x;
}

__global__ void generic_mixed(const float* in, float* out) {
  __shared__ float tile[2 * kThreads];
  tile[2 * threadIdx.x] = in[globalIndex()];
  __syncthreads();
  out[globalIndex()] = readThrough(threadIdx.x < 48 ? &tile[2 * threadIdx.x] : &in[threadIdx.x]);
}

__global__ void shared_bytes(const char* in, char* out) {
  __shared__ char tile[kThreads * 16];
  tile[threadIdx.x * 16] = in[globalIndex()];
  __syncthreads();
  out[globalIndex()] = tile[threadIdx.x / 2 * 32];
}

__global__ void shared_128_bit_stride_2(const float4* in, float4* out) {
  extern __shared__ float4 quads[];
  quads[2 * threadIdx.x] = in[globalIndex()];
  __syncthreads();
  out[globalIndex()] = quads[2 * (threadIdx.x ^ 5)];
}

__global__ void shared_atomic_increment(const int* keys, int* out) {
  __shared__ int bins[kThreads];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicAdd(&bins[keys[globalIndex()] % kThreads], 1);
  __syncthreads();
  out[globalIndex()] = bins[threadIdx.x];
}

__global__ void shared_atomic_max(const int* keys, int* out) {
  __shared__ int bins[kThreads];
  bins[threadIdx.x] = 0;
  __syncthreads();
  atomicMax(&bins[keys[globalIndex()] % 8], keys[globalIndex()]);
  __syncthreads();
  out[globalIndex()] = bins[threadIdx.x];
}

__global__ void shared_atomic_one_address(const int* keys, int* out) {
  __shared__ int total;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, keys[globalIndex()]);
  __syncthreads();
  out[globalIndex()] = total;
}

__global__ void shared_matrix_load(const uint4* in, uint4* out) {
  __shared__ uint4 rows[4 * kThreads];
  rows[4 * threadIdx.x] = in[globalIndex()];
  __syncthreads();
  uint4 x;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w)
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(&rows[4 * threadIdx.x]))));
  out[globalIndex()] = x;
}

__global__ void shared_async_copy(const float4* in, float4* out) {
  __shared__ float4 tile[kThreads];
  __pipeline_memcpy_async(&tile[threadIdx.x], &in[globalIndex()], sizeof(float4));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  out[globalIndex()] = tile[threadIdx.x ^ 1];
}

__global__ void atomic_wide(const int* keys, unsigned long long* bins, double* sums) {
  atomicMax(&bins[keys[globalIndex()] % 50], keys[globalIndex()]);
  atomicAdd(&sums[threadIdx.x], 1.0);
}

__global__ void atomic_half(half2* sums) { atomicAdd(&sums[threadIdx.x], __float2half2_rn(1)); }

__global__ void flops_contracted(const float* in, float* out, float y) {
  const float x = in[globalIndex()];
  out[globalIndex()] = (x * y - 2.0f) * (3.0f - x * x) + __fmul_rn(x, 5.0f);
}

__global__ void flops_divergent(const int* keys, double* data, double y) {
  double x = data[globalIndex()];
#pragma unroll 1
  for (int left = keys[globalIndex()] % 7; left > 0; --left) x = (x - y) * x;
  data[globalIndex()] = x;
}

__global__ void flops_fast_math(float* data) {
  const float x = data[globalIndex()];
  data[globalIndex()] = __expf(x) + weights[threadIdx.x % 32];
}

}  // extern "C"

int main() {
  constexpr int kCount = 4096;
  Buffers buffers;
  const auto zeros = [&](auto zero) { return buffers.zeros<decltype(zero)>(kCount); };
  const int* keys = buffers.random<int>(kCount, kCount);
  float *in = zeros(float{}), *out = zeros(float{});
  int* counts = zeros(int{});

  global_shorts_reversed<<<2, kThreads>>>(zeros(short{}), zeros(short{}));
  global_double2_stride_3<<<kBlocks, kThreads>>>(zeros(double2{}), zeros(double2{}));
  global_pairs_share<<<kBlocks, kThreads>>>(zeros(float2{}), zeros(float2{}));
  global_two_rows_broadcast<<<kBlocks, kThreads>>>(in, out);
  global_masked_by_data<<<kBlocks, kThreads>>>(keys, out);
  global_predicated<<<kBlocks, kThreads>>>(in, out);
  generic_mixed<<<kBlocks, kThreads>>>(in, out);
  shared_bytes<<<kBlocks, kThreads>>>(zeros(char{}), zeros(char{}));
  shared_128_bit_stride_2<<<kBlocks, kThreads, 40000>>>(zeros(float4{}), zeros(float4{}));
  shared_atomic_increment<<<kBlocks, kThreads>>>(keys, counts);
  shared_atomic_max<<<kBlocks, kThreads>>>(keys, counts);
  shared_atomic_one_address<<<kBlocks, kThreads>>>(keys, counts);
  shared_matrix_load<<<kBlocks, kThreads>>>(zeros(uint4{}), zeros(uint4{}));
  shared_async_copy<<<kBlocks, kThreads>>>(zeros(float4{}), zeros(float4{}));
  atomic_wide<<<kBlocks, kThreads>>>(keys, zeros(0ULL), zeros(double{}));
  atomic_half<<<kBlocks, kThreads>>>(zeros(half2{}));
  flops_contracted<<<kBlocks, kThreads>>>(in, out, 0.5f);
  flops_divergent<<<kBlocks, kThreads>>>(keys, zeros(double{}), 0.5);
  flops_fast_math<<<kBlocks, kThreads>>>(out);
  return finish();
}
