#include "libraries/common/elements.h"

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/number_format.h"

namespace softwarp::libraries {
namespace {

// Each format has the type of its bits, and the conversions from and to a number.

struct Half {
  using Bits = uint16_t;
  static float decode(Bits bits) { return _cvtsh_ss(bits); }
  static Bits encode(float value) { return _cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT); }
  static Bits encode(double value) { return ir::encode(ir::kHalf, value, ir::Rounding::Nearest); }
};

struct Bfloat {
  using Bits = uint16_t;
  static float decode(Bits bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }
  static Bits encode(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return std::isnan(value) ? ir::kBfloat.nan() : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
  static Bits encode(double value) { return ir::encode(ir::kBfloat, value, ir::Rounding::Nearest); }
};

template <const ir::FloatFormat& format>
struct ByteFloat {
  using Bits = uint8_t;
  static inline const auto kValues = [] {
    std::array<float, 256> values;
    for (unsigned code = 0; code < values.size(); ++code) values[code] = ir::decode(format, code);
    return values;
  }();
  static float decode(Bits bits) { return kValues[bits]; }
  static Bits encode(double value) {
    if (std::isnan(value)) return format.nan();
    // A carry out of the fraction raises the exponent field, as it should.
    const double size = std::min<double>(std::abs(value), kValues[format.largest()]);
    const int exponent = std::max(std::ilogb(size), format.min_exponent());
    const auto units = std::lrint(std::ldexp(size, format.fraction_bits - exponent));
    return (std::signbit(value) ? format.sign() : 0) |
           ((exponent - format.min_exponent()) * format.min_normal() + units);
  }
};

template <class Number>
struct Plain {
  using Bits = Number;
  static Number decode(Bits bits) { return bits; }
  template <class From>
  static Bits encode(From value) {
    using Limits = std::numeric_limits<Number>;
    if constexpr (std::is_integral_v<Number> && !std::is_same_v<From, Number>) {
      const double whole = std::nearbyint(static_cast<double>(value));
      if (std::isnan(whole)) return 0;
      if (whole >= static_cast<double>(Limits::max())) return Limits::max();
      return whole <= static_cast<double>(Limits::min()) ? Limits::min() : Number(whole);
    }
    return static_cast<Number>(value);
  }
};

template <class Visit>
void with_format(cudaDataType type, const Visit& visit) {
  switch (type) {
    case CUDA_R_16F:
      return visit(Half{});
    case CUDA_R_16BF:
      return visit(Bfloat{});
    case CUDA_R_32F:
      return visit(Plain<float>{});
    case CUDA_R_64F:
      return visit(Plain<double>{});
    case CUDA_R_8F_E4M3:
      return visit(ByteFloat<ir::kE4M3>{});
    case CUDA_R_8F_E5M2:
      return visit(ByteFloat<ir::kE5M2>{});
    case CUDA_R_8I:
      return visit(Plain<int8_t>{});
    case CUDA_R_8U:
      return visit(Plain<uint8_t>{});
    case CUDA_R_16I:
      return visit(Plain<int16_t>{});
    case CUDA_R_16U:
      return visit(Plain<uint16_t>{});
    case CUDA_R_32I:
      return visit(Plain<int32_t>{});
    case CUDA_R_32U:
      return visit(Plain<uint32_t>{});
    case CUDA_R_64I:
      return visit(Plain<int64_t>{});
    case CUDA_R_64U:
      return visit(Plain<uint64_t>{});
    default:
      return;
  }
}

constexpr int kVector = 8;

template <class Number>
void load_real(cudaDataType type, const void* from, int64_t from_step, int64_t count, Number* to,
               int64_t to_step) {
  with_format(type, [=]<class Format>(Format) {
    const auto* bits = static_cast<const typename Format::Bits*>(from);
    int64_t i = 0;
    if constexpr (std::is_same_v<Format, Half> && std::is_same_v<Number, float>) {
      for (; from_step == 1 && to_step == 1 && i + kVector <= count; i += kVector) {
        const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bits + i));
        _mm256_storeu_ps(reinterpret_cast<float*>(to) + i, _mm256_cvtph_ps(halves));
      }
    }
    for (; i < count; ++i)
      to[i * to_step] = Plain<Number>::encode(Format::decode(bits[i * from_step]));
  });
}

