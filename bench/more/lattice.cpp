// Without this flag GCC does not vectorize the choice between fluid and obstacle.
// c++: -fno-trapping-math
#include "workload.h"

constexpr int step_x[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
constexpr int step_y[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
constexpr int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
constexpr double weight[9] = {4. / 9,  1. / 9,  1. / 9,  1. / 9, 1. / 9,
                              1. / 36, 1. / 36, 1. / 36, 1. / 36};

static void lattice(const double* in, const unsigned char* solid, double* out, double omega,
                    int width, int height) {
  const long cells = width * height;
#pragma omp parallel for
  for (int y = 0; y < height; ++y) {
    const double* rows[9];
    for (int k = 0; k < 9; ++k)
      rows[k] = in + k * cells + (y - step_y[k] + height) % height * width;
    const long first = y * width;
    const auto update = [=](long x, long west, long east) __attribute__((always_inline)) {
      const auto f = [&](int k) {
        return rows[k][step_x[k] > 0 ? west : step_x[k] < 0 ? east : x];
      };
      double density = 0, u = 0, v = 0;
#pragma GCC unroll 9
      for (int k = 0; k < 9; ++k) {
        density += f(k);
        u += step_x[k] * f(k);
        v += step_y[k] * f(k);
      }
      u /= density;
      v /= density;
      const double rest = 1 - 1.5 * (u * u + v * v);
      const bool bounces = solid[first + x];
#pragma GCC unroll 9
      for (int k = 0; k < 9; ++k) {
        const double along = 3 * (step_x[k] * u + step_y[k] * v);
        const double calm = weight[k] * density * (rest + along + 0.5 * along * along);
        const double relaxed = f(k) + omega * (calm - f(k)), bounced = f(opposite[k]);
        out[k * cells + first + x] = bounces ? bounced : relaxed;
      }
    };
    update(0, width - 1, 1);
#pragma GCC ivdep
    for (long x = 1; x < width - 1; ++x) update(x, x - 1, x + 1);
    update(width - 1, width - 2, 0);
  }
}

void bench::define(Workload& work) {
  const int width = 600, height = 300, cells = width * height, radius = 30;
  const double omega = 1.7;
  double* in = work.input<double>(9 * cells);
  auto* solid = work.input<unsigned char>(cells);
  double* out = work.output<double>(9 * cells, {.absolute = 1e-13});
  for (int i = 0; i < 9 * cells; ++i) in[i] = weight[i / cells] * (1 + random_bits() * 0x1p-35);
  // A cylinder in a channel.
  for (int cell = 0; cell < cells; ++cell) {
    const int y = cell / width, dx = cell % width - width / 4, dy = y - height / 2;
    solid[cell] = y == 0 || y == height - 1 || dx * dx + dy * dy < radius * radius;
  }
  const Shape grid{ceil_div(width, 64), ceil_div(height, 4)};
  work.launch("lattice", grid, {64, 4}, in, solid, out, omega, width, height);
  work.openmp = [=] { lattice(in, solid, out, omega, width, height); };
}
