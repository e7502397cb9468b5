// Device functions that nvcc declares and clang does not.
#pragma once

#include <assert.h>
#include <time.h>

#include <new>
#include <type_traits>

#define __SOFTWARP_DEVICE __device__ __attribute__((always_inline)) inline

// Keeps a parameter out of template deduction.
template <class _T>
using __softwarp_same = typename std::enable_if<true, _T>::type;

// Loads and stores with a cache operator move a value as one or two words of its size.
template <unsigned long _Size>
struct __softwarp_words {
  typename std::conditional<
      (_Size <= 2), unsigned short,
      typename std::conditional<_Size == 4, unsigned, unsigned long long>::type>::type __low,
      __high;
};

#define __SOFTWARP_LOAD_SIZE(op, size, type, reg)                                          \
  __SOFTWARP_DEVICE void __softwarp_ld##op(const void* __p, __softwarp_words<size>& __w) { \
    __asm__ volatile("ld.global." #op type " %0, [%1];"                                    \
                     : "=" reg(__w.__low)                                                  \
                     : "l"(__p)                                                            \
                     : "memory");                                                          \
  }
#define __SOFTWARP_LOAD(op)                                                              \
  __SOFTWARP_LOAD_SIZE(op, 1, ".u8", "h")                                                \
  __SOFTWARP_LOAD_SIZE(op, 2, ".u16", "h")                                               \
  __SOFTWARP_LOAD_SIZE(op, 4, ".u32", "r")                                               \
  __SOFTWARP_LOAD_SIZE(op, 8, ".u64", "l")                                               \
  __SOFTWARP_DEVICE void __softwarp_ld##op(const void* __p, __softwarp_words<16>& __w) { \
    __asm__ volatile("ld.global." #op ".v2.u64 {%0, %1}, [%2];"                          \
                     : "=l"(__w.__low), "=l"(__w.__high)                                 \
                     : "l"(__p)                                                          \
                     : "memory");                                                        \
  }                                                                                      \
  template <class _T>                                                                    \
  __SOFTWARP_DEVICE _T __ld##op(const _T* __p) {                                         \
    __softwarp_words<sizeof(_T)> __w;                                                    \
    __softwarp_ld##op(__p, __w);                                                         \
    _T __value;                                                                          \
    __builtin_memcpy(&__value, &__w, sizeof(_T));                                        \
    return __value;                                                                      \
  }

#define __SOFTWARP_STORE_SIZE(op, size, type, reg)                                                \
  __SOFTWARP_DEVICE void __softwarp_st##op(void* __p, __softwarp_words<size> __w) {               \
    __asm__ volatile("st.global." #op type " [%0], %1;" : : "l"(__p), reg(__w.__low) : "memory"); \
  }
#define __SOFTWARP_STORE(op)                                                      \
  __SOFTWARP_STORE_SIZE(op, 1, ".u8", "h")                                        \
  __SOFTWARP_STORE_SIZE(op, 2, ".u16", "h")                                       \
  __SOFTWARP_STORE_SIZE(op, 4, ".u32", "r")                                       \
  __SOFTWARP_STORE_SIZE(op, 8, ".u64", "l")                                       \
  __SOFTWARP_DEVICE void __softwarp_st##op(void* __p, __softwarp_words<16> __w) { \
    __asm__ volatile("st.global." #op ".v2.u64 [%0], {%1, %2};"                   \
                     :                                                            \
                     : "l"(__p), "l"(__w.__low), "l"(__w.__high)                  \
                     : "memory");                                                 \
  }                                                                               \
  template <class _T>                                                             \
  __SOFTWARP_DEVICE void __st##op(_T* __p, __softwarp_same<_T> __value) {         \
    __softwarp_words<sizeof(_T)> __w = {};                                        \
    __builtin_memcpy(&__w, &__value, sizeof(_T));                                 \
    __softwarp_st##op(__p, __w);                                                  \
  }

// Clang has some of these, but not for every type.
__SOFTWARP_LOAD(ca)
__SOFTWARP_LOAD(cg)
__SOFTWARP_LOAD(cs)
__SOFTWARP_LOAD(cv)
__SOFTWARP_LOAD(lu)
__SOFTWARP_STORE(cg)
__SOFTWARP_STORE(cs)
__SOFTWARP_STORE(wb)
__SOFTWARP_STORE(wt)

// Clang declares these and never defines them.
static __SOFTWARP_DEVICE double nan(const char* __tag) {
  return __nv_nan((const signed char*)__tag);
}
static __SOFTWARP_DEVICE float nanf(const char* __tag) {
  return __nv_nanf((const signed char*)__tag);
}

static __SOFTWARP_DEVICE int __signbit(double __x) { return __signbitd(__x); }

// The toolkit's headers leave these to the compiler.
extern "C" {
__SOFTWARP_DEVICE unsigned short __nv_bswap16_impl(unsigned short __x) {
  return __builtin_bswap16(__x);
}
__SOFTWARP_DEVICE unsigned __nv_bswap32_impl(unsigned __x) { return __builtin_bswap32(__x); }
__SOFTWARP_DEVICE unsigned long long __nv_bswap64_impl(unsigned long long __x) {
  return __builtin_bswap64(__x);
}
__SOFTWARP_DEVICE unsigned __nv_isGridConstant_impl(const void* __p) {
  unsigned __is;
  __asm__("{ .reg .pred p; isspacep.param p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(__is) : "l"(__p));
  return __is;
}
}

#define __prof_trigger(counter) __asm__ volatile("pmevent %0;" : : "n"(counter))

__SOFTWARP_DEVICE float __tanhf(float __x) {
#if __CUDA_ARCH__ >= 750
  __asm__("tanh.approx.f32 %0, %0;" : "+f"(__x));
  return __x;
#else
  return tanhf(__x);
#endif
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
__SOFTWARP_DEVICE int __reduce_add_sync(unsigned __mask, int __value) {
  return __reduce_add_sync(__mask, static_cast<unsigned>(__value));
}
#endif

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 1000
#define __SOFTWARP_BITS(pair) "l"(__builtin_bit_cast(unsigned long long, pair))
#define __SOFTWARP_PAIRED(name, op)                                                            \
  __SOFTWARP_DEVICE float2 name(float2 __a, float2 __b) {                                      \
    unsigned long long __r;                                                                    \
    __asm__(op ".f32x2 %0, %1, %2;" : "=l"(__r) : __SOFTWARP_BITS(__a), __SOFTWARP_BITS(__b)); \
    return __builtin_bit_cast(float2, __r);                                                    \
  }
#define __SOFTWARP_PAIRED_ROUNDING(suffix, rounding)                              \
  __SOFTWARP_PAIRED(__fadd2_##suffix, "add" rounding)                             \
  __SOFTWARP_PAIRED(__fmul2_##suffix, "mul" rounding)                             \
  __SOFTWARP_DEVICE float2 __ffma2_##suffix(float2 __a, float2 __b, float2 __c) { \
    unsigned long long __r;                                                       \
    __asm__("fma" rounding ".f32x2 %0, %1, %2, %3;"                               \
            : "=l"(__r)                                                           \
            : __SOFTWARP_BITS(__a), __SOFTWARP_BITS(__b), __SOFTWARP_BITS(__c));  \
    return __builtin_bit_cast(float2, __r);                                       \
  }
__SOFTWARP_PAIRED_ROUNDING(rn, ".rn")
__SOFTWARP_PAIRED_ROUNDING(rz, ".rz")
__SOFTWARP_PAIRED_ROUNDING(rd, ".rm")
__SOFTWARP_PAIRED_ROUNDING(ru, ".rp")
#endif
