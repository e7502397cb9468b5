// With nvcc, libcu++ forbids host code to ask for a device lambda's return type. Clang knows it.
#pragma clang system_header
#include <cuda/std/detail/__config>
#pragma push_macro("__NVCC__")
#undef __NVCC__
#include_next <cuda/std/__functional/invoke.h>
#pragma pop_macro("__NVCC__")
