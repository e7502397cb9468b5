// threadIdx and its kin. They take the place of clang's, which cannot be copied.
#pragma once
#define __CUDA_BUILTIN_VARS_H

struct uint3;
struct dim3;

#define __SOFTWARP_COMPONENT(field, reg)                                            \
  __declspec(property(get = __get_##field)) unsigned field;                         \
  static __attribute__((always_inline, device, nodebug)) unsigned __get_##field() { \
    return __nvvm_read_ptx_sreg_##reg##_##field();                                  \
  }

// Clang's header defines the two conversions, for types of exactly these names.
#define __SOFTWARP_VARIABLE(name, reg)              \
  struct __cuda_builtin_##name##_t {                \
    __SOFTWARP_COMPONENT(x, reg)                    \
    __SOFTWARP_COMPONENT(y, reg)                    \
    __SOFTWARP_COMPONENT(z, reg)                    \
    __attribute__((device)) operator dim3() const;  \
    __attribute__((device)) operator uint3() const; \
  };                                                \
  extern const __attribute__((device, weak)) __cuda_builtin_##name##_t name;

__SOFTWARP_VARIABLE(threadIdx, tid)
__SOFTWARP_VARIABLE(blockIdx, ctaid)
__SOFTWARP_VARIABLE(blockDim, ntid)
__SOFTWARP_VARIABLE(gridDim, nctaid)

__attribute__((device)) const int warpSize = 32;
