// A product that cuBLASLt is asked for, and whether NVIDIA's library could compute it.
#pragma once

#include "libraries/dense/cublas/compute_types.h"
#include "libraries/dense/cublaslt/epilogue.h"
#include "libraries/dense/cublaslt/operand.h"

namespace softwarp::libraries::dense::cublas {

struct Problem {
  // It fails as NVIDIA's library does.
  Problem(const void* description, const void* a_layout, const void* b_layout, const void* c_layout,
          const void* d_layout);

  bool has(uint32_t steps) const { return (how.epilogue & steps) != 0; }
  bool has_bias() const { return has(kBias | kBiasGradient | kBiasGradientOfA | kBiasGradientOfB); }
  bool has_mask() const { return has(kAux) && has(kRelu | kReluGradient); }

  Description how;
  Layout a, b, c, d;
  char op_a, op_b;
  int64_t m, n, k, count;
  Precision precision;
  Type bias_type, aux_type;
};

// Fails unless there is a product of these types.
Precision check_types(int compute, Type scale, Type a, Type b, Type c, Type d);

}  // namespace softwarp::libraries::dense::cublas
