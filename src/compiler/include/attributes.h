// Attributes that clang ignores. Each leaves a mark that the compiler acts on in the IR.
#pragma once

#undef __managed__
#define __managed__ __attribute__((device, section("softwarp.managed")))

#undef __maxnreg__
#undef __cluster_dims__
#undef __block_size__
#ifdef __CUDA_ARCH__
#define __maxnreg__(count) __attribute__((annotate("nvvm.maxnreg", static_cast<int>(count))))
#define __cluster_dims__(...) __attribute__((annotate("nvvm.cluster_dim", ##__VA_ARGS__)))
#define __SOFTWARP_OPEN(...) __VA_ARGS__
#define __SOFTWARP_BLOCKS(block, cluster, ...)                    \
  __attribute__((annotate("nvvm.reqntid", __SOFTWARP_OPEN block), \
                 annotate("nvvm.blocksareclusters"))) __cluster_dims__ cluster
#define __block_size__(...) __SOFTWARP_BLOCKS(__VA_ARGS__, (1, 1, 1), )
#else
#define __maxnreg__(count)
#define __cluster_dims__(...)
#define __block_size__(...)
#endif

// The launch of a kernel with __block_size__ needs no second argument.
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3 = 1, size_t, void*);

// CUTLASS leaves this attribute out for clang, and its tensor maps then end up in local memory.
#if __CUDA_ARCH__ >= 700 && !defined(CUTLASS_GRID_CONSTANT)
#define CUTLASS_GRID_CONSTANT __grid_constant__
#endif

// The compiler gives each instance its answer: a set of the bits that are tested below.
template <class _Closure>
constexpr int __softwarp_closure_kind() {
  return 0;
}

#define __SOFTWARP_CLOSURE_IS(bit, ...) ((::__softwarp_closure_kind<__VA_ARGS__>() & bit) != 0)
#define __nv_is_extended_device_lambda_closure_type(...) __SOFTWARP_CLOSURE_IS(1, __VA_ARGS__)
#define __nv_is_extended_host_device_lambda_closure_type(...) __SOFTWARP_CLOSURE_IS(2, __VA_ARGS__)
#define __nv_is_extended_device_lambda_with_preserved_return_type(...) \
  __SOFTWARP_CLOSURE_IS(4, __VA_ARGS__)
