#include <algorithm>

#include "workload.h"

static void nearest(const double* points, const double* centers, int* labels, int n, int k) {
#pragma omp parallel for simd
  for (int i = 0; i < n; ++i) {
    const double x = points[3 * i], y = points[3 * i + 1], z = points[3 * i + 2];
    double least = 1e300;
    int label = 0;
    for (int c = 0; c < k; ++c) {
      const double dx = x - centers[3 * c], dy = y - centers[3 * c + 1];
      const double dz = z - centers[3 * c + 2], distance = dx * dx + dy * dy + dz * dz;
      label = distance < least ? c : label;
      least = std::min(least, distance);
    }
    labels[i] = label;
  }
}

void bench::define(Workload& work) {
  const int n = 200'003, k = 64;
  double* points = work.input<double>(3 * n);
  double* centers = work.input<double>(3 * k);
  int* labels = work.output<int>(n);
  // Whole numbers make every distance exact, with or without fused multiply-adds.
  const auto coordinate = [] { return random_bits() % 10'000; };
  std::generate_n(points, 3 * n, coordinate);
  std::generate_n(centers, 3 * k, coordinate);
  work.launch("nearest", {ceil_div(n, 128)}, {128}, points, centers, labels, n, k);
  work.openmp = [=] { nearest(points, centers, labels, n, k); };
}
