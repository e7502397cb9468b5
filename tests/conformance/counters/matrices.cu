// Loads and stores of matrices: wmma in every type, shape and layout, ldmatrix and stmatrix.
#include <cuda_bf16.h>
#include <mma.h>

#include "support.h"

using namespace nvcuda::wmma;
using experimental::precision::b1;
using experimental::precision::s4;
using precision::tf32;

constexpr int kTileBytes = 16384;

enum class Memory { Global, Shared, Generic };

// A row is `pitch` bytes long. What is loaded goes to `sink`.
struct Tile {
  char* bytes;
  unsigned pitch;
  unsigned* sink;
};

template <class Fragment>
__device__ void keep(const Fragment& fragment, Tile tile) {
  unsigned words[sizeof fragment.x / 4];
  memcpy(words, fragment.x, sizeof words);
  unsigned all = 0;
  for (const unsigned word : words) all = all * 3 + word;
  *static_cast<volatile unsigned*>(tile.sink) = all;
}

template <class Use, int M, int N, int K, class T, class Layout, class Stored, int Bits>
__device__ void loadFactor(Tile tile) {
  fragment<Use, M, N, K, T, Layout> factor;
  load_matrix_sync(factor, reinterpret_cast<const Stored*>(tile.bytes), tile.pitch * 8 / Bits);
  keep(factor, tile);
}

template <int M, int N, int K, class T, class Stored = T, int Bits = 8 * sizeof(Stored)>
__device__ void loadFactors(Tile tile) {
  loadFactor<matrix_a, M, N, K, T, row_major, Stored, Bits>(tile);
  loadFactor<matrix_b, M, N, K, T, col_major, Stored, Bits>(tile);
  if constexpr (Bits >= 8) {
    loadFactor<matrix_a, M, N, K, T, col_major, Stored, Bits>(tile);
    loadFactor<matrix_b, M, N, K, T, row_major, Stored, Bits>(tile);
  }
}

template <int M, int N, int K, class T>
__device__ void moveSums(Tile tile) {
  fragment<accumulator, M, N, K, T> sums;
  T* first = reinterpret_cast<T*>(tile.bytes);
  T* second = reinterpret_cast<T*>(tile.bytes + kTileBytes / 2);
  load_matrix_sync(sums, first, tile.pitch / sizeof(T), mem_row_major);
  store_matrix_sync(second, sums, tile.pitch / sizeof(T), mem_col_major);
  __syncwarp();
  load_matrix_sync(sums, first, tile.pitch / sizeof(T), mem_col_major);
  store_matrix_sync(second, sums, tile.pitch / sizeof(T), mem_row_major);
}

template <class T>
__device__ void loadAllFactors(Tile tile) {
  loadFactors<16, 16, 16, T>(tile);
  loadFactors<32, 8, 16, T>(tile);
  loadFactors<8, 32, 16, T>(tile);
}

template <class T>
__device__ void moveAllSums(Tile tile) {
  moveSums<16, 16, 16, T>(tile);
  moveSums<32, 8, 16, T>(tile);
  moveSums<8, 32, 16, T>(tile);
}

// Calls `body` with rows of 128, 144 and 160 bytes.
template <Memory memory, class Body>
__device__ void sweep(char* global, unsigned* sink, Body body) {
  char* bytes = global;
  if constexpr (memory != Memory::Global) {
    extern __shared__ __align__(128) char shared[];
    bytes = memory == Memory::Shared || sink != nullptr ? shared : global;
  }
#pragma unroll 1
  for (unsigned pitch = 128; pitch <= 160; pitch += 16) body(Tile{bytes, pitch, sink});
}

#define IN_MEMORY(name, memory, ...)                              \
  extern "C" __global__ void name(char* global, unsigned* sink) { \
    sweep<memory>(global, sink, [](Tile tile) { __VA_ARGS__; });  \
  }
