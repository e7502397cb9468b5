// 8-bit floats with each of Hopper's ways to scale them, and gradients over several tiles.
// nvcc: -arch=sm_90 -lcublasLt
#include <cuda_fp8.h>

#include "lt.h"

constexpr int m = 640, n = 256, k = 384;

std::vector<float> powers(int count, int seed) {
  return tabulate(count, [=](size_t i) { return std::ldexp(1.0f, int(3 * draw(seed, i)) - 1); });
}

// Few enough bits that even the tensor cores' short sums are exact.
std::vector<__nv_fp8_e4m3> signs(int count, int seed) {
  return tabulate(count,
                  [=](size_t i) { return __nv_fp8_e4m3(float(int(3 * draw(seed, i)) - 1)); });
}

void scaled() {
  Array<__nv_fp8_e4m3> a(signs(k * m, 1)), b(signs(k * n, 2));
  Array<float> sa(powers(4 * m, 3)), sb(powers(4 * n, 4)), d(m * n);
  Layout la(CUDA_R_8F_E4M3, k, m, k), lb(CUDA_R_8F_E4M3, k, n, k), ld(CUDA_R_32F, m, n, m);
  for (auto [of_a, of_b] : {std::pair{0, 0}, {3, 3}, {4, 4}, {4, 5}, {5, 4}, {5, 5}}) {
    Product p;
    OPTION(p, TRANSA, CUBLAS_OP_T), OPTION(p, A_SCALE_MODE, of_a), OPTION(p, B_SCALE_MODE, of_b);
    OPTION(p, A_SCALE_POINTER, sa.get()), OPTION(p, B_SCALE_POINTER, sb.get());
    printf("modes %d and %d: status %d, ", of_a, of_b, p.run(1, a, la, b, lb, 0, d, ld, d, ld));
    exact("D", d.read());
  }

  Array<__nv_fp8_e4m3> narrow(m * n);
  Array<float> largest(1), scale(filled<float>(1, 16));
  Layout lc(CUDA_R_16BF, m, n, m), ln(CUDA_R_8F_E4M3, m, n, m);
  Product p;
  OPTION(p, TRANSA, CUBLAS_OP_T), OPTION(p, D_SCALE_POINTER, scale.get());
  OPTION(p, AMAX_D_POINTER, largest.get());
  MUST(p.run(1, a, la, b, lb, 0, nullptr, lc, narrow, ln));
  exact("rounded to 8 bits, and saturated", narrow.read()), exact("amax", largest.read());
}

void gradients() {
  Array<float> a(eighths<float>(m * k, 5)), b(eighths<float>(k * n, 6)), d(m * n), bias(m);
  Array<uint8_t> mask(m / 8 * n);
  Layout la(CUDA_R_32F, m, k, m), lb(CUDA_R_32F, k, n, k), ld(CUDA_R_32F, m, n, m);
  for (auto epilogue :
       {CUBLASLT_EPILOGUE_RELU_AUX, CUBLASLT_EPILOGUE_DRELU_BGRAD, CUBLASLT_EPILOGUE_BGRADA}) {
    Product p;
    OPTION(p, EPILOGUE, epilogue);
    if (epilogue != CUBLASLT_EPILOGUE_RELU_AUX) OPTION(p, BIAS_POINTER, bias.get());
    if (epilogue != CUBLASLT_EPILOGUE_BGRADA)
      OPTION(p, EPILOGUE_AUX_POINTER, mask.get()), OPTION(p, EPILOGUE_AUX_LD, int64_t(m));
    SHOW(p.run(epilogue == CUBLASLT_EPILOGUE_RELU_AUX ? 1 : -2, a, la, b, lb, 0, d, ld, d, ld));
    exact("D", d.read()), exact("mask", mask.read()), exact("bias", bias.read());
  }
  Product with_bias, with_aux;
  OPTION(with_bias, BIAS_POINTER, bias.get());
  SHOW(with_bias.run(1, a, la, b, lb, 0, d, ld, d, ld));
  OPTION(with_aux, EPILOGUE_AUX_POINTER, mask.get());
  SHOW(with_aux.run(1, a, la, b, lb, 0, d, ld, d, ld));
}

int main() {
  scaled(), gradients();
  return finish();
}
