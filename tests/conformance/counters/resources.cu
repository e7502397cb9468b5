// Large kernels that each lean on one more resource than those of throughput.cu. The constants of
// the time model are fitted to these two programs.
#include <cuda_fp16.h>
#include <mma.h>

#include "support.h"

constexpr int kThreads = 256;
constexpr int kTile = 32;

__device__ __forceinline__ int globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <int Padding>
__device__ __forceinline__ void transposeTile(const float* in, float* out, int side) {
  __shared__ float tile[kTile][kTile + Padding];
  const int x = threadIdx.x;
  for (int y = threadIdx.y; y < kTile; y += 8) {
    tile[y][x] = in[(blockIdx.y * kTile + y) * side + blockIdx.x * kTile + x];
  }
  __syncthreads();
  for (int y = threadIdx.y; y < kTile; y += 8) {
    out[(blockIdx.x * kTile + y) * side + blockIdx.y * kTile + x] = tile[x][y];
  }
}

template <class T, class Step>
__device__ __forceinline__ void iterate(T* data, int steps, Step step) {
  T x = data[globalIndex()];
#pragma unroll 8
  for (int i = 0; i < steps; ++i) x = step(x);
  data[globalIndex()] = x;
}

extern "C" {

__global__ void large_small_blocks(float* out) { out[globalIndex()] = 1.0f; }

__global__ void large_fill(float4* out) { out[globalIndex()] = make_float4(1, 2, 3, 4); }

__global__ void large_copy_quads(const float4* in, float4* out) {
  out[globalIndex()] = in[globalIndex()];
}

__global__ void large_copy_few_blocks(const float* in, float* out, int n) {
  for (int i = globalIndex(); i < n; i += gridDim.x * blockDim.x) out[i] = in[i];
}

__global__ void large_stride_8(const float* in, float* out) {
  out[globalIndex()] = in[8 * globalIndex()];
}

__global__ void large_scatter(const int* indices, float* out) { out[indices[globalIndex()]] = 1; }

__global__ void large_gather_in_l2(const float* table, const int* indices, float* out) {
  out[globalIndex()] = table[indices[globalIndex()]];
}

__global__ void large_reread_l2(const float4* table, float* out, int mask) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const float4 value = table[(globalIndex() + i * 40960) & mask];
    sum += value.x + value.y + value.z + value.w;
  }
  out[globalIndex()] = sum;
}

__global__ void large_chase(const int* next, int* out, int steps) {
  int at = globalIndex() * 64;
  for (int i = 0; i < steps; ++i) at = next[at];
  out[globalIndex()] = at;
}

__global__ void large_transpose_naive(const float* in, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  out[x * side + y] = in[y * side + x];
}

__global__ void large_transpose_tiled(const float* in, float* out, int side) {
  transposeTile<0>(in, out, side);
}

__global__ void large_transpose_padded(const float* in, float* out, int side) {
  transposeTile<1>(in, out, side);
}

__global__ void large_matmul_naive(const float* a, const float* b, float* c, int n) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int k = 0; k < n; ++k) sum += a[y * n + k] * b[k * n + x];
  c[y * n + x] = sum;
}

__global__ void large_row_sums(const float* in, float* out, int width) {
  float sum = 0;
  for (int k = 0; k < width; ++k) sum += in[globalIndex() * width + k];
  out[globalIndex()] = sum;
}

