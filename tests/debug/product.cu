// A tiled product with a fault: one thread's sum is stored a second time, with the wrong sign.
#include <cstdio>

constexpr int N = 32, TILE = 8;

__global__ void multiply(const float* a, const float* b, float* c, int n) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty, column = blockIdx.x * TILE + tx;
  float sum = 0;
  for (int t = 0; t < n / TILE; ++t) {
    left[ty][tx] = a[row * n + t * TILE + tx];  // load
    right[ty][tx] = b[(t * TILE + ty) * n + column];
    __syncthreads();  // loaded
    for (int k = 0; k < TILE; ++k) {
      sum += left[ty][k] * right[k][tx];  // add
    }
    __syncthreads();
  }
  c[row * n + column] = sum;        // store
  if (row == 21 && column == 10) {  // test
    c[37] = -sum;                   // stray
  }
}

int main() {
  float *a, *b, *c;
  for (float** matrix : {&a, &b, &c}) cudaMallocManaged(matrix, N * N * sizeof(float));
  for (int i = 0; i < N * N; ++i) a[i] = i, b[i] = i / N == i % N;
  multiply<<<dim3(N / TILE, N / TILE), dim3(TILE, TILE)>>>(a, b, c, N);
  cudaDeviceSynchronize();
  for (int i = 0; i < N * N; ++i)
    if (c[i] != a[i]) printf("c[%d] is %g\n", i, c[i]);
  for (float* matrix : {a, b, c}) cudaFree(matrix);
}
