#include "libraries/nccl/reduction.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace softwarp::libraries::nccl {
namespace {

constexpr int64_t kBlock = 1024;

// `visit(T{})` for the type to compute in: float for the narrower floating types.
template <class Visit>
void with_number(cudaDataType type, const Visit& visit) {
  switch (type) {
    case CUDA_R_8I:
      return visit(int8_t{});
    case CUDA_R_8U:
      return visit(uint8_t{});
    case CUDA_R_32I:
      return visit(int32_t{});
    case CUDA_R_32U:
      return visit(uint32_t{});
    case CUDA_R_64I:
      return visit(int64_t{});
    case CUDA_R_64U:
      return visit(uint64_t{});
    case CUDA_R_64F:
      return visit(double{});
    default:
      return visit(float{});
  }
}

// Integers wrap.
template <class T>
auto wrapping(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::make_unsigned_t<T>>(value);
  } else {
    return value;
  }
}

template <class T>
void fetch(cudaDataType type, const void* from, int64_t count, T* to) {
  if constexpr (std::is_same_v<T, float>) return load(type, from, 1, count, to);
  std::memcpy(to, from, count * sizeof(T));
}

template <class T>
void put(cudaDataType type, void* to, int64_t count, const T* from) {
  if constexpr (std::is_same_v<T, float>) return store(type, to, 1, count, from);
  std::memcpy(to, from, count * sizeof(T));
}

template <class T>
void combine(Reduction reduction, T* __restrict x, const T* y, int64_t count) {
  const auto with = [&](auto operation) {
    for (int64_t i = 0; i < count; ++i) x[i] = static_cast<T>(operation(x[i], y[i]));
  };
  // A NaN loses against a number.
  switch (reduction) {
    case Reduction::Product:
      return with([](T a, T b) { return wrapping(a) * wrapping(b); });
    case Reduction::Max:
      return with([](T a, T b) { return a < b || std::isnan(a) ? b : a; });
    case Reduction::Min:
      return with([](T a, T b) { return b < a || std::isnan(a) ? b : a; });
    default:
      return with([](T a, T b) { return wrapping(a) + wrapping(b); });
  }
}

}  // namespace

void scale(cudaDataType type, std::byte* terms, int64_t count, const void* factor) {
  with_number(type, [&]<class T>(T by) {
    fetch(type, factor, 1, &by);
    for (T x[kBlock]; count > 0; count -= kBlock, terms += kBlock * size_of(type)) {
      const int64_t size = std::min(count, kBlock);
      fetch(type, terms, size, x);
      for (int64_t i = 0; i < size; ++i) x[i] = static_cast<T>(wrapping(x[i]) * wrapping(by));
      put(type, terms, size, x);
    }
  });
}

// As on a GPU, an average scales floating terms before the sum, and integers after it.
void reduce(const Signature& signature, std::span<const std::byte* const> terms, int64_t count,
            std::byte* result) {
  const cudaDataType type = data_type(signature.type).type;
  const bool averages = signature.reduction == Reduction::Average;
  const auto ranks = static_cast<int>(terms.size());
  with_number(type, [&]<class T>(T) {
    T x[kBlock], y[kBlock];
    for (int64_t done = 0; done < count; done += kBlock) {
      const int64_t size = std::min(count - done, kBlock), offset = done * size_of(type);
      for (int rank = 0; rank < ranks; ++rank) {
        T* const term = rank == 0 ? x : y;
        fetch(type, terms[rank] + offset, size, term);
        if (averages && std::is_floating_point_v<T>)
          for (int64_t i = 0; i < size; ++i) term[i] *= static_cast<T>(1.0 / ranks);
        if (rank > 0) combine(signature.reduction, x, y, size);
      }
      if (averages && std::is_integral_v<T>)
        for (int64_t i = 0; i < size; ++i) x[i] = static_cast<T>(x[i] / ranks);
      put(type, result + offset, size, x);
    }
  });
}

}  // namespace softwarp::libraries::nccl
