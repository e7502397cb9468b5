// Paths of an Asian option. Each thread has a 64-bit generator, and draws normals by Box-Muller.
#ifdef __CUDACC__
typedef unsigned long ulong;
#else
#define cosf cos
#endif

// In (0, 1].
__device__ float uniform(ulong* state) {
  *state = *state * 6364136223846793005ul + 1442695040888963407ul;
  return ((unsigned)(*state >> 40) + 1) * (1.0f / 16777216);
}

__global__ void monte_carlo(GLOBAL const ulong* seeds, GLOBAL float* payoffs, float spot,
                            float strike, float drift, float spread, int steps, int paths) {
  int path = THREAD_X;
  if (path >= paths) return;

  ulong state = seeds[path];
  float price = spot, sum = 0.0f;
  for (int step = 0; step < steps; ++step) {
    float radius = sqrtf(-2.0f * logf(uniform(&state)));
    float normal = radius * cosf(6.2831853f * uniform(&state));
    price *= expf(drift + spread * normal);
    sum += price;
  }
  payoffs[path] = fmaxf(sum / steps - strike, 0.0f);
}
EXPORT(monte_carlo)
