// What cuBLASLt does to the sums of a real product before it stores them, in this order: alpha and
// the scales, beta C, the bias, the auxiliary output, the activation or its gradient, D's scale.
#pragma once

#include <cstdint>

#include "libraries/dense/arithmetic/product.h"

namespace softwarp::libraries::dense::cublas {

// The bits of a cublasLtEpilogue_t.
enum Step : uint16_t {
  kRelu = 2,
  kBias = 4,
  kReluGradient = 8,
  kBiasGradient = 16,
  kGelu = 32,
  kGeluGradient = 64,
  kAux = 128,
  kBiasGradientOfA = 256,
  kBiasGradientOfB = 512,
};

// For one member of a batch. A matrix without data is absent; one number for all has steps of 0.
struct Epilogue {
  uint32_t steps = 0;
  double alpha = 1, beta = 0, aux_scale = 1, d_scale = 1;
  Matrix alphas, betas;       // further factors, for each row
  Matrix a_scales, b_scales;  // for each row, and for each column
  Matrix c, d, bias;
  Matrix aux;        // for ReLU, bytes that hold a bit for each row
  Matrix unrounded;  // gets D too, for the bias's gradient
};

struct Maxima {
  double d = 0, aux = 0;
};

// It gives the tile's largest magnitudes, before they are scaled.
Maxima finish(const Epilogue& epilogue, const Tile& tile, const Matrix& sums);

}  // namespace softwarp::libraries::dense::cublas
