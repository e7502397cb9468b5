// Redirects names that clang's CUDA header is about to use.
#pragma once

// Clang's own fast-math switch covers only sinf, cosf, logf and log2f.
#ifdef __CLANG_GPU_APPROX_TRANSCENDENTALS__
#define __nv_expf __nv_fast_expf
#define __nv_exp10f __nv_fast_exp10f
#define __nv_log10f __nv_fast_log10f
#define __nv_powf __nv_fast_powf
#define __nv_tanf __nv_fast_tanf
#if __CUDA_ARCH__ >= 750
#define __nv_tanhf __softwarp_fast_tanhf
extern "C" inline __attribute__((device, always_inline)) float __softwarp_fast_tanhf(float __x) {
  __asm__("tanh.approx.f32 %0, %0;" : "+f"(__x));
  return __x;
}
#endif
#endif

// Volta dropped the warp operations without a mask, and LLVM crashes on them.
#if __CUDA_ARCH__ >= 700
__attribute__((device,
               error("__shfl, __ballot, __any and __all need a target below sm_70: use "
                     "their _sync forms, or -arch=compute_60"))) int __softwarp_needs_sync_form();
#define __nvvm_shfl_idx_i32(...) __softwarp_needs_sync_form()
#define __nvvm_shfl_idx_f32(...) __softwarp_needs_sync_form()
#define __nvvm_shfl_up_i32(...) __softwarp_needs_sync_form()
#define __nvvm_shfl_up_f32(...) __softwarp_needs_sync_form()
#define __nvvm_shfl_down_i32(...) __softwarp_needs_sync_form()
#define __nvvm_shfl_down_f32(...) __softwarp_needs_sync_form()
#define __nvvm_shfl_bfly_i32(...) __softwarp_needs_sync_form()
#define __nvvm_shfl_bfly_f32(...) __softwarp_needs_sync_form()
#define __nvvm_vote_all(...) __softwarp_needs_sync_form()
#define __nvvm_vote_any(...) __softwarp_needs_sync_form()
#define __nvvm_vote_ballot(...) __softwarp_needs_sync_form()
#endif
