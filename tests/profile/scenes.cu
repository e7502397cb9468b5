// The launches that test_profile.py looks at. The first argument chooses them.
// </script><img src=x onerror="document.title='broken'"> 目录
#include <nvtx3/nvToolsExt.h>

#include <cstdlib>
#include <string>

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
