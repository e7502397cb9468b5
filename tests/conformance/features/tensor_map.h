// Tensor maps made from plain descriptions, and kernels that copy one box through them.
#pragma once

#include <cuda.h>

#include "mbarrier.h"

constexpr int kTileWords = 2048;
constexpr int kPatience = 1 << 16;  // Rounds to wait for a copy that may not complete.
constexpr unsigned kUntouched = 0xeeeeeeee;

struct Tensor {
  CUtensorMapDataType type;
  std::vector<cuuint64_t> sizes, strides;
  std::vector<cuuint32_t> steps{1, 1, 1, 1, 1};
  int swizzle = 0, interleave = 0;
  bool fills_with_nan = false;

  CUtensorMap tiled(void* data, std::vector<cuuint32_t> box) const {
    CUtensorMap map;
    CHECK(cuTensorMapEncodeTiled(&map, type, sizes.size(), data, sizes.data(), strides.data(),
                                 box.data(), steps.data(), CUtensorMapInterleave(interleave),
                                 CUtensorMapSwizzle(swizzle), CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                 CUtensorMapFloatOOBfill(fills_with_nan)));
    return map;
  }
  CUtensorMap im2col(void* data, std::vector<int> lower, std::vector<int> upper, int channels,
                     int pixels) const {
    CUtensorMap map;
    CHECK(cuTensorMapEncodeIm2col(&map, type, sizes.size(), data, sizes.data(), strides.data(),
                                  lower.data(), upper.data(), channels, pixels, steps.data(),
                                  CUtensorMapInterleave(interleave), CUtensorMapSwizzle(swizzle),
                                  CU_TENSOR_MAP_L2_PROMOTION_NONE,
                                  CUtensorMapFloatOOBfill(fills_with_nan)));
    return map;
  }
};

struct Place {
  int at[5];
  unsigned short offsets[3];
};

// Runs Copy::start in one thread. Gives the tile, and then whether `bytes` completed the phase.
template <class Copy>
__global__ void load_box(const __grid_constant__ CUtensorMap map, Place place, int bytes,
                         unsigned* out) {
  __shared__ __align__(1024) unsigned tile[kTileWords];
  __shared__ Mbarrier barrier;
  for (unsigned& word : tile) word = kUntouched;
  barrier.init(1);
  barrier.arrive_and_expect(bytes);
  Copy::start(shared_address(tile), &map, place, barrier.address());
  for (int spin = 0; spin < kPatience && !barrier.test(0); ++spin) {
  }
  for (int i = 0; i < kTileWords; ++i) out[i] = tile[i];
  out[kTileWords] = barrier.test(0);
}

template <class Copy>
void show_load(const char* label, const CUtensorMap& map, Place place, int bytes) {
  DeviceArray<unsigned> out(kTileWords + 1);
  load_box<Copy><<<1, 1>>>(map, place, bytes, out);
  std::vector<unsigned> words = out.read();
  const bool is_complete = words.back();
  words.pop_back();
  while (!words.empty() && words.back() == kUntouched) words.pop_back();
  show(std::string(label) + (is_complete ? "" : " (incomplete)"), words);
}

template <class Copy>
__global__ void store_box(const __grid_constant__ CUtensorMap map, Place place, const unsigned* in,
                          int words) {
  __shared__ __align__(1024) unsigned tile[kTileWords];
  for (int i = 0; i < kTileWords; ++i) tile[i] = i < words ? in[i] : 0;
  fence_async();
  Copy::start(shared_address(tile), &map, place, 0);
  asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
}

// In TEXT: %0 the tile, %1 the map, %2 the barrier, %3 to %7 coordinates, %8 to %10 offsets.
#define TENSOR_COPY(Name, text)                                                                    \
  struct Name {                                                                                    \
    __device__ static void start(unsigned tile, const void* map, Place p, unsigned barrier) {      \
      asm volatile(text ::"r"(tile), "l"(map), "r"(barrier), "r"(p.at[0]), "r"(p.at[1]),           \
                   "r"(p.at[2]), "r"(p.at[3]), "r"(p.at[4]), "h"(p.offsets[0]), "h"(p.offsets[1]), \
                   "h"(p.offsets[2])                                                               \
                   : "memory");                                                                    \
    }                                                                                              \
  }
#define LOAD_SPACES ".shared::cluster.global.mbarrier::complete_tx::bytes"
#define STORE_SPACES ".global.shared::cta.bulk_group"

inline std::vector<unsigned> counting(int count, unsigned first = 1) {
  return tabulate(count, [=](int i) { return first + i; });
}
