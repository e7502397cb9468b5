// A block's shared addresses hold its rank in the cluster, from bit 24 on.
#include <cooperative_groups.h>

#include "mbarrier.h"

namespace cg = cooperative_groups;
constexpr int kBlocks = 8, kSize = 4;
constexpr unsigned kRankBit = 1 << 24;

__device__ unsigned in_block(unsigned address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

__device__ int load_in_cluster(unsigned address) {
  int value;
  asm volatile("ld.shared::cluster.b32 %0, [%1];" : "=r"(value) : "r"(address) : "memory");
  return value;
}

template <class T>
__device__ T opaque(T value) {
  volatile T copy = value;
  return copy;
}

__global__ void __cluster_dims__(2, 2, 1) addresses(int* out) {
  __shared__ int word;
  __shared__ int* neighbours_word;
  __shared__ Mbarrier barrier;
  extern __shared__ int dynamic[];
  const cg::cluster_group cluster = cg::this_cluster();
  const int rank = cluster.block_rank(), next = (rank + 1) % kSize;
  const int id = blockIdx.z * kSize + rank;
  const unsigned own = opaque(shared_address(&word));
  word = 100 + id;
  barrier.init(2);
  cluster.sync();
  *cluster.map_shared_rank(&neighbours_word, next) = &word;
  asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];"
               :
               : "r"(barrier.address() & ~kRankBit)
               : "memory");
  cluster.sync();

  int* const mapped = opaque(cluster.map_shared_rank(&word, next));
  const int results[] = {int(own >> 24),
                         int(shared_address(dynamic) >> 24),
                         int(in_block(own, next) >> 24),
                         int(shared_address(mapped) >> 24),
                         in_block(own, rank) == own,
                         opaque(cluster.map_shared_rank(&word, rank)) == &word,
                         int(cluster.query_shared_rank(opaque(&word))),
                         int(cluster.query_shared_rank(mapped)),
                         int(__isShared(opaque(&word)) + 2 * __isShared(mapped)),
                         load_in_cluster(own),
                         load_in_cluster(own & ~kRankBit),
                         load_in_cluster(own % kRankBit),
                         *neighbours_word,
                         *opaque(static_cast<int*>(__cvta_shared_to_generic(own))),
                         barrier.test(0)};
  int row = 0;
  for (const int result : results) out[row++ * kBlocks + id] = result;
  cluster.sync();
}

int main() {
  DeviceArray<int> out(16 * kBlocks);
  addresses<<<dim3(2, 2, kBlocks / kSize), 1, 4>>>(out);
  int row = 0;
  const auto expect_next = [&](const char* name, auto of_rank) {
    expect(name, out.row(row++, kBlocks),
           [&](int id) -> int { return of_rank(id % kSize, 100 + id / kSize * kSize); });
  };
  const auto own = [](int rank, int) { return rank; };
  const auto next = [](int rank, int) { return (rank + 1) % kSize; };
  const auto always = [](int, int) { return 1; };
  const auto own_word = [](int rank, int first) { return first + rank; };
  expect_next("static", own);
  expect_next("dynamic", own);
  expect_next("mapped", next);
  expect_next("mapped pointer", next);
  expect_next("mapped to itself", always);
  expect_next("pointer mapped to itself", always);
  expect_next("rank of a pointer", own);
  expect_next("rank of a mapped pointer", next);
  expect_next("is shared", always);
  expect_next("load", own_word);
  expect_next("load from the even block", [](int rank, int first) { return first + (rank & ~1); });
  expect_next("load without a rank", [](int, int first) { return first; });
  expect_next("another block's pointer",
              [](int rank, int first) { return first + (rank + kSize - 1) % kSize; });
  expect_next("back to a pointer", own_word);
  expect_next("arrivals at the even block", [](int rank, int) { return rank % 2 == 0; });
  return finish();
}