#define IN_ALL_MEMORIES(name, ...)                           \
  IN_MEMORY(wmma_global_##name, Memory::Global, __VA_ARGS__) \
  IN_MEMORY(wmma_shared_##name, Memory::Shared, __VA_ARGS__) \
  IN_MEMORY(wmma_generic_##name, Memory::Generic, __VA_ARGS__)
#define LAUNCH_ALL(name)                                  \
  wmma_global_##name<<<2, 32>>>(bytes, sink);             \
  wmma_shared_##name<<<2, 32, kTileBytes>>>(bytes, sink); \
  wmma_generic_##name<<<2, 32, kTileBytes>>>(bytes, sink)

IN_ALL_MEMORIES(f16, loadAllFactors<half>(tile))
IN_ALL_MEMORIES(bf16, loadAllFactors<nv_bfloat16>(tile))
IN_ALL_MEMORIES(s8, loadAllFactors<signed char>(tile))
IN_ALL_MEMORIES(tf32, loadFactors<16, 16, 8, tf32, float>(tile))
IN_ALL_MEMORIES(f64, loadFactors<8, 8, 4, double>(tile); moveSums<8, 8, 4, double>(tile))
IN_ALL_MEMORIES(narrow, loadFactors<8, 8, 32, s4, void, 4>(tile);
                loadFactors<8, 8, 128, b1, void, 1>(tile); moveSums<8, 8, 32, int>(tile))
IN_ALL_MEMORIES(sums_f16, moveAllSums<half>(tile))
IN_ALL_MEMORIES(sums_f32, moveAllSums<float>(tile))

// Each lane names a row. The rows are `pitch` bytes apart, or lanes share them.
template <class Body>
__device__ void sweepRows(Body body) {
  extern __shared__ __align__(128) char shared[];
  const auto base = static_cast<unsigned>(__cvta_generic_to_shared(shared));
#pragma unroll 1
  for (unsigned pitch = 0; pitch <= 144; pitch += 16) {
    body(base + threadIdx.x * pitch);
    body(base + threadIdx.x / 2 * pitch);
  }
}

#define LOAD_ROWS(name, form, registers)                                                 \
  extern "C" __global__ void name(unsigned* out) {                                       \
    unsigned all = 0;                                                                    \
    sweepRows([&](unsigned row) {                                                        \
      uint4 x{};                                                                         \
      asm volatile("ldmatrix.sync.aligned.m8n8." form ".shared.b16 " registers ", [%4];" \
                   : "+r"(x.x), "+r"(x.y), "+r"(x.z), "+r"(x.w)                          \
                   : "r"(row));                                                          \
      all += x.x + x.y + x.z + x.w;                                                      \
    });                                                                                  \
    out[threadIdx.x] = all;                                                              \
  }
#define STORE_ROWS(name, form, registers)                                                \
  extern "C" __global__ void name(unsigned*) {                                           \
    sweepRows([](unsigned row) {                                                         \
      asm volatile("stmatrix.sync.aligned.m8n8." form ".shared.b16 [%0], " registers ";" \
                   :                                                                     \
                   : "r"(row), "r"(threadIdx.x)                                          \
                   : "memory");                                                          \
    });                                                                                  \
  }

LOAD_ROWS(ldmatrix_x1, "x1", "{%0}")
LOAD_ROWS(ldmatrix_x2_trans, "x2.trans", "{%0, %1}")
LOAD_ROWS(ldmatrix_x4, "x4", "{%0, %1, %2, %3}")
LOAD_ROWS(ldmatrix_x4_trans, "x4.trans", "{%0, %1, %2, %3}")
STORE_ROWS(stmatrix_x1_trans, "x1.trans", "{%1}")
STORE_ROWS(stmatrix_x2, "x2", "{%1, %1}")
STORE_ROWS(stmatrix_x4, "x4", "{%1, %1, %1, %1}")

// As programs have it: constant strides, and a product between the loads and the store.
template <int Pad>
__device__ void multiplyTile(const half* in, float* out) {
  __shared__ __align__(32) half tile[16][64 + Pad];
  for (int i = threadIdx.x; i < 128; i += 32) {
    *reinterpret_cast<uint4*>(&tile[i / 8][i % 8 * 8]) = reinterpret_cast<const uint4*>(in)[i];
  }
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0.0f);
  load_matrix_sync(a, &tile[0][0], 64 + Pad);
  load_matrix_sync(b, &tile[0][16], 64 + Pad);
  mma_sync(c, a, b, c);
  load_matrix_sync(a, in, 16);
  load_matrix_sync(b, in + 256, 16);
  mma_sync(c, a, b, c);
  store_matrix_sync(out + blockIdx.x * 256, c, 16, mem_row_major);
}

extern "C" __global__ void wmma_product(const half* in, float* out) { multiplyTile<0>(in, out); }
extern "C" __global__ void wmma_product_padded(const half* in, float* out) {
  multiplyTile<8>(in, out);
}

int main() {
  Buffers buffers;
  char* bytes = buffers.zeros<char>(kTileBytes);
  unsigned* sink = buffers.zeros<unsigned>(1);
  LAUNCH_ALL(f16);
  LAUNCH_ALL(bf16);
  LAUNCH_ALL(s8);
  LAUNCH_ALL(tf32);
  LAUNCH_ALL(f64);
  LAUNCH_ALL(narrow);
  LAUNCH_ALL(sums_f16);
  LAUNCH_ALL(sums_f32);
  for (const auto kernel : {ldmatrix_x1, ldmatrix_x2_trans, ldmatrix_x4, ldmatrix_x4_trans,
                            stmatrix_x1_trans, stmatrix_x2, stmatrix_x4}) {
    kernel<<<2, 32, kTileBytes>>>(buffers.zeros<unsigned>(32));
  }
  for (const auto kernel : {wmma_product, wmma_product_padded}) {
    kernel<<<4, 32>>>(buffers.zeros<half>(1024), buffers.zeros<float>(1024));
  }
  return finish();
}
