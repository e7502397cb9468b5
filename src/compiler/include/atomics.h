// nvcc's 128-bit atomics and its __nv_atomic_* built-ins.
#pragma once

#include "intrinsics.h"

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
template <class _T>
using __softwarp_wide = typename std::enable_if<sizeof(_T) == 16 && alignof(_T) >= 16, _T>::type;

#define __SOFTWARP_WIDE(value) "q"(__builtin_bit_cast(unsigned __int128, value))
#define __SOFTWARP_WIDE_ATOMICS(suffix, scope)                                                \
  template <class _T>                                                                         \
  __SOFTWARP_DEVICE __softwarp_wide<_T> atomicCAS##suffix(_T* __p, _T __expected, _T __new) { \
    unsigned __int128 __old;                                                                  \
    __asm__ volatile("atom" scope ".cas.b128 %0, [%1], %2, %3;"                               \
                     : "=q"(__old)                                                            \
                     : "l"(__p), __SOFTWARP_WIDE(__expected), __SOFTWARP_WIDE(__new)          \
                     : "memory");                                                             \
    return __builtin_bit_cast(_T, __old);                                                     \
  }                                                                                           \
  template <class _T>                                                                         \
  __SOFTWARP_DEVICE __softwarp_wide<_T> atomicExch##suffix(_T* __p, _T __new) {               \
    unsigned __int128 __old;                                                                  \
    __asm__ volatile("atom" scope ".exch.b128 %0, [%1], %2;"                                  \
                     : "=q"(__old)                                                            \
                     : "l"(__p), __SOFTWARP_WIDE(__new)                                       \
                     : "memory");                                                             \
    return __builtin_bit_cast(_T, __old);                                                     \
  }
__SOFTWARP_WIDE_ATOMICS(, "")
__SOFTWARP_WIDE_ATOMICS(_block, ".cta")
__SOFTWARP_WIDE_ATOMICS(_system, ".sys")
#endif

enum {
  __NV_ATOMIC_RELAXED,
  __NV_ATOMIC_CONSUME,
  __NV_ATOMIC_ACQUIRE,
  __NV_ATOMIC_RELEASE,
  __NV_ATOMIC_ACQ_REL,
  __NV_ATOMIC_SEQ_CST
};
enum {
  __NV_THREAD_SCOPE_THREAD,
  __NV_THREAD_SCOPE_BLOCK,
  __NV_THREAD_SCOPE_CLUSTER,
  __NV_THREAD_SCOPE_DEVICE,
  __NV_THREAD_SCOPE_SYSTEM
};

__SOFTWARP_DEVICE void __nv_atomic_thread_fence(int __order,
                                                int __scope = __NV_THREAD_SCOPE_SYSTEM) {
  if (__order == __NV_ATOMIC_RELAXED) return;
  if (__scope <= __NV_THREAD_SCOPE_BLOCK) return __threadfence_block();
  __scope == __NV_THREAD_SCOPE_SYSTEM ? __threadfence_system() : __threadfence();
}

// While it lives, a relaxed operation has the given order: it fences before and after.
struct __softwarp_ordered {
  int __order, __scope;

  __SOFTWARP_DEVICE __softwarp_ordered(int __o, int __s) : __order(__o), __scope(__s) {
    if (__order >= __NV_ATOMIC_RELEASE) __nv_atomic_thread_fence(__order, __scope);
  }
  __SOFTWARP_DEVICE ~__softwarp_ordered() {
    if (__order != __NV_ATOMIC_RELEASE) __nv_atomic_thread_fence(__order, __scope);
  }
};

#define __SOFTWARP_ATOMIC(Result, name, call, ...)                                      \
  template <class _T>                                                                   \
  __SOFTWARP_DEVICE Result __nv_atomic_##name(__VA_ARGS__, int __order,                 \
                                              int __scope = __NV_THREAD_SCOPE_SYSTEM) { \
    const __softwarp_ordered __fences(__order, __scope);                                \
    return static_cast<Result>(call);                                                   \
  }
#define __SOFTWARP_ATOMIC_UPDATE(op)                                                          \
  __SOFTWARP_ATOMIC(_T, fetch_##op, __atomic_fetch_##op(__p, __v, __ATOMIC_RELAXED), _T* __p, \
                    __softwarp_same<_T> __v)                                                  \
  __SOFTWARP_ATOMIC(void, op, __atomic_fetch_##op(__p, __v, __ATOMIC_RELAXED), _T* __p,       \
                    __softwarp_same<_T> __v)

__SOFTWARP_ATOMIC_UPDATE(add)
__SOFTWARP_ATOMIC_UPDATE(sub)
__SOFTWARP_ATOMIC_UPDATE(and)
__SOFTWARP_ATOMIC_UPDATE(or)
__SOFTWARP_ATOMIC_UPDATE(xor)
__SOFTWARP_ATOMIC_UPDATE(min)
__SOFTWARP_ATOMIC_UPDATE(max)
__SOFTWARP_ATOMIC(void, load, __atomic_load(__p, __to, __ATOMIC_RELAXED), const _T* __p, _T* __to)
__SOFTWARP_ATOMIC(_T, load_n, __atomic_load_n(__p, __ATOMIC_RELAXED), const _T* __p)
__SOFTWARP_ATOMIC(void, store, __atomic_store(__p, __from, __ATOMIC_RELAXED), _T* __p, _T* __from)
__SOFTWARP_ATOMIC(void, store_n, __atomic_store_n(__p, __v, __ATOMIC_RELAXED), _T* __p,
                  __softwarp_same<_T> __v)
__SOFTWARP_ATOMIC(void, exchange, __atomic_exchange(__p, __from, __to, __ATOMIC_RELAXED), _T* __p,
                  _T* __from, _T* __to)
__SOFTWARP_ATOMIC(_T, exchange_n, __atomic_exchange_n(__p, __v, __ATOMIC_RELAXED), _T* __p,
                  __softwarp_same<_T> __v)

template <class _T>
__SOFTWARP_DEVICE bool __nv_atomic_compare_exchange(_T* __p, _T* __expected, _T* __new, bool,
                                                    int __success, int __failure,
                                                    int __scope = __NV_THREAD_SCOPE_SYSTEM) {
  const int __order = __failure == __NV_ATOMIC_RELAXED ? __success : __NV_ATOMIC_SEQ_CST;
  const __softwarp_ordered __fences(__order, __scope);
  return __atomic_compare_exchange(__p, __expected, __new, false, __ATOMIC_RELAXED,
                                   __ATOMIC_RELAXED);
}

template <class _T>
__SOFTWARP_DEVICE bool __nv_atomic_compare_exchange_n(_T* __p, _T* __expected,
                                                      __softwarp_same<_T> __new, bool __weak,
                                                      int __success, int __failure,
                                                      int __scope = __NV_THREAD_SCOPE_SYSTEM) {
  return __nv_atomic_compare_exchange(__p, __expected, &__new, __weak, __success, __failure,
                                      __scope);
}
