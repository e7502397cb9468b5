// Transposes a matrix three times. The first kernel writes with a stride, the second trades that
// for a bank conflict, and the third has neither.
//
//   softwarp profile --html transpose.html examples/transpose.cu

#include <numeric>
#include <vector>

#include "check.h"

constexpr int kTile = 32;
constexpr int kRows = 8;     // of threads in a block
constexpr int kSide = 1024;  // a multiple of kTile

__global__ void transpose_naive(const float* in, float* out) {
  const int x = blockIdx.x * kTile + threadIdx.x;
  for (int row = 0; row < kTile; row += kRows) {
    const int y = blockIdx.y * kTile + threadIdx.y + row;
    const float value = in[y * kSide + x];
    out[x * kSide + y] = value;
  }
}

template <int Padding>
__global__ void transpose_tiled(const float* in, float* out) {
  __shared__ float tile[kTile][kTile + Padding];
  const int x = threadIdx.x;
  const int left = blockIdx.x * kTile, top = blockIdx.y * kTile;
  for (int row = 0; row < kTile; row += kRows) {
    const int y = threadIdx.y + row;
    tile[y][x] = in[(top + y) * kSide + left + x];
  }
  __syncthreads();
  for (int row = 0; row < kTile; row += kRows) {
    const int y = threadIdx.y + row;
    out[(left + y) * kSide + top + x] = tile[x][y];
  }
}

int main() {
  std::vector<float> matrix(kSide * kSide), result(matrix.size());
  std::iota(matrix.begin(), matrix.end(), 0.0f);
  const size_t bytes = matrix.size() * sizeof(float);
  float *in, *out;
  CHECK(cudaMalloc(&in, bytes));
  CHECK(cudaMalloc(&out, bytes));
  CHECK(cudaMemcpy(in, matrix.data(), bytes, cudaMemcpyHostToDevice));

  int wrong = 0;
  for (auto* kernel : {transpose_naive, transpose_tiled<0>, transpose_tiled<1>}) {
    CHECK(cudaMemset(out, 0, bytes));
    kernel<<<dim3(kSide / kTile, kSide / kTile), dim3(kTile, kRows)>>>(in, out);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(result.data(), out, bytes, cudaMemcpyDeviceToHost));
    for (int i = 0; i < kSide * kSide; ++i) {
      wrong += result[i] != matrix[i % kSide * kSide + i / kSide];
    }
  }
  CHECK(cudaFree(in));
  CHECK(cudaFree(out));
  std::printf("%d wrong\n", wrong);
  return wrong != 0;
}
