// The types of elements that cudaDataType names, and their conversion to those we compute in.
#pragma once

#include <library_types.h>

#include <complex>
#include <cstdint>
#include <type_traits>

namespace softwarp::libraries {

using ComplexFloat = std::complex<float>;
using ComplexDouble = std::complex<double>;

template <class T>
inline constexpr bool kIsComplex =
    std::is_same_v<T, ComplexFloat> || std::is_same_v<T, ComplexDouble>;

// float for ComplexFloat and for float.
template <class T>
using Real = std::conditional_t<std::is_integral_v<T>, T, decltype(std::real(T{}))>;

// Unlike std::conj, it leaves a real number real.
template <class T>
T conjugate(T value) {
  if constexpr (kIsComplex<T>) return std::conj(value);
  return value;
}

// For the five types that we compute in.
template <class T>
inline constexpr cudaDataType kTypeOf = std::is_same_v<T, float>           ? CUDA_R_32F
                                        : std::is_same_v<T, double>        ? CUDA_R_64F
                                        : std::is_same_v<T, ComplexFloat>  ? CUDA_C_32F
                                        : std::is_same_v<T, ComplexDouble> ? CUDA_C_64F
                                                                           : CUDA_R_32I;

// In bytes. 0 for what is no type, or one of less than a byte.
int size_of(cudaDataType type);
bool is_complex(cudaDataType type);
// The type of each half of a complex number; a real type itself.
cudaDataType real_type_of(cudaDataType type);

// Convert `count` elements of `type`, `stride` elements apart, from and to consecutive Ts. T is one
// of the five types above. A real number gains an imaginary part of 0, and a complex one loses its
// own. Storing rounds once, to the nearest even; integers and 8-bit floats saturate.
template <class T>
void load(cudaDataType type, const void* from, int64_t stride, int64_t count, T* to);
template <class T>
void store(cudaDataType type, void* to, int64_t stride, int64_t count, const T* from);

template <class T>
T load(cudaDataType type, const void* from) {
  T value;
  load(type, from, 1, 1, &value);
  return value;
}
template <class T>
void store(cudaDataType type, void* to, T value) {
  store(type, to, 1, 1, &value);
}

// `visit(T{})` for the T that is `type`; false if that is not float, double or one of their
// complex forms.
template <class Visit>
bool with_float_type(cudaDataType type, const Visit& visit) {
  switch (type) {
    case CUDA_R_32F:
      visit(float{});
      return true;
    case CUDA_R_64F:
      visit(double{});
      return true;
    case CUDA_C_32F:
      visit(ComplexFloat{});
      return true;
    case CUDA_C_64F:
      visit(ComplexDouble{});
      return true;
    default:
      return false;
  }
}

}  // namespace softwarp::libraries
