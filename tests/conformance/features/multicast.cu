// nvcc: -gencode arch=compute_90a,code=[sm_90a,compute_90a] -lcuda
// Copies across a cluster: multicast loads, block to block, and asynchronous stores and reductions.
#include "tensor_map.h"

constexpr int kBlocks = 4, kWords = 32, kBytes = kWords * 4;
constexpr unsigned short kReceivers = 0b1101;

__device__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ unsigned in_block(unsigned address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

enum Kind { kBulk, kTensor, kBlockToBlock, kReduce, kStores };

template <Kind kind>
__global__ void __cluster_dims__(kBlocks)
    exchange(const __grid_constant__ CUtensorMap map, const unsigned* in, unsigned* out) {
  __shared__ __align__(128) unsigned tile[kWords], mine[kWords];
  __shared__ Mbarrier barrier;
  const unsigned rank = blockIdx.x % kBlocks, next = (rank + 1) % kBlocks;
  const unsigned to = shared_address(tile), signal = barrier.address();
  for (int i = 0; i < kWords; ++i) tile[i] = 7, mine[i] = blockIdx.x * 100 + i;
  barrier.init(1);
  const bool receives = kind > kTensor || (kReceivers >> rank & 1);
  barrier.arrive_and_expect(!receives ? 0 : kind == kStores ? 40 : kBytes);
  sync_cluster();

  if (kind == kBulk && rank == 1) {
    asm volatile("cp.async.bulk" LOAD_SPACES
                 ".multicast::cluster [%0], [%1], %2, [%3], %4;" ::"r"(to),
                 "l"(in + 4 * blockIdx.x), "n"(kBytes), "r"(signal), "h"(kReceivers)
                 : "memory");
  }
  if (kind == kTensor && rank == 2) {
    asm volatile("cp.async.bulk.tensor.2d" LOAD_SPACES
                 ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
                 "l"(&map), "r"(4), "r"(blockIdx.x), "r"(signal), "h"(kReceivers)
                 : "memory");
  }
  if (kind == kBlockToBlock) {
    asm volatile(
        "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, "
        "[%3];" ::"r"(in_block(to, next)),
        "r"(shared_address(mine)), "n"(kBytes), "r"(in_block(signal, next))
        : "memory");
  }
  if (kind == kReduce) {
    asm volatile(
        "cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 "
        "[%0], [%1], %2, [%3];" ::"r"(in_block(to, next)),
        "r"(shared_address(mine)), "n"(kBytes), "r"(in_block(signal, next))
        : "memory");
  }
  if (kind == kStores) {
    asm volatile(
        "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%2, 1, %2, 2}, "
        "[%1];"
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0 + 16], %3, [%1];"
        "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.add.u64 [%0 + 24], "
        "%3, [%1];"
        "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.inc.u32 [%0 + 32], "
        "%2, [%1];"
        "red.async.relaxed.cluster.shared::cluster.mbarrier::complete_tx::bytes.xor.b32 [%0 + 36], "
        "%2, [%1];" ::"r"(in_block(to, next)),
        "r"(in_block(signal, next)), "r"(blockIdx.x + 4), "l"(0x5ffffffffULL + rank)
        : "memory");
  }
  for (int spin = 0; spin < kPatience && !barrier.test(0); ++spin) {
  }
  for (int i = 0; i < kWords; ++i) out[blockIdx.x * kWords + i] = barrier.test(0) ? tile[i] : 0;
  sync_cluster();
}

template <Kind kind>
void show_exchange(const char* label) {
  DeviceArray<unsigned> in(counting(512)), out(2 * kBlocks * kWords);
  const Tensor matrix{CU_TENSOR_MAP_DATA_TYPE_UINT32, {16, 8}, {64}};
  exchange<kind><<<2 * kBlocks, 1>>>(matrix.tiled(in, {8, 4}), in, out);
  show(label, out.read());
}

int main() {
  show_exchange<kBulk>("bulk multicast");
  show_exchange<kTensor>("tensor multicast");
  show_exchange<kBlockToBlock>("block to block");
  show_exchange<kReduce>("reduction into another block");
  show_exchange<kStores>("st.async and red.async");
  return finish();
}
