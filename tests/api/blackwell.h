// Runs one tcgen05 instruction on given contents of shared and tensor memory. No GPU has recorded
// these tests: they follow the ISA's text and CuTe's layouts.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "fixture.h"

namespace blackwell {

constexpr uint32_t kLanes = 128, kColumns = 256, kSharedBytes = 32768;

struct Block {
  std::array<uint8_t, kSharedBytes> shared;
  std::array<std::array<uint32_t, kLanes>, kColumns> cells;
  std::array<std::array<uint32_t, kLanes>, 8> registers;  // r0 to r7 of each thread
};

struct State {
  std::array<Block, 2> blocks;
  uint64_t a, b, extra;  // the first two get the address of `shared` added
  uint32_t descriptor, accumulates;
};

inline uint32_t mix(uint32_t x) {
  x = (x + 0x632be5abU) * 0x9e3779b1U;
  x = (x ^ x >> 15) * 0x85ebca77U;
  return x ^ x >> 13;
}

inline std::unique_ptr<State> noise() {
  auto state = std::make_unique<State>();
  auto* words = reinterpret_cast<uint32_t*>(state->blocks.data());
  for (uint32_t i = 0; i < sizeof state->blocks / sizeof *words; ++i) words[i] = mix(i);
  return state;
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

// `by_all` has the warp's first cell in `own`; `by_one` has the block's in `base`.
inline cudaKernel_t kernel_with(const std::string& by_all, const std::string& by_one,
                                uint32_t blocks = 1, const std::string& target = "sm_100a") {
  std::string text = R"(.version 9.0
.target TARGET
.address_size 64
.visible .entry k(.param .u64 state) .reqnctapercluster GROUP {
  .shared .align 1024 .b8 tile[32768];
  .shared .align 8 .b64 done;
  .shared .align 4 .b32 place;
  .reg .pred p, first_warp, first, accumulates;
  .reg .b32 r<8>, t, i, x, rank, base, own, descriptor;
  .reg .b64 all, mine, at, a, b, extra, y;
  ld.param.u64 all, [state];
  mov.u32 t, %tid.x; mov.u32 rank, %cluster_ctarank;
  mad.wide.u32 mine, rank, BLOCK, all; mad.wide.u32 mine, t, 4, mine;
  setp.lt.u32 first_warp, t, 32; setp.eq.u32 first, t, 0;
  @first_warp tcgen05.alloc.cta_group::GROUP.sync.aligned.shared::cta.b32 [place], 256;
  @first mbarrier.init.shared.b64 [done], 1;
  mov.u32 i, tile; mad.lo.u32 i, t, 4, i; mov.u64 at, mine; add.u64 y, mine, 32768;
fill: ld.global.u32 x, [at]; st.shared.u32 [i], x;
  add.u32 i, i, 512; add.u64 at, at, 512; setp.ne.u64 p, at, y; @p bra fill;
  fence.proxy.async; barrier.cluster.arrive; barrier.cluster.wait;
  ld.shared.u32 base, [place]; shr.u32 x, t, 5; mad.lo.u32 own, x, 0x200000, base;
  mov.u32 i, own; add.u64 y, at, 131072;
store: ld.global.u32 x, [at]; tcgen05.st.sync.aligned.32x32b.x1.b32 [i], {x};
  add.u32 i, i, 1; add.u64 at, at, 512; setp.ne.u64 p, at, y; @p bra store;
  tcgen05.wait::st.sync.aligned;
  LOADS BY_ALL STORES
  tcgen05.wait::st.sync.aligned; barrier.cluster.arrive; barrier.cluster.wait;
  setp.eq.and.u32 p, rank, 0, first; @!p bra wait;
  add.u64 at, all, 2 * BLOCK;
  ld.global.u64 a, [at]; ld.global.u64 b, [at + 8]; ld.global.u64 extra, [at + 16];
  ld.global.v2.u32 {descriptor, x}, [at + 24]; setp.ne.u32 accumulates, x, 0;
  mov.u32 x, tile; bfe.u32 x, x, 4, 14;
  bfe.u64 y, a, 52, 1; setp.ne.u64 p, y, 0; @p mul.lo.u32 x, x, 0x10001;
  cvt.u64.u32 y, x; add.u64 a, a, y; add.u64 b, b, y;
  BY_ONE
  tcgen05.commit.cta_group::GROUP.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64
      [done], 2 * GROUP - 1;
wait: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra wait;
  mov.u32 i, own; add.u64 at, mine, 32768; add.u64 y, at, 131072;
load: tcgen05.ld.sync.aligned.32x32b.x1.b32 {x}, [i]; tcgen05.wait::ld.sync.aligned;
  st.global.u32 [at], x; add.u32 i, i, 1; add.u64 at, at, 512; setp.ne.u64 p, at, y; @p bra load;
  barrier.cluster.arrive; barrier.cluster.wait;
  @first_warp tcgen05.dealloc.cta_group::GROUP.sync.aligned.b32 base, 256;
})";
  std::string loads, stores;
  for (int i = 0; i < 8 && !by_all.empty(); ++i) {
    const std::string reg = "r" + std::to_string(i),
                      place = "[y + " + std::to_string(512 * i) + "]";
    loads += "ld.global.u32 " + reg + ", " + place + ";";
    stores += "st.global.u32 " + place + ", " + reg + ";";
  }
  const std::pair<std::string, std::string> parts[] = {{"TARGET", target},
                                                       {"LOADS", loads},
                                                       {"STORES", stores},
                                                       {"BY_ALL", by_all},
                                                       {"BY_ONE", by_one},
                                                       {"GROUP", std::to_string(blocks)},
                                                       {"BLOCK", std::to_string(sizeof(Block))}};
  for (const auto& [name, value] : parts) text = replaced(text, name, value);
  return load(text);
}

inline cudaError_t run(cudaKernel_t kernel, State& state, uint32_t blocks = 1) {
  int* copy = device_zero(sizeof state);
  EXPECT_OK(cudaMemcpy(copy, &state, sizeof state, cudaMemcpyDefault));
  EXPECT_OK(launch(kernel, copy, blocks, kLanes));
  const cudaError_t error = cudaMemcpy(&state, copy, sizeof state, cudaMemcpyDefault);
  cudaFree(copy);
  return error;
}

// Runs the kernel on `given`, which must turn into `wanted`.
inline void expect_outcome(cudaKernel_t kernel, State& given, const State& wanted,
                           uint32_t blocks = 1) {
  ASSERT_EQ(run(kernel, given, blocks), cudaSuccess);
  for (uint32_t rank = 0; rank < blocks; ++rank) {
    const Block &got = given.blocks[rank], &want = wanted.blocks[rank];
    for (uint32_t i = 0; i < kColumns; ++i)
      ASSERT_EQ(got.cells[i], want.cells[i]) << "column " << i << " of block " << rank;
    ASSERT_EQ(got.registers, want.registers);
  }
}

inline void on_b200(const std::function<void()>& body) {
  on_machine({{"SOFTWARP_GPU", "b200"}}, body);
}

// The canonical layouts of a matrix in shared memory.
struct Layout {
  uint32_t width = 16;  // of a swizzle's row, in bytes; 16 for none
  bool is_transposed = false;
  uint32_t offset = 0;  // of K's start in the row
  bool has_wide_atoms = false;
  bool is_split = false;  // K goes on in another buffer when it reaches the row's end

