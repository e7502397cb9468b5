// A bulk store's mask has a bit for each byte of every 16.
// nvcc: -gencode arch=compute_100,code=compute_100
// softwarp: --gpu=b200
#include "scenario.h"

__global__ void store_masked(int* out, unsigned short mask) {
  __shared__ alignas(16) int tile[4];
  for (int& word : tile) word = 7;
  const unsigned from = __cvta_generic_to_shared(tile);
  asm volatile("fence.proxy.async;" ::: "memory");
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group.cp_mask [%0], [%1], 16, %2;" ::"l"(out), "r"(from), "h"(mask) : "memory");  // <- mask_overruns
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

void store_and_read(size_t words, unsigned short mask, int word_read) {
  Buffer<int> out(words, false);
  store_masked<<<1, 1>>>(out, mask);
  int value = 0;
  cudaMemcpy(&value, out + word_read, sizeof value, cudaMemcpyDeviceToHost);  // <- masked_bytes_stay_unwritten
}
// expect: clean
SCENARIO(mask_stays_inside) { store_and_read(1, 0x000f, 0); }
// expect: out-of-bounds
SCENARIO(mask_overruns) { store_and_read(1, 0x00ff, 0); }
// expect: uninitialized
SCENARIO(masked_bytes_stay_unwritten) { store_and_read(4, 0xff0f, 1); }

// expect: clean
SCENARIO(masks_share_sixteen_bytes) {
  Buffer<int> out(4);
  Stream first, second;
  store_masked<<<1, 1, 0, first>>>(out, 0x00ff);
  store_masked<<<1, 1, 0, second>>>(out, 0xff00);
}
