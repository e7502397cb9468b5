// Large kernels of everyday kinds, recorded after the time model was fixed. They measure its error,
// so fit nothing to them: add kernels to resources.cu instead.
#include "support.h"

constexpr int kThreads = 256;
constexpr int kRadius = 3;

__constant__ float filter[(2 * kRadius + 1) * (2 * kRadius + 1)];

__device__ __forceinline__ int globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ __forceinline__ float warpSum(float x) {
  for (int offset = 16; offset > 0; offset /= 2) x += __shfl_xor_sync(0xffffffff, x, offset);
  return x;
}

__device__ __forceinline__ float normalDistribution(float x) {
  return 0.5f * erfcf(-x * 0.70710678f);
}

struct Particle {
  float position[3], velocity[3];
};

extern "C" {

__global__ void large_n_body(const float4* bodies, float4* forces, int count) {
  __shared__ float4 tile[kThreads];
  const float4 own = bodies[globalIndex()];
  float4 force = {};
  for (int first = 0; first < count; first += kThreads) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (const float4 other : tile) {
      const float x = other.x - own.x, y = other.y - own.y, z = other.z - own.z;
      const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
      const float pull = other.w * inverse * inverse * inverse;
      force = {force.x + x * pull, force.y + y * pull, force.z + z * pull, 0};
    }
    __syncthreads();
  }
  forces[globalIndex()] = force;
}

__global__ void large_mandelbrot(int* out, int side, int limit) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const float a = 3.0f * column / side - 2, b = 3.0f * row / side - 1.5f;
  float x = 0, y = 0;
  int steps = 0;
  for (; steps < limit && x * x + y * y < 4; ++steps) {
    const float next = x * x - y * y + a;
    y = 2 * x * y + b;
    x = next;
  }
  out[row * side + column] = steps;
}

__global__ void large_option_prices(const float* prices, const float* years, float* out) {
  const float price = prices[globalIndex()] + 5, time = years[globalIndex()] / 50 + 0.25f;
  const float spread = 0.3f * sqrtf(time), d = (logf(price / 50) + 0.065f * time) / spread;
  out[globalIndex()] =
      price * normalDistribution(d) - 50 * expf(-0.02f * time) * normalDistribution(d - spread);
}

__global__ void large_convolution(const float* in, float* out, int side) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int i = 0; i <= 2 * kRadius; ++i) {
    for (int k = 0; k <= 2 * kRadius; ++k) {
      sum += filter[i * (2 * kRadius + 1) + k] * in[(y + i) * side + x + k];
    }
  }
  out[y * side + x] = sum;
}

__global__ void large_softmax(const float* in, float* out, int width) {
  const int first = globalIndex() / 32 * width, lane = threadIdx.x % 32;
  float sum = 0;
  for (int i = lane; i < width; i += 32) sum += __expf(in[first + i] - 100);
  const float scale = 1 / warpSum(sum);
  for (int i = lane; i < width; i += 32) out[first + i] = scale * __expf(in[first + i] - 100);
}

__global__ void large_sparse_rows(const int* columns, const float* values, const float* x, float* y,
                                  int per_row) {
  float sum = 0;
  for (int i = globalIndex() * per_row; i < (globalIndex() + 1) * per_row; ++i) {
    sum += values[i] * x[columns[i]];
  }
  y[globalIndex()] = sum;
}

__global__ void large_block_scan(const int* in, int* out) {
  __shared__ int sums[2][kThreads];
  int side = 0;
  sums[0][threadIdx.x] = in[globalIndex()];
  for (int step = 1; step < kThreads; step *= 2, side ^= 1) {
    __syncthreads();
    const int before = threadIdx.x >= step ? sums[side][threadIdx.x - step] : 0;
    sums[side ^ 1][threadIdx.x] = sums[side][threadIdx.x] + before;
  }
  out[globalIndex()] = sums[side][threadIdx.x];
}

__global__ void large_bitonic_sort(const int* in, int* out) {
  __shared__ int keys[kThreads];
  const int own = threadIdx.x;
  keys[own] = in[globalIndex()];
  for (int run = 2; run <= blockDim.x; run *= 2) {
    for (int distance = run / 2; distance > 0; distance /= 2) {
      __syncthreads();
      const int other = own ^ distance;
      if (other < own) continue;
      const int a = keys[own], b = keys[other];
      if ((a > b) == ((own & run) == 0)) keys[own] = b, keys[other] = a;
    }
  }
  __syncthreads();
  out[globalIndex()] = keys[own];
}

