// Each block sorts its own keys in shared memory: many barriers, and partners that are far apart.
#define BLOCK 256

__global__ void bitonic(GLOBAL const int* in, GLOBAL int* out) {
  __shared__ int keys[BLOCK];
  int t = threadIdx.x;

  keys[t] = in[THREAD_X];
  __syncthreads();
  for (int run = 2; run <= BLOCK; run <<= 1)
    for (int gap = run >> 1; gap > 0; gap >>= 1) {
      int own = keys[t], other = keys[t ^ gap];
      __syncthreads();
      keys[t] = ((t & gap) == 0) == ((t & run) == 0) ? min(own, other) : max(own, other);
      __syncthreads();
    }
  out[THREAD_X] = keys[t];
}
EXPORT(bitonic)
