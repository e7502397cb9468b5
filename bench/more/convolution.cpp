#include <algorithm>

#include "workload.h"

static void convolution(const unsigned char* in, const int* weights, unsigned char* out, int width,
                        int height) {
#pragma omp parallel for
  for (int y = 0; y < height; ++y)
    for (int x = 0; x < width; ++x) {
      int sum = 0;
      for (int dy = -2; dy <= 2; ++dy) {
        const int row = std::clamp(y + dy, 0, height - 1) * width;
        for (int dx = -2; dx <= 2; ++dx)
          sum += weights[(dy + 2) * 5 + dx + 2] * in[row + std::clamp(x + dx, 0, width - 1)];
      }
      out[y * width + x] = sum >> 8;
    }
}

void bench::define(Workload& work) {
  const int width = 1000, height = 700;
  auto* in = work.input<unsigned char>(width * height);
  int* weights = work.input<int>(25);
  auto* out = work.output<unsigned char>(width * height);
  std::generate_n(in, width * height, random_bits);
  fill_random(weights, 25, 0, 10);
  const Shape grid{ceil_div(width, 32), ceil_div(height, 8)};
  work.launch("convolution", grid, {32, 8}, in, weights, out, width, height);
  work.openmp = [=] { convolution(in, weights, out, width, height); };
}
