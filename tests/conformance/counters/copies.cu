// Asynchronous copies: cp.async of each size, bulk copies and tensor copies.
#include <cuda.h>

#include "support.h"

constexpr int kTileBytes = 16384;

extern __shared__ __align__(1024) char tile[];

__device__ unsigned sharedAddress(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

// Lane i copies element `from` to element `to`, and reads only `filled` bytes of it.
#define COPY(name, level, size, from, to, filled, is_active)                             \
  extern "C" __global__ void name(const char* in) {                                      \
    const unsigned i = threadIdx.x;                                                      \
    if (is_active) {                                                                     \
      if (filled == size) {                                                              \
        asm volatile("cp.async." level ".shared.global [%0], [%1], " #size ";"           \
                     :                                                                   \
                     : "r"(sharedAddress(tile) + (to) * size), "l"(in + (from) * size)); \
      } else {                                                                           \
        asm volatile("cp.async." level ".shared.global [%0], [%1], " #size ", %2;"       \
                     :                                                                   \
                     : "r"(sharedAddress(tile) + (to) * size), "l"(in + (from) * size),  \
                       "r"(i % 3 == 0 ? filled : size));                                 \
      }                                                                                  \
    }                                                                                    \
    asm volatile("cp.async.wait_all;" ::: "memory");                                     \
  }

COPY(async_4, "ca", 4, i, i, 4, true)
COPY(async_4_spread_source, "ca", 4, 8 * i, i, 4, true)
COPY(async_4_far_source, "ca", 4, 64 * i, i, 4, true)
COPY(async_4_spread_target, "ca", 4, i, 8 * i, 4, true)
COPY(async_8, "ca", 8, i, i, 8, true)
COPY(async_8_spread_target, "ca", 8, i, 4 * i, 8, true)
COPY(async_16, "ca", 16, i, i, 16, true)
COPY(async_16_spread_source, "ca", 16, 16 * i, i, 16, true)
COPY(async_16_spread_target, "ca", 16, i, 8 * i, 16, true)
COPY(async_bypass, "cg", 16, i, i, 16, true)
COPY(async_bypass_shifted, "cg", 16, i + 1, i, 16, true)
COPY(async_bypass_spread_source, "cg", 16, 16 * i, i, 16, true)
COPY(async_bypass_spread_target, "cg", 16, i, 8 * i, 16, true)
COPY(async_bypass_one_source, "cg", 16, 0, i, 16, true)
COPY(async_bypass_rows, "cg", 16, i / 8 * 64 + i % 8, i, 16, true)
COPY(async_bypass_rows_padded, "cg", 16, i / 8 * 64 + i % 8, i / 8 * 9 + i % 8, 16, true)
COPY(async_bypass_rows_swizzled, "cg", 16, i / 8 * 64 + i % 8, i ^ i / 8, 16, true)
COPY(async_bypass_short_rows, "cg", 16, i / 4 * 64 + i % 4, i, 16, true)
COPY(async_bypass_short_rows_padded, "cg", 16, i / 4 * 64 + i % 4, i / 4 * 5 + i % 4, 16, true)
COPY(async_bypass_some_lanes, "cg", 16, i, i, 16, i < 11)
COPY(async_bypass_zero_fill, "cg", 16, 2 * i, i, 0, true)
COPY(async_part_fill, "ca", 16, 2 * i, i, 4, true)

// Runs `copy`, which brings `bytes` bytes, and waits for them, though not for ever.
template <class Copy>
__device__ void receive(unsigned bytes, Copy copy) {
  const unsigned barrier = sharedAddress(tile + kTileBytes - 8);
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(barrier) : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes));
  copy(barrier);
  const long long start = clock64();
  while (clock64() - start < 200000) {
  }
  asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%0], 0;}" ::"r"(barrier)
               : "memory");
}

__device__ void finishSending() {
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

__device__ void loadBulk(const char* in, unsigned bytes) {
  receive(bytes, [&](unsigned barrier) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
        :
        : "r"(sharedAddress(tile)), "l"(in), "r"(bytes), "r"(barrier)
        : "memory");
  });
}

__device__ void loadBox(const CUtensorMap& map, int x, int y) {
  receive(4096, [&](unsigned barrier) {
    asm volatile(
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3}], [%4];"
        :
        : "r"(sharedAddress(tile)), "l"(&map), "r"(x), "r"(y), "r"(barrier)
        : "memory");
  });
}

extern "C" {

__global__ void bulk_load(char* in) { loadBulk(in, 4096); }

__global__ void bulk_load_shifted(char* in) { loadBulk(in + 16, 1024); }

__global__ void bulk_store(char* out) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 4096;"
               :
               : "l"(out), "r"(sharedAddress(tile))
               : "memory");
  finishSending();
}

__global__ void bulk_reduce(char* out) {
  asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.u32 [%0], [%1], 2048;"
               :
               : "l"(out), "r"(sharedAddress(tile))
               : "memory");
  finishSending();
}

__global__ void bulk_tensor_load(const __grid_constant__ CUtensorMap map) { loadBox(map, 32, 8); }

__global__ void bulk_tensor_load_edge(const __grid_constant__ CUtensorMap map) {
  loadBox(map, 112, 120);
}

__global__ void bulk_tensor_store(const __grid_constant__ CUtensorMap map) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %1}], [%2];"
               :
               : "l"(&map), "r"(32), "r"(sharedAddress(tile))
               : "memory");
  finishSending();
}

}  // extern "C"

// Boxes of 32 by 32 floats in a matrix of 128 by 128.
CUtensorMap mapOf(void* matrix) {
  void* encode = nullptr;
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault);
  const cuuint64_t size[] = {128, 128}, pitch[] = {512};
  const cuuint32_t box[] = {32, 32}, steps[] = {1, 1};
  CUtensorMap map{};
  reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode)(
      &map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, matrix, size, pitch, box, steps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_NONE,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return map;
}

int main() {
  Buffers buffers;
  char* bytes = buffers.zeros<char>(65536);
  for (const auto kernel : {async_4,
                            async_4_spread_source,
                            async_4_far_source,
                            async_4_spread_target,
                            async_8,
                            async_8_spread_target,
                            async_16,
                            async_16_spread_source,
                            async_16_spread_target,
                            async_bypass,
                            async_bypass_shifted,
                            async_bypass_spread_source,
                            async_bypass_spread_target,
                            async_bypass_one_source,
                            async_bypass_rows,
                            async_bypass_rows_padded,
                            async_bypass_rows_swizzled,
                            async_bypass_short_rows,
                            async_bypass_short_rows_padded,
                            async_bypass_some_lanes,
                            async_bypass_zero_fill,
                            async_part_fill}) {
    kernel<<<2, 32, kTileBytes>>>(bytes);
  }
  for (const auto kernel : {bulk_load, bulk_load_shifted, bulk_store, bulk_reduce}) {
    kernel<<<2, 1, kTileBytes>>>(bytes);
  }
  for (const auto kernel : {bulk_tensor_load, bulk_tensor_load_edge, bulk_tensor_store}) {
    kernel<<<2, 1, kTileBytes>>>(mapOf(bytes));
  }
  return finish();
}
