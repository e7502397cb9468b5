// A 5x5 filter over bytes, with clamped edges: narrow loads and a little integer arithmetic.
__global__ void convolution(GLOBAL const unsigned char* in, GLOBAL const int* weights,
                            GLOBAL unsigned char* out, int width, int height) {
  int x = THREAD_X, y = THREAD_Y;
  if (x >= width || y >= height) return;

  int sum = 0;
  for (int dy = -2; dy <= 2; ++dy) {
    int row = min(max(y + dy, 0), height - 1) * width;
    for (int dx = -2; dx <= 2; ++dx)
      sum += weights[(dy + 2) * 5 + dx + 2] * in[row + min(max(x + dx, 0), width - 1)];
  }
  out[y * width + x] = sum >> 8;
}
EXPORT(convolution)
