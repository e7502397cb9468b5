// A loop that flushes denormals, as with --use_fast_math, among instructions that keep them.
#include "../case.h"

constexpr int kThreads = 512, kResults = 9;

__device__ float flushed_fma(float a, float b, float c) {
  float result;
  asm("fma.rn.ftz.f32 %0, %1, %2, %3;" : "=f"(result) : "f"(a), "f"(b), "f"(c));
  return result;
}

__device__ float flushed_narrowing(double value) {
  float result;
  asm("cvt.rn.ftz.f32.f64 %0, %1;" : "=f"(result) : "d"(value));
  return result;
}

__global__ void mixed(const float* singles, const double* doubles, unsigned* results, int rounds) {
  __shared__ float sums[kThreads];
  const int t = threadIdx.x;
  const float x = singles[t], kept = __fadd_rn(x, singles[t ^ 1]);
  float a = kept, b = x;
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      a = flushed_fma(a, 0.97f, x);
      b = flushed_fma(b, -0.75f, a);
    }
  }
  sums[t] = x;
  __syncthreads();
  atomicAdd(&sums[t ^ 2], x);
  __syncthreads();
  const float values[kResults] = {b,
                                  kept,
                                  __fmul_rn(a, 0x1p-10f),
                                  __fmul_rz(x, 0.3f),
                                  x > singles[0] ? 1.0f : 2.0f,
                                  sums[t],
                                  float(__dmul_rn(__dmul_rn(doubles[t], 0.3), 0x1p1000)),
                                  float(__dmul_rn(b, 0x1p-12)),
                                  flushed_narrowing(__dmul_rn(x, 1.5))};
  for (int i = 0; i < kResults; ++i) results[i * kThreads + t] = __float_as_uint(values[i]);
}

int main() {
  // About half of them are denormals.
  const DeviceArray<float> singles(
      tabulate(kThreads, [](int i) { return bits_as<float>(mix(i) & 0x80ffffff); }));
  const DeviceArray<double> doubles(
      tabulate(kThreads, [](int i) { return bits_as<double>(uint64_t{mix(i + 1)} << 21); }));
  DeviceArray<unsigned> results(kResults * kThreads);
  mixed<<<1, kThreads>>>(singles, doubles, results, 3);
  const char* const kNames[kResults] = {
      "flushed loop",  "sum",    "product",   "product toward zero", "comparison",
      "shared atomic", "double", "narrowing", "flushed narrowing"};
  for (int i = 0; i < kResults; ++i) show(kNames[i], results.row(i, kThreads));
  return finish();
}
