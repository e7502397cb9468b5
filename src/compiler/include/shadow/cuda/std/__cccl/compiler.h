// Thrust, CUB and libcu++ know clang, and must not take it for nvcc.
#pragma clang system_header
#pragma push_macro("__NVCC__")
#undef __NVCC__
#include_next <cuda/std/__cccl/compiler.h>
#pragma pop_macro("__NVCC__")