  uint32_t leading() const {
    return is_split ? 8192 : is_transposed && width != 16 ? 64 * width : 128;
  }
  uint32_t stride() const {
    return width == 16 ? 1024 : is_transposed && has_wide_atoms ? 4 * width : 8 * width;
  }

  uint64_t descriptor(uint32_t start) const {
    const uint64_t mode = has_wide_atoms ? 1
                          : width == 128 ? 2
                          : width == 64  ? 4
                          : width == 32  ? 6
                                         : 0;
    return (start + offset) / 16 | (leading() + (is_split ? start : 0)) / 16 << 16 |
           uint64_t{stride() / 16} << 32 | uint64_t{1} << 46 | uint64_t{is_split} << 52 |
           mode << 61;
  }

  // Of a byte of row `line`, which has elements of `size` bytes.
  uint32_t position(uint32_t line, uint32_t byte, uint32_t size = 1) const {
    uint32_t at = line % 8 * width + line / 8 * stride();
    if (is_transposed) {
      const uint32_t along = line * size + byte % size, k = byte / size,
                     group = has_wide_atoms ? 4 : 8;
      at = along % width + k % group * width +
           (width == 16 ? along / width * stride() + k / group * leading()
                        : along / width * leading() + k / group * stride());
    } else {
      at += (offset + byte) % width + (offset + byte) / width * leading();
    }
    return has_wide_atoms ? at ^ (at >> 7 & 3) << 5 : at ^ (at >> 7 & (width / 16 - 1)) << 4;
  }
};

}  // namespace blackwell
