// Bulk copies, mbarriers and matrix products. Every wait is bounded.
// nvcc: -gencode arch=compute_90a,code=compute_90a
#include <cstdint>

#include "scenario.h"

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void fence_proxies() { asm volatile("fence.proxy.async;" ::: "memory"); }

__device__ void init_barrier(uint64_t* barrier, unsigned count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(count) : "memory");
}

__device__ void wait_for(uint64_t* barrier, unsigned parity) {
  unsigned passes = 0;
  for (int tries = 0; tries < 2000 && passes == 0; ++tries) {
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(passes) : "r"(shared_address(barrier)), "r"(parity) : "memory");  // <- stale_parity
  }
}

__device__ void load_in_bulk(void* to, const void* from, unsigned bytes, uint64_t* barrier) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(shared_address(to)),
               "l"(from), "r"(bytes), "r"(shared_address(barrier)) : "memory");  // <- unwritten_through_bulk_load, <- bulk_load_overruns
}

enum class Fencer { Nobody,
                    Writers,
                    Sender };

__global__ void send_tile(int* out, Fencer fencer, int written) {
  __shared__ alignas(16) int tile[64];
  if (threadIdx.x < written) tile[threadIdx.x] = threadIdx.x;  // <- proxy_fence_missing
  if (fencer == Fencer::Writers) fence_proxies();
  __syncthreads();
  if (threadIdx.x != 0) return;
  if (fencer == Fencer::Sender) fence_proxies();
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;"
      "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(out),
      "r"(shared_address(tile)) : "memory");  // <- proxy_fence_missing, <- unwritten_bulk_store
}
// expect: race
SCENARIO(proxy_fence_missing) { send_tile<<<1, 64>>>(Buffer<int>(64), Fencer::Nobody, 64); }
// expect: clean
SCENARIO(proxy_fence_on_either_side) {
  for (const Fencer fencer : {Fencer::Writers, Fencer::Sender}) send_tile<<<1, 64>>>(Buffer<int>(64), fencer, 64);
}
// expect: uninitialized
SCENARIO(unwritten_bulk_store) { send_tile<<<1, 64>>>(Buffer<int>(64), Fencer::Writers, 40); }

__global__ void sum_tiles(const int* in, int* out, int rounds, int period, unsigned bytes, int used) {
  __shared__ alignas(16) int tile[64];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) init_barrier(&full, 1);
  __syncthreads();
  for (int round = 0; round < rounds; ++round) {
    if (threadIdx.x == 0) load_in_bulk(tile, in, bytes, &full);
    wait_for(&full, round / period % 2);
    const int value = tile[threadIdx.x];
    if (threadIdx.x < used) out[threadIdx.x] += value;
    __syncthreads();
  }
}
// expect: clean
SCENARIO(parity_follows_rounds) { sum_tiles<<<1, 64>>>(Buffer<int>(64), Buffer<int>(64), 5, 1, 256, 64); }
// expect: race
SCENARIO(stale_parity) { sum_tiles<<<1, 64>>>(Buffer<int>(64), Buffer<int>(64), 2, 2, 256, 64); }
// expect: out-of-bounds
SCENARIO(bulk_load_overruns) { sum_tiles<<<1, 64>>>(Buffer<int>(128), Buffer<int>(64), 1, 1, 272, 64); }

void sum_half_written(int used) {
  Buffer<int> in(64, false), out(64);
  cudaMemset(in, 0, 128);
  sum_tiles<<<1, 64>>>(in, out, 1, 1, 256, used);
}
// expect: uninitialized
SCENARIO(unwritten_through_bulk_load) { sum_half_written(33); }
// expect: clean
SCENARIO(unwritten_bulk_load_dropped) { sum_half_written(32); }

