// The device runtime's functions for synchronising a grid, which Numba calls. We write them in PTX.
#pragma once

#include <string_view>

namespace softwarp::ptx {

inline constexpr std::string_view kGridSyncPrefix = "cudaCG";

// A handle is the address of the launch's workspace, whose second word is the barrier. The blocks'
// arrivals add up to 2^31, so its top bit flips with the last. <cooperative_groups.h> uses the word
// in the same way, so a kernel may mix the two.
inline constexpr std::string_view kGridSyncPtx = R"(
.version 6.0
.target sm_70
.address_size 64

.weak .func (.param .b64 result) cudaCGGetIntrinsicHandle(.param .b32 scope) {
  .reg .b32 low, high;
  .reg .b64 handle;
  mov.b32 high, %envreg1;
  mov.b32 low, %envreg2;
  mov.b64 handle, {low, high};
  st.param.b64 [result], handle;
  ret;
}

.weak .func (.param .b32 result) cudaCGSynchronize(.param .b64 handle, .param .b32 flags) {
  .reg .pred p;
  .reg .b32 x, y, z, blocks, share, before, now;
  .reg .b64 workspace;
  barrier.sync 0;
  mov.b32 x, %tid.x; mov.b32 y, %tid.y; mov.b32 z, %tid.z;
  or.b32 x, x, y; or.b32 x, x, z;
  setp.ne.u32 p, x, 0;
  @p bra DONE;

  mov.b32 x, %nctaid.x; mov.b32 y, %nctaid.y; mov.b32 z, %nctaid.z;
  mul.lo.u32 blocks, x, y; mul.lo.u32 blocks, blocks, z;
  sub.u32 share, 0x80000001, blocks;
  mov.b32 x, %ctaid.x; mov.b32 y, %ctaid.y; mov.b32 z, %ctaid.z;
  or.b32 x, x, y; or.b32 x, x, z;
  setp.eq.u32 p, x, 0;
  selp.b32 share, share, 1, p;
  ld.param.b64 workspace, [handle];
  atom.add.release.gpu.u32 before, [workspace+4], share;
WAIT:
  ld.acquire.gpu.u32 now, [workspace+4];
  xor.b32 now, now, before;
  setp.ge.s32 p, now, 0;
  @p bra WAIT;
DONE:
  barrier.sync 0;
  st.param.b32 [result], 0;
  ret;
}
)";

}  // namespace softwarp::ptx
