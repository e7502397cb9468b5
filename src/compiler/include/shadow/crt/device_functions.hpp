// Clang's CUDA header reads the toolkit's file of this name as device code only, though host code
// may call its DPX functions too.
#pragma clang system_header
#include "../../host_math.h"

#pragma push_macro("__host__")
#pragma push_macro("__CUDA_ARCH__")
#undef __host__
#define __host__ __attribute__((host))
#if __CUDA_ARCH__ == 9999  // its stand-in during the host pass
#undef __CUDA_ARCH__
#endif

#include_next <crt/device_functions.hpp>

#pragma pop_macro("__CUDA_ARCH__")
#pragma pop_macro("__host__")
