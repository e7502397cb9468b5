// Kernels that end with atomics on one word, which Softwarp makes for many blocks together.
#include "../case.h"

constexpr int kBlocks = 700, kThreads = 96, kCount = kBlocks * kThreads;

__global__ void totals(const int* in, int* least, unsigned long long* sum, unsigned* bits) {
  const int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  atomicMin(least, value);
  if (value % 3 == 0) atomicAdd(sum, static_cast<unsigned long long>(value) << 20);
  if (threadIdx.x == 5) atomicXor(&bits[blockIdx.x / 100], value);
}

// Whole numbers, so that the order does not show.
template <class T>
__global__ void float_sums(const int* in, T* sums) {
  const int value = in[blockIdx.x * blockDim.x + threadIdx.x];
  if (value % 7 != 0) atomicAdd(sums, T(value % 16));
  if (threadIdx.x == 0) atomicAdd(&sums[1 + blockIdx.x % 3], T(value % 16));
}

// Each 1 is lost beside 2^24, unless some were added to each other first.
__global__ void small_terms(float* sum) { atomicAdd(sum, 1.0f); }

// A thread's own atomics keep their order.
__global__ void in_order(int* words, int* same_words) {
  if (threadIdx.x != 0) return;
  atomicAdd(&words[blockIdx.x], 10);
  atomicMax(&same_words[blockIdx.x], 25);
  atomicAdd(&words[blockIdx.x], blockIdx.x);
}

__global__ void read_back(int* words, int* seen) {
  atomicAdd(&words[blockIdx.x], 1);
  __syncthreads();
  if (threadIdx.x == 0) seen[blockIdx.x] = words[blockIdx.x];
}

int main() {
  const std::vector<int> values = tabulate(kCount, [](int i) { return pick(i, 50, 100000); });
  const DeviceArray<int> in(values);
  int least = INT32_MAX;
  unsigned long long sum = 0;
  std::vector<unsigned> bits(kBlocks / 100);
  std::vector<double> sums(4);
  for (int i = 0; i < kCount; ++i) {
    const int value = values[i], block = i / kThreads, thread = i % kThreads;
    least = min(least, value);
    if (value % 3 == 0) sum += static_cast<unsigned long long>(value) << 20;
    if (thread == 5) bits[block / 100] ^= value;
    if (value % 7 != 0) sums[0] += value % 16;
    if (thread == 0) sums[1 + block % 3] += value % 16;
  }

  DeviceArray<int> got_least(std::vector{INT32_MAX});
  DeviceArray<unsigned long long> got_sum(1);
  DeviceArray<unsigned> got_bits(bits.size());
  totals<<<kBlocks, kThreads>>>(in, got_least, got_sum, got_bits);
  expect("least", got_least.read(), std::vector{least});
  expect("sum", got_sum.read(), std::vector{sum});
  expect("bits", got_bits.read(), bits);

  DeviceArray<float> singles(4), large(std::vector{0x1p24f});
  DeviceArray<double> doubles(4);
  float_sums<float><<<kBlocks, kThreads>>>(in, singles);
  float_sums<double><<<kBlocks, kThreads>>>(in, doubles);
  small_terms<<<kBlocks, kThreads>>>(large);
  expect("f32", singles.read(), sums);
  expect("f64", doubles.read(), sums);
  expect("small terms", large.read(), std::vector{0x1p24f});

  DeviceArray<int> ordered(kBlocks), counted(kBlocks), seen(kBlocks);
  in_order<<<kBlocks, kThreads>>>(ordered, ordered);
  read_back<<<kBlocks, kThreads>>>(counted, seen);
  expect("in order", ordered.read(), [](int block) { return 25 + block; });
  expect("read back", seen.read(), [](int) { return kThreads; });
  return finish();
}
