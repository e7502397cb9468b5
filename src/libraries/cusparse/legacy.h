// What the calls before the generic API share: they come in four types, and take bare arrays.
#pragma once

#include <atomic>
#include <optional>
#include <tuple>

#include "libraries/cusparse/operands.h"

namespace softwarp::libraries::cusparse {

inline Context legacy_context(cusparseHandle_t handle) {
  return context(handle, CUSPARSE_STATUS_NOT_INITIALIZED);
}

int base_of(int base);
int base_of(cusparseMatDescr_t description);

SparseMatrix csr(int rows, int columns, int count, const int* offsets, const int* indices, int base,
                 const void* values = nullptr, cudaDataType type = CUDA_R_32F);
SparseMatrix csr(int rows, int columns, int count, cusparseMatDescr_t description,
                 const void* values, const int* offsets, const int* indices, cudaDataType type);
// A matrix whose elements are themselves matrices, as BSR.
SparseMatrix of_blocks(SparseMatrix matrix, int direction, int height, int width);

// Some calls leave it to the offsets to say how many entries there are.
SparseMatrix with_count_of_offsets(SparseMatrix matrix, const Accesses& late);

// Replaces pivots that are no larger than the tolerance.
struct Boost {
  double tolerance;
  ComplexDouble value;
};

// What the info of a solver or a factorisation holds.
struct Info {
  std::atomic<int> zero_pivot = -1;  // in blocks, from the index base
  std::optional<Boost> boost;
};

// A query for a buffer's size that has nothing to check. The size is its last argument.
template <class Signature>
struct SizeQuery;

template <class... Arguments>
struct SizeQuery<cusparseStatus_t(cusparseHandle_t, Arguments...)> {
  static void call(cusparseHandle_t handle, Arguments... arguments) {
    legacy_context(handle);
    out(std::get<sizeof...(arguments) - 1>(std::tie(arguments...))) = kBufferSize;
  }
};

}  // namespace softwarp::libraries::cusparse

// The body takes any constants that follow it, then the type, then the call's arguments.
#define SOFTWARP_TYPED(name, ...)                              \
  SOFTWARP_ENTRY_AS(cusparseS##name, __VA_ARGS__, CUDA_R_32F); \
  SOFTWARP_ENTRY_AS(cusparseD##name, __VA_ARGS__, CUDA_R_64F); \
  SOFTWARP_ENTRY_AS(cusparseC##name, __VA_ARGS__, CUDA_C_32F); \
  SOFTWARP_ENTRY_AS(cusparseZ##name, __VA_ARGS__, CUDA_C_64F)

// All four forms pass their arguments alike, so one body serves them.
#define SOFTWARP_SIZE_QUERY_LIKE(name, model)                                \
  SOFTWARP_GUARDED_(#name, label_##name, softwarp_##name, decltype(::model), \
                    SizeQuery<decltype(::model)>::call)
#define SOFTWARP_SIZE_QUERY(name) SOFTWARP_SIZE_QUERY_LIKE(name, name)
#define SOFTWARP_SIZE_QUERIES(name)                           \
  SOFTWARP_SIZE_QUERY(cusparseS##name);                       \
  SOFTWARP_SIZE_QUERY_LIKE(cusparseD##name, cusparseS##name); \
  SOFTWARP_SIZE_QUERY_LIKE(cusparseC##name, cusparseS##name); \
  SOFTWARP_SIZE_QUERY_LIKE(cusparseZ##name, cusparseS##name)
