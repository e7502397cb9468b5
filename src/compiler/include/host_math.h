// The global min and max that nvcc gives host code. As templates, they yield to the program's own.
#pragma once

#include <type_traits>

template <class _A, class _B>
using __softwarp_number =
    typename std::enable_if<(std::is_arithmetic<_A>::value || std::is_enum<_A>::value) &&
                                (std::is_arithmetic<_B>::value || std::is_enum<_B>::value),
                            decltype(_A() + _B())>::type;

// A NaN loses to a number, as in fmin and fmax.
#define __SOFTWARP_CHOICE(name, Result, beats)                        \
  template <class _A, class _B>                                       \
  __attribute__((host)) inline Result name(_A __first, _B __second) { \
    const Result __a = __first, __b = __second;                       \
    return __b beats __a || __a != __a ? __b : __a;                   \
  }
#define __SOFTWARP_COMMON __softwarp_number<_A, _B>

__SOFTWARP_CHOICE(min, __SOFTWARP_COMMON, <)
__SOFTWARP_CHOICE(max, __SOFTWARP_COMMON, >)
__SOFTWARP_CHOICE(umin, unsigned, <)
__SOFTWARP_CHOICE(umax, unsigned, >)
__SOFTWARP_CHOICE(llmin, long long, <)
__SOFTWARP_CHOICE(llmax, long long, >)
__SOFTWARP_CHOICE(ullmin, unsigned long long, <)
__SOFTWARP_CHOICE(ullmax, unsigned long long, >)
