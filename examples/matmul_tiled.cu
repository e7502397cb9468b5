// Multiplies square matrices a tile at a time. A block loads each tile into shared memory once, and
// its threads then read it sixteen times.
//
//   softwarp run examples/matmul_tiled.cu

#include <vector>

#include "check.h"

constexpr int kTile = 16;
constexpr int kSize = 256;  // a multiple of kTile

__global__ void matmul(const float* a, const float* b, float* product) {
  __shared__ float tile_a[kTile][kTile];
  __shared__ float tile_b[kTile][kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int row = blockIdx.y * kTile + y;
  const int column = blockIdx.x * kTile + x;

  float sum = 0;
  for (int start = 0; start < kSize; start += kTile) {
    tile_a[y][x] = a[row * kSize + start + x];
    tile_b[y][x] = b[(start + y) * kSize + column];
    __syncthreads();  // the tiles are complete
    for (int k = 0; k < kTile; ++k) sum += tile_a[y][k] * tile_b[k][x];
    __syncthreads();  // nobody reads them any more
  }
  product[row * kSize + column] = sum;
}

int main() {
  constexpr int kCount = kSize * kSize;
  constexpr size_t kBytes = kCount * sizeof(float);

  // Small whole numbers keep every sum exact.
  std::vector<float> a(kCount), b(kCount), product(kCount);
  for (int i = 0; i < kCount; ++i) {
    a[i] = i % 7;
    b[i] = i % 5;
  }

  float *device_a, *device_b, *device_product;
  CHECK(cudaMalloc(&device_a, kBytes));
  CHECK(cudaMalloc(&device_b, kBytes));
  CHECK(cudaMalloc(&device_product, kBytes));
  CHECK(cudaMemcpy(device_a, a.data(), kBytes, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(device_b, b.data(), kBytes, cudaMemcpyHostToDevice));

  const dim3 grid(kSize / kTile, kSize / kTile);
  const dim3 block(kTile, kTile);
  matmul<<<grid, block>>>(device_a, device_b, device_product);
  CHECK(cudaGetLastError());
  CHECK(cudaMemcpy(product.data(), device_product, kBytes, cudaMemcpyDeviceToHost));
  for (float* buffer : {device_a, device_b, device_product}) CHECK(cudaFree(buffer));

  int wrong = 0;
  for (int i = 0; i < kCount; ++i) {
    float expected = 0;
    for (int k = 0; k < kSize; ++k) expected += a[i / kSize * kSize + k] * b[k * kSize + i % kSize];
    wrong += product[i] != expected;
  }
  std::printf("multiplied two %d x %d matrices: %d wrong\n", kSize, kSize, wrong);
  return wrong != 0;
}
