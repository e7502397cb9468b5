// What a cublasComputeType_t asks for, and with which elements.
#pragma once

#include <optional>

#include "libraries/dense/cublas/api.h"

namespace softwarp::libraries::dense::cublas {

// The types of a product. Sums are never kept in less than float, whatever was allowed.
struct Precision {
  Type input, output, scale;
  bool uses_tensor_cores;  // on a GPU
};

// The real type that it sums in, or nothing if it is no compute type.
std::optional<Type> accumulator_of(int compute);

// As cublasGemmEx takes them. It fails for a combination that cuBLAS does not have.
Precision precision_of(int compute, Type a, Type b, Type c);

// Counts the work of such products for the profiler.
void costs(Job& job, const Precision& precision, double multiply_adds);

}  // namespace softwarp::libraries::dense::cublas
