// cuBLASXt takes matrices in the host's own memory, and waits for its result.
// nvcc: -arch=sm_90 -lcublas
#include <cublasXt.h>

#include "blas.h"

void on_host_memory() {
  cublasXtHandle_t xt;
  int device = 0;
  const double alpha = 2, beta = 0.5;
  auto a = eighths<double>(40 * 30, 7), c = eighths<double>(40 * 40, 8);
  auto b = eighths<double>(30 * 40, 9);
  MUST(cublasXtCreate(&xt));
  MUST(cublasXtDeviceSelect(xt, 1, &device));
  MUST(cublasXtDgemm(xt, kN, kN, 40, 40, 30, &alpha, a.data(), 40, b.data(), 30, &beta, c.data(),
                     40));
  exact("cublasXt", c);
  MUST(cublasXtDestroy(xt));
}

int main() {
  on_host_memory();
  return finish();
}
