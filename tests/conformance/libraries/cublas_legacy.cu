// The interface of cublas.h: letters, scalars by value, results returned, and a status kept.
// nvcc: -arch=sm_90 -lcublas
#include <cublas.h>

#include "support.h"

int main() {
  MUST(cublasInit());
  float* a;
  MUST(cublasAlloc(64, sizeof(float), reinterpret_cast<void**>(&a)));
  MUST(cublasSetVector(64, sizeof(float), eighths<float>(64, 1).data(), 1, a, 1));
  Array<float> c(eighths<float>(64, 2));
  cublasSgemm('t', 'N', 5, 6, 7, 2, a, 8, a, 8, -1, c, 8);
  exact("gemm", c.read());
  cublasStrmm('R', 'u', 'T', 'U', 5, 6, 0.5, a, 8, c, 8);
  exact("trmm, in place", c.read());
  printf("dot %g, largest at %d\n", cublasSdot(20, a, 2, c, 1), cublasIsamax(64, c, 1));

  Array<float2> z(eighths<float2>(9, 3));
  cublasCscal(9, {1, -2}, z, 1);
  exact("dotc", std::vector{cublasCdotc(4, z, 2, z, 1)});
  SHOW(cublasGetError());
  SHOW(cublasSgemm('X', 'N', 5, 6, 7, 2, a, 8, a, 8, -1, c, 8), cublasGetError());
  SHOW(cublasGetError());
  MUST(cublasFree(a));
  MUST(cublasShutdown());
  return finish();
}