__global__ void large_histogram(const int* keys, int* bins, int count) {
  __shared__ int own[kThreads];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = globalIndex(); i < count; i += gridDim.x * blockDim.x) {
    atomicAdd(&own[keys[i] % kThreads], 1);
  }
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__global__ void large_particles(Particle* particles, float step) {
  Particle& particle = particles[globalIndex()];
  for (int axis = 0; axis < 3; ++axis) particle.position[axis] += step * particle.velocity[axis];
}

__global__ void large_dot_product(const double* a, const double* b, double* out, int count) {
  double sum = 0;
  for (int i = globalIndex(); i < count; i += gridDim.x * blockDim.x) sum += a[i] * b[i];
  for (int offset = 16; offset > 0; offset /= 2) sum += __shfl_down_sync(0xffffffff, sum, offset);
  if (threadIdx.x % 32 == 0) atomicAdd(out, sum);
}

__global__ void large_binary_search(const float* sorted, const int* keys, int* out, int count) {
  int low = 0, high = count;
  const int key = keys[globalIndex()];
  while (low < high) {
    const int middle = (low + high) / 2;
    if (middle + sorted[middle] < key) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  out[globalIndex()] = low;
}

__global__ void large_matmul_blocked(const float* a, const float* b, float* c, int n) {
  __shared__ float tileA[16][65], tileB[16][64];
  const int x = threadIdx.x % 16, y = threadIdx.x / 16;
  float sums[4][4] = {};
  for (int first = 0; first < n; first += 16) {
    for (int i = 0; i < 4; ++i) {
      tileA[x][y + 16 * i] = a[(blockIdx.y * 64 + y + 16 * i) * n + first + x];
      tileB[y][x + 16 * i] = b[(first + y) * n + blockIdx.x * 64 + x + 16 * i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k) {
      for (int i = 0; i < 16; ++i)
        sums[i / 4][i % 4] += tileA[k][4 * y + i / 4] * tileB[k][4 * x + i % 4];
    }
    __syncthreads();
  }
  for (int i = 0; i < 16; ++i) {
    c[(blockIdx.y * 64 + 4 * y + i / 4) * n + blockIdx.x * 64 + 4 * x + i % 4] = sums[i / 4][i % 4];
  }
}

__global__ void large_grey_scale(const uchar3* in, unsigned char* out) {
  const uchar3 pixel = in[globalIndex()];
  out[globalIndex()] = (77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8;
}

}  // extern "C"

int main() {
  constexpr int kElements = 1 << 24;
  constexpr int kItems = 1 << 20;

  Buffers buffers;
  float* in = buffers.random<float>(kElements, 100);
  const int* keys = buffers.random<int>(kElements, kItems);
  const double* doubles = buffers.random<double>(kElements, 100);
  float* out = buffers.zeros<float>(kElements);
  int* counts = buffers.zeros<int>(kElements);
  const dim3 tile(32, 8);

  large_n_body<<<256, kThreads>>>(reinterpret_cast<float4*>(in), reinterpret_cast<float4*>(out),
                                  2048);
  large_mandelbrot<<<dim3(64, 256), tile>>>(counts, 2048, 256);
  large_option_prices<<<4 * kItems / kThreads, kThreads>>>(in, in + 4 * kItems, out);
  large_convolution<<<dim3(64, 256), tile>>>(in, out, 2048);
  large_softmax<<<2048, kThreads>>>(in, out, 1024);
  large_sparse_rows<<<1024, kThreads>>>(keys, in, in, out, 16);
  large_block_scan<<<8 * kItems / kThreads, kThreads>>>(keys, counts);
  large_bitonic_sort<<<kItems / kThreads, kThreads>>>(keys, counts);
  large_histogram<<<1024, kThreads>>>(keys, counts, kElements);
  large_particles<<<2 * kItems / kThreads, kThreads>>>(reinterpret_cast<Particle*>(out), 0.1f);
  large_dot_product<<<512, kThreads>>>(doubles, doubles + kElements / 2, buffers.zeros<double>(1),
                                       kElements / 2);
  large_binary_search<<<kItems / kThreads, kThreads>>>(buffers.zeros<float>(kItems), keys, counts,
                                                       kItems);
  large_matmul_blocked<<<dim3(16, 16), kThreads>>>(in, in + kItems, out, 1024);
  large_grey_scale<<<kElements / kThreads, kThreads>>>(reinterpret_cast<uchar3*>(in),
                                                       reinterpret_cast<unsigned char*>(out));
  return finish();
}
