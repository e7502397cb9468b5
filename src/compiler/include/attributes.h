// Attributes that clang ignores. Each leaves a mark that the compiler acts on in the IR.
#pragma once

#undef __managed__
#define __managed__ __attribute__((device, section("softwarp.managed")))

#undef __maxnreg__
#undef __cluster_dims__
#ifdef __CUDA_ARCH__
#define __maxnreg__(count) __attribute__((annotate("nvvm.maxnreg", static_cast<int>(count))))
#define __cluster_dims__(...) __attribute__((annotate("nvvm.cluster_dim", ##__VA_ARGS__)))
#else
#define __maxnreg__(count)
#define __cluster_dims__(...)
#endif

// CUTLASS leaves this attribute out for clang, and its tensor maps then end up in local memory.
#if __CUDA_ARCH__ >= 700 && !defined(CUTLASS_GRID_CONSTANT)
#define CUTLASS_GRID_CONSTANT __grid_constant__
#endif

// Clang's lambdas have ordinary closure types on both sides.
#define __nv_is_extended_device_lambda_closure_type(...) false
#define __nv_is_extended_host_device_lambda_closure_type(...) false
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) false

// Holds __shared__ variables whose types have initialisers or destructors, and runs neither.
template <class _Members>
union __softwarp_uninitialized {
  __device__ __softwarp_uninitialized() {}
  __device__ ~__softwarp_uninitialized() {}
  _Members __members;
};