template <class Number>
void store_real(cudaDataType type, void* to, int64_t to_step, int64_t count, const Number* from,
                int64_t from_step) {
  with_format(type, [=]<class Format>(Format) {
    using Exact =
        std::conditional_t<std::is_integral_v<Number> && !std::is_same_v<Format, Plain<Number>>,
                           double, Number>;
    auto* bits = static_cast<typename Format::Bits*>(to);
    int64_t i = 0;
    if constexpr (std::is_same_v<Format, Half> && std::is_same_v<Number, float>) {
      for (; from_step == 1 && to_step == 1 && i + kVector <= count; i += kVector) {
        _mm_storeu_si128(reinterpret_cast<__m128i*>(bits + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(reinterpret_cast<const float*>(from) + i),
                                         _MM_FROUND_TO_NEAREST_INT));
      }
    }
    for (; i < count; ++i) bits[i * to_step] = Format::encode(Exact(from[i * from_step]));
  });
}

}  // namespace

cudaDataType real_type_of(cudaDataType type) {
  switch (type) {
    case CUDA_C_16F:
      return CUDA_R_16F;
    case CUDA_C_16BF:
      return CUDA_R_16BF;
    case CUDA_C_32F:
      return CUDA_R_32F;
    case CUDA_C_64F:
      return CUDA_R_64F;
    case CUDA_C_8I:
      return CUDA_R_8I;
    case CUDA_C_8U:
      return CUDA_R_8U;
    case CUDA_C_16I:
      return CUDA_R_16I;
    case CUDA_C_16U:
      return CUDA_R_16U;
    case CUDA_C_32I:
      return CUDA_R_32I;
    case CUDA_C_32U:
      return CUDA_R_32U;
    case CUDA_C_64I:
      return CUDA_R_64I;
    case CUDA_C_64U:
      return CUDA_R_64U;
    default:
      return type;
  }
}

bool is_complex(cudaDataType type) { return real_type_of(type) != type; }

int size_of(cudaDataType type) {
  int size = 0;
  with_format(real_type_of(type),
              [&]<class Format>(Format) { size = sizeof(typename Format::Bits); });
  return is_complex(type) ? 2 * size : size;
}

template <class T>
void load(cudaDataType type, const void* from, int64_t stride, int64_t count, T* to) {
  const cudaDataType real = real_type_of(type);
  const int64_t step = real == type ? stride : 2 * stride;
  auto* parts = reinterpret_cast<Real<T>*>(to);
  if (!kIsComplex<T>) return load_real(real, from, step, count, parts, 1);
  if (real != type && stride == 1) return load_real(real, from, 1, 2 * count, parts, 1);
  std::fill_n(to, count, T{});
  load_real(real, from, step, count, parts, 2);
  if (real != type)
    load_real(real, static_cast<const char*>(from) + size_of(real), step, count, parts + 1, 2);
}

template <class T>
void store(cudaDataType type, void* to, int64_t stride, int64_t count, const T* from) {
  const cudaDataType real = real_type_of(type);
  const auto* parts = reinterpret_cast<const Real<T>*>(from);
  const int64_t step = kIsComplex<T> ? 2 : 1;
  if (real == type) return store_real(real, to, stride, count, parts, step);
  if (kIsComplex<T> && stride == 1) return store_real(real, to, 1, 2 * count, parts, 1);
  const Real<T> zero = 0;
  store_real(real, to, 2 * stride, count, parts, step);
  store_real(real, static_cast<char*>(to) + size_of(real), 2 * stride, count,
             kIsComplex<T> ? parts + 1 : &zero, kIsComplex<T> ? 2 : 0);
}

#define SOFTWARP_INSTANTIATE(T)                                        \
  template void load(cudaDataType, const void*, int64_t, int64_t, T*); \
  template void store(cudaDataType, void*, int64_t, int64_t, const T*)
SOFTWARP_INSTANTIATE(float);
SOFTWARP_INSTANTIATE(double);
SOFTWARP_INSTANTIATE(ComplexFloat);
SOFTWARP_INSTANTIATE(ComplexDouble);
SOFTWARP_INSTANTIATE(int32_t);

}  // namespace softwarp::libraries
