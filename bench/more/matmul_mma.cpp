#include "workload.h"

static void matmul(const _Float16* a, const _Float16* b, float* wide_b, float* c, int n) {
#pragma omp parallel for
  for (int i = 0; i < n * n; ++i) wide_b[i] = b[i];
#pragma omp parallel for
  for (int row = 0; row < n; ++row) {
    float* out = c + row * n;
    for (int col = 0; col < n; ++col) out[col] = 0;
    for (int k = 0; k < n; ++k) {
      const float factor = a[row * n + k];
#pragma omp simd
      for (int col = 0; col < n; ++col) out[col] += factor * wide_b[k * n + col];
    }
  }
}

void bench::define(Workload& work) {
  const int n = 384, tile = 64, block = 128;
  _Float16* a = work.input<_Float16>(n * n);
  _Float16* b = work.input<_Float16>(n * n);
  float* scratch = work.input<float>(n * n);
  float* c = work.output<float>(n * n, {.absolute = 2e-4});
  for (_Float16* matrix : {a, b}) {
    fill_random(scratch, n * n, -1, 1);
    for (int i = 0; i < n * n; ++i) matrix[i] = static_cast<_Float16>(scratch[i]);
  }
  work.launch("matmul_mma", {n / tile, n / tile}, {block}, a, b, c, n);
  work.openmp = [=] { matmul(a, b, scratch, c, n); };
}