__global__ void large_reduce_tree(const float* in, float* out) {
  __shared__ float partial[kThreads];
  partial[threadIdx.x] = in[globalIndex()];
  __syncthreads();
  for (unsigned stride = blockDim.x / 2; stride > 0; stride /= 2) {
    if (threadIdx.x < stride) partial[threadIdx.x] += partial[threadIdx.x + stride];
    __syncthreads();
  }
  if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

__global__ void large_atomic_one_float(const float* in, float* sum) {
  atomicAdd(sum, in[globalIndex()]);
}

__global__ void large_atomic_one_int(int* counter) { atomicAdd(counter, 1); }

__global__ void large_atomic_few_bins(const int* keys, int* bins) {
  atomicAdd(&bins[keys[globalIndex()] & 255], 1);
}

__global__ void large_atomic_many_bins(const int* keys, int* bins) {
  atomicAdd(&bins[keys[globalIndex()]], 1);
}

__global__ void large_atomic_shared(const int* keys, int* out, int steps) {
  __shared__ int bins[kThreads];
  bins[threadIdx.x] = 0;
  __syncthreads();
  const int key = keys[globalIndex()];
  for (int i = 0; i < steps; ++i) atomicAdd(&bins[(key + i) & 63], key);
  __syncthreads();
  out[globalIndex()] = bins[threadIdx.x];
}

__global__ void large_integer_hash(unsigned* data, int steps) {
  iterate(data, steps, [](unsigned x) { return ((x ^ (x >> 15)) * 0x2c1b3c6dU + 1) ^ (x << 7); });
}

__global__ void large_integer_divide(unsigned* data, int steps) {
  iterate(data, steps, [](unsigned x) { return 0xfffffff1U / (x | 3) + x; });
}

__global__ void large_special(float* data, int steps) {
  iterate(data, steps, [](float x) { return __sinf(x) + __expf(-x); });
}

__global__ void large_divide_sqrt(float* data, int steps) {
  iterate(data, steps, [](float x) { return sqrtf(7.0f / (x + 1.0f)); });
}

__global__ void large_divide_sqrt_fp64(double* data, int steps) {
  iterate(data, steps, [](double x) { return sqrt(7.0 / (x + 1.0)); });
}

__global__ void large_shuffle(float* data, int steps) {
  iterate(data, steps, [](float x) { return x + __shfl_xor_sync(0xffffffff, x, 1); });
}

__global__ void large_one_chain(float* data, int steps) {
  iterate(data, steps, [](float x) { return fmaf(x, 0.5f, 1.0f); });
}

__global__ void large_tensor(const half* in, float* out, int steps) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, col_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  load_matrix_sync(a, in, 16);
  load_matrix_sync(b, in, 16);
  fill_fragment(c, 0.0f);
  for (int i = 0; i < steps; ++i) mma_sync(c, a, b, c);
  store_matrix_sync(out + globalIndex() / 32 * 256, c, 16, mem_row_major);
}

}  // extern "C"

int main() {
  constexpr int kElements = 1 << 24;
  constexpr int kItems = 1 << 22;
  constexpr int kSide = 4096;
  constexpr int kWave = 132 * 8;

  Buffers buffers;
  const float* in = buffers.random<float>(kElements, 100);
  const auto* quads = reinterpret_cast<const float4*>(in);
  const int* far = buffers.random<int>(kElements, kElements);
  const int* near = buffers.random<int>(kItems, 1 << 20);
  float* out = buffers.zeros<float>(kElements);
  int* bins = buffers.zeros<int>(1 << 20);
  float* floats = buffers.random<float>(kWave * kThreads, 100);
  unsigned* words = buffers.random<unsigned>(kWave * kThreads, 1 << 30);

  large_small_blocks<<<kItems / 32, 32>>>(out);
  large_fill<<<kItems / kThreads, kThreads>>>(reinterpret_cast<float4*>(out));
  large_copy_quads<<<kItems / kThreads, kThreads>>>(quads, reinterpret_cast<float4*>(out));
  large_copy_few_blocks<<<64, kThreads>>>(in, out, kItems);
  large_stride_8<<<kElements / 8 / kThreads, kThreads>>>(in, out);
  large_scatter<<<kItems / kThreads, kThreads>>>(far, out);
  large_gather_in_l2<<<kItems / kThreads, kThreads>>>(in, near, out);
  large_reread_l2<<<8192, kThreads>>>(quads, out, (1 << 19) - 1);
  large_chase<<<132, 32>>>(far, bins, 128);
  const dim3 rows(kTile, 8), tiles(kSide / kTile, kSide / kTile);
  large_transpose_naive<<<dim3(kSide / kTile, kSide / 8), rows>>>(in, out, kSide);
  large_transpose_tiled<<<tiles, rows>>>(in, out, kSide);
  large_transpose_padded<<<tiles, rows>>>(in, out, kSide);
  large_matmul_naive<<<dim3(32, 32), dim3(16, 16)>>>(in, in + kItems, out, 512);
  large_row_sums<<<kElements / 128 / kThreads, kThreads>>>(in, out, 128);
  large_reduce_tree<<<2 * kItems / kThreads, kThreads>>>(in, out);
  large_atomic_one_float<<<512, kThreads>>>(in, out);
  large_atomic_one_int<<<8192, kThreads>>>(bins);
  large_atomic_few_bins<<<4096, kThreads>>>(near, bins);
  large_atomic_many_bins<<<kItems / kThreads, kThreads>>>(near, bins);
  large_atomic_shared<<<kWave, kThreads>>>(near, bins, 128);
  large_integer_hash<<<kWave, kThreads>>>(words, 512);
  large_integer_divide<<<kWave, kThreads>>>(words, 128);
  large_special<<<kWave, kThreads>>>(floats, 128);
  large_divide_sqrt<<<kWave, kThreads>>>(floats, 128);
  large_divide_sqrt_fp64<<<kWave, kThreads>>>(buffers.random<double>(kWave * kThreads, 100), 64);
  large_shuffle<<<kWave, kThreads>>>(floats, 512);
  large_one_chain<<<132, 32>>>(floats, 16384);
  large_tensor<<<264, kThreads>>>(buffers.zeros<half>(256), out, 128);
  return finish();
}
