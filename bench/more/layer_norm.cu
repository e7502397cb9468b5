// Layer normalization of f16 rows, a block for each. Sums are in f32, and meet in shared memory.
#define BLOCK 128

#ifdef __CUDACC__
#include <cuda_fp16.h>

#define LOAD(row, i) __half2float((row)[i])
#define STORE(row, i, value) ((row)[i] = __float2half(value))

__device__ float block_sum(float value, float* sums) {
  for (int mask = 16; mask > 0; mask >>= 1) value += __shfl_xor_sync(~0u, value, mask);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  value = 0.0f;
  for (int warp = 0; warp < BLOCK / 32; ++warp) value += sums[warp];
  __syncthreads();
  return value;
}
#else
#define LOAD(row, i) vload_half(i, row)
#define STORE(row, i, value) vstore_half(value, i, row)

__device__ float block_sum(float value, __local float* sums) {
  int t = threadIdx.x;
  sums[t] = value;
  __syncthreads();
  for (int step = BLOCK / 2; step > 0; step >>= 1) {
    if (t < step) sums[t] += sums[t + step];
    __syncthreads();
  }
  value = sums[0];
  __syncthreads();
  return value;
}
#endif

__global__ void layer_norm(GLOBAL const half* in, GLOBAL const half* gain, GLOBAL const half* bias,
                           GLOBAL half* out, int columns) {
  __shared__ float sums[BLOCK];
  in += blockIdx.x * columns;
  out += blockIdx.x * columns;

  float sum = 0.0f, squares = 0.0f;
  for (int i = threadIdx.x; i < columns; i += BLOCK) sum += LOAD(in, i);
  float mean = block_sum(sum, sums) / columns;
  for (int i = threadIdx.x; i < columns; i += BLOCK) {
    float deviation = LOAD(in, i) - mean;
    squares += deviation * deviation;
  }
  float scale = rsqrtf(block_sum(squares, sums) / columns + 1e-5f);
  for (int i = threadIdx.x; i < columns; i += BLOCK)
    STORE(out, i, (LOAD(in, i) - mean) * scale * LOAD(gain, i) + LOAD(bias, i));
}
EXPORT(layer_norm)
