// The launches that test_profile.py looks at. The first argument chooses them.
// </script><img src=x onerror="document.title='broken'"> 目录
#include <cuda_profiler_api.h>
#include <mma.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#include <string>
#include <vector>

__device__ int globalIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void strided(float* data, int stride) {
  data[globalIndex() * stride] += 1;  // </script><img src=x> <b>目录</b> &amp;
}

__global__ void divergent(float* data, int steps) {
  float x = data[globalIndex()];
#pragma unroll 1
  for (int i = threadIdx.x % 32 * steps; i > 0; --i) x = fmaf(x, 0.5f, 1);
  data[globalIndex()] = x;
}

__global__ void contended(float* data) { atomicAdd(data, 1); }

__global__ void serial(float* data, int count) {
  for (int i = globalIndex(); i < count; i += gridDim.x * blockDim.x) data[i] += 1;
}

__global__ void hungry(float* data) { data[globalIndex()] += 1; }

__global__ void in_double(float* data, int steps) {
  float x = data[globalIndex()];
  for (int i = 0; i < steps; ++i) x = x * 0.3 + 0.1;
  data[globalIndex()] = x;
}

__global__ void private_table(float* data) {
  float table[64];
#pragma unroll 1
  for (int i = 0; i < 64; ++i) table[i] = i;
  data[globalIndex()] = table[static_cast<int>(data[0]) & 63];
}

__global__ void __launch_bounds__(1024, 2) spilling(float* data, int steps) {
  float live[48];
#pragma unroll
  for (int k = 0; k < 48; ++k) live[k] = data[k * 32 + threadIdx.x];
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
#pragma unroll
    for (int k = 0; k < 48; ++k) live[k] += live[(k + 1) % 48];
  }
#pragma unroll
  for (int k = 0; k < 48; ++k) data[k * 32 + threadIdx.x] = live[k];
}

__global__ void product(const float* a, const float* b, float* c, int n) {
  __shared__ float left[32][32], right[32][32];
  const int x = threadIdx.x, y = threadIdx.y;
  const int row = blockIdx.y * 32 + y, column = blockIdx.x * 32 + x;
  float sum = 0;
  for (int first = 0; first < n; first += 32) {
    left[y][x] = a[row * n + first + x];
    right[y][x] = b[(first + y) * n + column];
    __syncthreads();
    for (int k = 0; k < 32; ++k) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

// Blocks above the diagonal leave at once, and block `odd_one` works long. All count themselves.
__global__ void triangle(float* data, unsigned* ran, int odd_one) {
  if (threadIdx.x == 0) atomicAdd(&ran[blockIdx.y * gridDim.x + blockIdx.x], 1);
  if (blockIdx.x > blockIdx.y) return;
  const int steps = blockIdx.y * gridDim.x + blockIdx.x == odd_one ? 40000 : 4;
#pragma unroll 1
  for (int i = 0; i < steps; ++i) data[threadIdx.x + 32 * (i % 4)] += 1;
}

// Each block waits for the one before it.
__global__ void chain(volatile unsigned* done) {
  while (blockIdx.x > 0 && done[blockIdx.x - 1] == 0) {
  }
  done[blockIdx.x] = 1;
}

// Fills the rows of a tile `Vector` bytes at a time, and reads down a column.
template <int Vector, int Pad>
__global__ void columns(float* data) {
  struct alignas(Vector) Part {
    float x[Vector / 4];
  };
  __shared__ __align__(16) float tile[32][32 + Pad];
  for (int i = threadIdx.x; i < 4096 / Vector; i += 32) {
    reinterpret_cast<Part*>(tile[i / (128 / Vector)])[i % (128 / Vector)] =
        reinterpret_cast<Part*>(data)[i];
  }
  __syncthreads();
  data[1024 + threadIdx.x] = tile[threadIdx.x][0];
}

template <int Pad>
__global__ void fragments(float* data) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) half tile[16][64 + Pad];
  for (int i = threadIdx.x; i < 1024; i += 32) tile[i / 64][i % 64] = data[i];
  __syncthreads();
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> c;
  fill_fragment(c, 0);
  load_matrix_sync(a, tile[0], 64 + Pad);
  load_matrix_sync(b, &tile[0][16], 64 + Pad);
  mma_sync(c, a, b, c);
  store_matrix_sync(data + 1024, c, 16, mem_row_major);
}

