#include "libraries/dense/cublas/compute_types.h"

namespace softwarp::libraries::dense::cublas {
namespace {

// Toolkits before 13.0.2 lack the name.
constexpr int kCompute64fEmulated = 79;

struct Row {
  Type accumulator, input, output;
};
constexpr Row kRows[] = {
    {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},
    {CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
    {kS, CUDA_R_16F, CUDA_R_16F},
    {kS, CUDA_R_16F, kS},
    {kS, CUDA_R_16BF, CUDA_R_16BF},
    {kS, CUDA_R_16BF, kS},
    {kS, CUDA_R_8I, kS},
    {kS, kS, kS},
    {kS, CUDA_C_8I, kC},
    {kS, kC, kC},
    {kD, kD, kD},
    {kD, kZ, kZ},
};

}  // namespace

std::optional<Type> accumulator_of(int compute) {
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
      return CUDA_R_16F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
    case CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
      return kS;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
    case kCompute64fEmulated:
      return kD;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
      return CUDA_R_32I;
    // Before CUDA 11 the argument was a cudaDataType.
    case kS:
    case kC:
      return kS;
    case kD:
    case kZ:
      return kD;
    case CUDA_R_16F:
    case CUDA_R_32I:
      return static_cast<Type>(compute);
    default:
      return std::nullopt;
  }
}

Precision precision_of(int compute, Type a, Type b, Type c) {
  const std::optional<Type> accumulator = accumulator_of(compute);
  for (const Row& row : kRows) {
    if (row.accumulator != accumulator || row.input != a || row.input != b || row.output != c)
      continue;
    const bool is_fast = compute >= CUBLAS_COMPUTE_32F_FAST_16F;
    return {a, c, is_complex(c) ? c : row.accumulator, real_type_of(a) != kS || is_fast};
  }
  refuse(kWrongTypes);
}

void costs(Job& job, const Precision& precision, double multiply_adds) {
  dense::costs(job, precision.input, multiply_adds, precision.uses_tensor_cores);
}

}  // namespace softwarp::libraries::dense::cublas
