// A step of a D2Q9 lattice Boltzmann fluid in double precision, with periodic edges and obstacles.
__constant__ int step_x[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
__constant__ int step_y[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
__constant__ int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
__constant__ double weight[9] = {4. / 9,  1. / 9,  1. / 9,  1. / 9, 1. / 9,
                                 1. / 36, 1. / 36, 1. / 36, 1. / 36};

__global__ void lattice(GLOBAL const double* in, GLOBAL const unsigned char* solid,
                        GLOBAL double* out, double omega, int width, int height) {
  int x = THREAD_X, y = THREAD_Y;
  if (x >= width || y >= height) return;
  int cell = y * width + x, cells = width * height;

  double f[9], density = 0, u = 0, v = 0;
#pragma unroll
  for (int k = 0; k < 9; ++k) {
    int from_x = (x - step_x[k] + width) % width, from_y = (y - step_y[k] + height) % height;
    f[k] = in[k * cells + from_y * width + from_x];
    density += f[k];
    u += step_x[k] * f[k];
    v += step_y[k] * f[k];
  }
  if (solid[cell]) {
#pragma unroll
    for (int k = 0; k < 9; ++k) out[opposite[k] * cells + cell] = f[k];
    return;
  }
  u /= density;
  v /= density;
#pragma unroll
  for (int k = 0; k < 9; ++k) {
    double along = 3 * (step_x[k] * u + step_y[k] * v);
    double calm = weight[k] * density * (1 + along + 0.5 * along * along - 1.5 * (u * u + v * v));
    out[k * cells + cell] = f[k] + omega * (calm - f[k]);
  }
}
EXPORT(lattice)