__global__ void start_like_cub(bool meets) {
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) init_barrier(&barrier, 64);
  if (meets) asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(&barrier)) : "memory");  // <- mbarrier_unpublished
}
// expect: clean
SCENARIO(mbarrier_published_relaxed) { start_like_cub<<<1, 64>>>(true); }
// expect: race
SCENARIO(mbarrier_unpublished) { start_like_cub<<<1, 64>>>(false); }

constexpr uint16_t kOne = 0x3c00;

__device__ void multiply(float (&d)[4], const void* a, const void* b) {
  const auto describe = [](const void* tile) { return shared_address(tile) >> 4 | 8ULL << 16 | 16ULL << 32; };
  asm volatile(
      "wgmma.fence.sync.aligned;"
      "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
      "wgmma.commit_group.sync.aligned;"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(describe(a)), "l"(describe(b)) : "memory");  // <- tile_reused_early, <- accumulator_read_early, <- unwritten_column_in_wgmma
}

template <int kPending>
__device__ void wait_for_products(float (&d)[4]) {
  asm volatile("wgmma.wait_group.sync.aligned %4;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "n"(kPending) : "memory");
}

// The last wait leaves kPending groups. B's columns from `columns` on stay unwritten.
template <int kPending>
__global__ void two_products(float* out, bool waits_before_reuse, int columns, int stored_columns) {
  __shared__ alignas(128) uint16_t a[64 * 16], b[16 * 8];
  for (int i = threadIdx.x; i < 64 * 16; i += 128) a[i] = kOne;
  float sums[4] = {};
  for (int step = 0; step < 2; ++step) {
    if (threadIdx.x / 8 % 8 < columns) b[threadIdx.x] = kOne + step;  // <- tile_reused_early
    fence_proxies();
    __syncthreads();
    multiply(sums, a, b);
    if (waits_before_reuse && step == 0) wait_for_products<0>(sums);
    __syncthreads();
  }
  wait_for_products<kPending>(sums);
  if (threadIdx.x % 4 * 2 + 1 < stored_columns) out[threadIdx.x] = sums[1];  // <- accumulator_read_early
  wait_for_products<0>(sums);
}
// expect: clean
SCENARIO(products_waited_for) { two_products<0><<<1, 128>>>(Buffer<float>(128), true, 6, 6); }
// expect: race
SCENARIO(tile_reused_early) { two_products<0><<<1, 128>>>(Buffer<float>(128), false, 8, 8); }
// expect: race
SCENARIO(accumulator_read_early) { two_products<1><<<1, 128>>>(Buffer<float>(128), true, 8, 8); }
// expect: uninitialized
SCENARIO(unwritten_column_in_wgmma) { two_products<0><<<1, 128>>>(Buffer<float>(128), true, 5, 6); }

// A's rows from `rows` on stay unwritten. The product goes out through stmatrix.
__global__ void multiply_rows(uint32_t* out, int rows, int stored_rows) {
  __shared__ alignas(16) uint32_t a[16][4], d[16][4];
  const int lane = threadIdx.x;
  for (int i = 0; i < 4 && lane < rows; ++i) a[lane][i] = kOne;
  __syncwarp();
  uint32_t upper, lower, first, second;
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(upper), "=r"(lower) : "r"(shared_address(a[lane % 16])) : "memory");  // <- unwritten_row_in_mma
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0, %1}, {%2, %3}, {%4}, {%4, %4};"
               : "=r"(first), "=r"(second) : "r"(upper), "r"(lower), "r"(0));
  asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(shared_address(d[lane % 16])), "r"(first), "r"(second) : "memory");
  __syncwarp();
  if (lane < stored_rows) out[lane] = d[lane][3];
}
// expect: clean
SCENARIO(unwritten_rows_not_stored) { multiply_rows<<<1, 32>>>(Buffer<uint32_t>(16), 11, 11); }
// expect: uninitialized
SCENARIO(unwritten_row_in_mma) { multiply_rows<<<1, 32>>>(Buffer<uint32_t>(16), 11, 12); }