__global__ void dividing(int* data, int divisor) {
  int x = data[globalIndex()];
#pragma unroll 8
  for (int i = 0; i < 64; ++i) x += x / (divisor + i);
  data[globalIndex()] = x;
}

__global__ void bytewise(char* data) { data[globalIndex()] += 1; }

int run_triangle(float* data, int odd_one) {
  constexpr int kSide = 128;
  std::vector<unsigned> ran(kSide * kSide);
  auto* counts = reinterpret_cast<unsigned*>(data + 1024);
  triangle<<<dim3(kSide, kSide), 32>>>(data, counts, odd_one);
  cudaMemcpy(ran.data(), counts, ran.size() * sizeof(unsigned), cudaMemcpyDeviceToHost);
  return ran == std::vector<unsigned>(ran.size(), 1) ? 0 : 1;
}

int main(int argc, char** argv) {
  const std::string scene = argv[1];
  const int number = argc > 2 ? std::atoi(argv[2]) : 1;
  constexpr int kCount = 1 << 20;
  float* data = nullptr;
  cudaMalloc(&data, kCount * sizeof(float));
  cudaMemset(data, 0, kCount * sizeof(float));

  if (scene == "stride") {
    strided<<<kCount / 256 / 4, 256>>>(data, number);
  } else if (scene == "repeat") {
    for (int i = 0; i < number; ++i) strided<<<1, 32>>>(data, 1);
  } else if (scene == "sizes") {
    strided<<<1024, 256>>>(data, 1);
    strided<<<4, 32>>>(data, number);
  } else if (scene == "product") {
    product<<<dim3(12, 12), dim3(32, 32)>>>(data, data + kCount / 4, data + kCount / 2, 384);
  } else if (scene == "triangle") {
    return run_triangle(data, number);
  } else if (scene == "chain") {
    chain<<<256, 1>>>(reinterpret_cast<unsigned*>(data));
  } else if (scene == "tiles") {
    for (const auto kernel : {columns<4, 0>, columns<4, 1>, columns<16, 0>, columns<16, 4>,
                              fragments<0>, fragments<8>}) {
      kernel<<<1, 32>>>(data);
    }
  } else if (scene == "work") {
    dividing<<<528, 256>>>(reinterpret_cast<int*>(data), 3);
    bytewise<<<4 * kCount / 256, 256>>>(reinterpret_cast<char*>(data));
  } else if (scene == "marked") {
    strided<<<1, 32>>>(data, 1);
    cudaProfilerStart();
    strided<<<2, 32>>>(data, 2);
    nvtxRangePushA("inner");
    hungry<<<3, 32>>>(data);
    nvtxRangePop();
    cudaProfilerStop();
    strided<<<4, 32>>>(data, 1);
  } else if (scene == "fault") {
    strided<<<1, 32>>>(data, 1);
    strided<<<1, 32>>>(nullptr, 1);
    cudaDeviceSynchronize();
    std::abort();
  } else if (scene == "streams") {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    nvtxRangePushA("outer \"<i>\"");
    const nvtxRangeId_t overlapping = nvtxRangeStartW(L"宽");
    strided<<<1, 32>>>(data, 1);
    strided<<<1, 32, 0, stream>>>(data, 2);
    nvtxMarkA("launched");
    float* pinned = nullptr;
    cudaMallocHost(&pinned, sizeof(float));
    cudaMemcpy(pinned, data, sizeof(float), cudaMemcpyDeviceToHost);
    nvtxRangePop();
    nvtxRangeEnd(overlapping);
  } else {
    divergent<<<1056, 256>>>(data, 2);
    contended<<<64, 256>>>(data);
    serial<<<1, 256>>>(data, kCount / 4);
    hungry<<<kCount / 128, 128, 40000>>>(data);
    in_double<<<264, 256>>>(data, 64);
    private_table<<<8, 256>>>(data);
    spilling<<<1, 32>>>(data, 2);
  }
  return cudaDeviceSynchronize();
}
