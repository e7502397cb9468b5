// Tensor memory. Every wait is bounded.
// nvcc: -gencode arch=compute_100a,code=compute_100a
// softwarp: --gpu=b200
#include <cstdint>

#include "scenario.h"

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

enum Mistake {
  None,
  NoAllocation,
  TooFewColumns,
  EarlyRelease,
  NoRelease,
  SameQuarter,
  AddsToUnwritten,
  ReadsUnwritten,
  ReadsUnwrittenAndDrops,
  HalfOfB,
  HalfOfBDropped,
  BarrierForCommit,
  RefillsEarly,
  NoProxyFence,
  NoWaitForStore,
  NoBarrierAfterLoad,
  ReleasesUnderLoads,
};

constexpr unsigned kOnes = 0x3c003c00;
constexpr unsigned kM128N16 = 128 >> 4 << 24 | 16 >> 3 << 17 | 1 << 4;

__device__ void release(unsigned address) {
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" ::"r"(address) : "memory");  // <- use_after_release, <- release_under_loads
}

// Two rounds of D = A * B, with D in columns 0 to 15 and A in 16 to 23.
__global__ void multiply(float* out, Mistake mistake) {
  __shared__ alignas(128) unsigned b[128];
  __shared__ uint64_t done;
  __shared__ unsigned place;
  const unsigned t = threadIdx.x, barrier = shared_address(&done);
  if (t == 0) {
    place = 0;
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(barrier) : "memory");
  }
  if (t < 32 && mistake != NoAllocation) {
    asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" ::"r"(shared_address(&place)) : "memory");  // <- tensor_memory_leak
  }
  __syncthreads();
  const unsigned base = place, own = base + (t / 32 << 21);
  if (t < 32 && mistake == EarlyRelease) release(base);
  __syncthreads();
  for (unsigned round = 0; round < 2; ++round) {
    if (t < 64 || (mistake != HalfOfB && mistake != HalfOfBDropped)) b[t] = kOnes;  // <- product_without_proxy_fence
    if (mistake != NoProxyFence) asm volatile("fence.proxy.async;" ::: "memory");
    asm volatile("tcgen05.st.sync.aligned.32x32b.x8.b32 [%0], {%1, %1, %1, %1, %1, %1, %1, %1};" ::"r"(own + (mistake == TooFewColumns ? 28 : 16)), "r"(kOnes) : "memory");  // <- use_before_allocation, <- use_beyond_allocation, <- use_after_release, <- store_not_awaited
    if (mistake != NoWaitForStore) asm volatile("tcgen05.wait::st.sync.aligned;" ::: "memory");
    __syncthreads();
    const auto issue = [&] {
      const uint64_t descriptor = shared_address(b) / 16 | 8 << 16 | uint64_t{16} << 32 | uint64_t{1} << 46;
      asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; tcgen05.mma.cta_group::1.kind::f16 [%0], [%0 + 16], %1, %2, p; }" ::"r"(base), "l"(descriptor), "r"(kM128N16), "r"(round + (mistake == AddsToUnwritten)) : "memory");  // <- adds_to_unwritten_columns, <- unwritten_column_of_b, <- result_before_commit, <- operand_before_commit, <- product_without_proxy_fence, <- store_not_awaited, <- product_under_loads
    };
    if (t == 0) {
      issue();
      asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];" ::"r"(barrier) : "memory");
    }
    __syncthreads();
    if (mistake == RefillsEarly) b[t] = 0;  // <- operand_before_commit
    for (unsigned tries = 0, passes = mistake == BarrierForCommit; tries < 2000 && passes == 0; ++tries) {
      asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }" : "=r"(passes) : "r"(barrier), "r"(round) : "memory");
    }
    const unsigned column = mistake == ReadsUnwritten || mistake == ReadsUnwrittenAndDrops ? 23 : mistake == HalfOfBDropped ? 7
                                                                                                                            : 14;
    float first, second;
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x2.b32 {%0, %1}, [%2];" : "=f"(first), "=f"(second) : "r"((mistake == SameQuarter ? base : own) + column) : "memory");  // <- lane_outside_quarter, <- reads_unwritten_columns, <- result_before_commit, <- product_under_loads, <- release_under_loads
    asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory");
    out[blockIdx.x * 128 + t] = mistake == ReadsUnwrittenAndDrops || mistake == HalfOfBDropped ? first : first + second;
    if (t == 0 && mistake == NoBarrierAfterLoad) issue();
    if (mistake != ReleasesUnderLoads || round == 0) __syncthreads();
  }
  if (t >= 96 && mistake != NoAllocation && mistake != EarlyRelease && mistake != NoRelease) release(base);
}

// As in CUTLASS's attention: the first warp waits for its store only after it has told the fifth.
__global__ void hand_over(unsigned* out) {
  __shared__ unsigned place;
  unsigned value = threadIdx.x;
  if (threadIdx.x < 32) {
    asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;" ::"r"(shared_address(&place)) : "memory");
    asm volatile("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};" ::"r"(place), "r"(value) : "memory");
    asm volatile("bar.arrive 1, 64; tcgen05.wait::st.sync.aligned;" ::: "memory");
  } else if (threadIdx.x >= 128) {
    asm volatile("bar.sync 1, 64;" ::: "memory");
    asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(value) : "r"(place) : "memory");
    out[threadIdx.x - 128] = value;
    release(place);
  }
}
// expect: clean
SCENARIO(store_handed_to_a_warp) { hand_over<<<1, 160>>>(Buffer<unsigned>(32)); }

void run(Mistake mistake) { multiply<<<2, 128>>>(Buffer<float>(256), mistake); }

// expect: clean
SCENARIO(correct_use) { run(None); }
// expect: out-of-bounds
SCENARIO(use_before_allocation) { run(NoAllocation); }
// expect: out-of-bounds
SCENARIO(use_beyond_allocation) { run(TooFewColumns); }
// expect: use-after-free
SCENARIO(use_after_release) { run(EarlyRelease); }
// expect: leak
SCENARIO(tensor_memory_leak) { run(NoRelease); }
// expect: out-of-bounds
SCENARIO(lane_outside_quarter) { run(SameQuarter); }
// expect: uninitialized
SCENARIO(adds_to_unwritten_columns) { run(AddsToUnwritten); }
// expect: uninitialized
SCENARIO(reads_unwritten_columns) { run(ReadsUnwritten); }
// expect: uninitialized
SCENARIO(unwritten_column_of_b) { run(HalfOfB); }
// expect: clean
SCENARIO(unwritten_columns_are_dropped) {
  run(ReadsUnwrittenAndDrops);
  run(HalfOfBDropped);
}
// expect: race
SCENARIO(result_before_commit) { run(BarrierForCommit); }
// expect: race
SCENARIO(operand_before_commit) { run(RefillsEarly); }
// expect: race
SCENARIO(product_without_proxy_fence) { run(NoProxyFence); }
// expect: race
SCENARIO(store_not_awaited) { run(NoWaitForStore); }
// expect: race
SCENARIO(product_under_loads) { run(NoBarrierAfterLoad); }
// expect: race
SCENARIO(release_under_loads) { run(ReleasesUnderLoads); }
