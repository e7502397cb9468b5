// Kernels whose compiled code differs most from their text: loops that are rolled up again or run a
// lane at a time, clamps and tests that a launch decides, flushing, and directed roundings. Each is
// launched at sizes for which the launch decides other things.
#include <algorithm>

#include "../case.h"

__global__ void stride_by_warp(const int* in, int* out, int columns) {
  const int start = blockIdx.x * columns;
  int sum = 0;
  for (int j = threadIdx.x; j < columns; j += 32)
    sum = 3 * sum + (out[start + j] = in[start + j] + j);
  out[gridDim.x * columns + blockIdx.x * 32 + threadIdx.x] = sum;
}

// With a large `bias`, the indices are too near the end of their type for the rolled loop.
__global__ void sum_rows(const int* starts, const int* picks, const int* x, int* y, int bias) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  const int end = starts[row + 1] + bias;
  int sum = 0;
  for (int j = starts[row] + bias; j < end; ++j) sum = 5 * sum + x[picks[j]];
  y[row] = sum;
}

HOST_DEVICE int count_subsets(unsigned seed) {
  constexpr int kItems = 9;
  unsigned char weights[kItems];
  short chosen[kItems];
  for (int i = 0; i < kItems; ++i) weights[i] = pick(seed * kItems + i, 5, 30);
  int left = pick(seed, 30, 80), depth = 0, count = 1;
  for (int next = 0; next < kItems || depth > 0; ++next) {
    if (next == kItems) {
      next = chosen[--depth];
      left += weights[next];
    } else if (weights[next] <= left) {
      left -= weights[next];
      chosen[depth++] = next;
      ++count;
    }
  }
  return count;
}

__global__ void search(int* counts) {
  const int i = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  counts[i] = count_subsets(i);
}

HOST_DEVICE int blurred(const int* in, int x, int y, int width, int height) {
  int sum = x > 0 ? in[y * width + x - 1] : 7;
  for (int dy = -2; dy <= 2; dy += 2)
    for (int dx = -3; dx <= 3; dx += 3)
      sum +=
          (dx + 5) * in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)];
  return sum;
}

__global__ void blur(const int* in, int* out, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < width && y < height) out[y * width + x] = blurred(in, x, y, width, height);
}

// Whole warps leave before the barriers, and more fall idle after each.
__global__ void fold(const int* in, int* sums, int threads) {
  __shared__ int partial[256];
  const int t = threadIdx.x;
  if (t >= threads) return;
  partial[t] = in[blockIdx.x * 256 + t];
  __syncthreads();
  for (int stride = threads / 2; stride > 0; stride >>= 1) {
    if (t < stride) partial[t] += partial[t + stride];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = partial[0];
}

__global__ void flushing(const float* in, unsigned* out, float one) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const float a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
  float r[6];
  asm("fma.rn.ftz.f32 %0, %1, %2, %3;" : "=f"(r[0]) : "f"(a), "f"(b), "f"(c));
  asm("mul.rn.ftz.f32 %0, %1, %2;" : "=f"(r[1]) : "f"(a), "f"(b));
  asm("mul.rn.ftz.f32 %0, %1, 0f3F800000;" : "=f"(r[2]) : "f"(c));
  asm("add.rn.ftz.f32 %0, %1, 0f80000000;" : "=f"(r[3]) : "f"(c));
  asm("div.rn.ftz.f32 %0, %1, %2;" : "=f"(r[4]) : "f"(c), "f"(one));
  asm("max.ftz.f32 %0, %1, %2;" : "=f"(r[5]) : "f"(r[1]), "f"(c));
  for (int k = 0; k < 6; ++k) out[6 * i + k] = __float_as_uint(r[k]);
}

__global__ void directed(const float* in, unsigned* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[2 * i] = __float_as_uint(__fadd_rz(in[2 * i], in[2 * i + 1]));
  out[2 * i + 1] = __float_as_uint(__fmaf_rd(__saturatef(in[2 * i]), 252, 12582913));
}

float with_exponent(unsigned seed, int low, int high) {
  // Few bits, or nearly all, so that results lie on ties and just below a power of two.
  const unsigned fractions[] = {mix(seed + 1) >> 9, mix(seed + 1) >> 30,
                                ~(mix(seed + 1) >> 30) << 9 >> 9};
  return bits_as<float>(mix(seed + 2) << 31 | pick(seed, low, high) << 23 |
                        fractions[seed / 3 % 3]);
}

void check_loops(const DeviceArray<int>& in, const std::vector<int>& values) {
  for (const int columns : {1, 31, 97, 128, 500}) {
    DeviceArray<int> out(3 * columns + 3 * 32);
    stride_by_warp<<<3, 32>>>(in, out, columns);
    expect("columns " + std::to_string(columns), out.read(), [&](int i) {
      if (i < 3 * columns) return values[i] + i % columns;
      int sum = 0;
      for (int j = (i - 3 * columns) % 32; j < columns; j += 32)
        sum = 3 * sum + values[(i - 3 * columns) / 32 * columns + j] + j;
      return sum;
    });
  }
  std::vector<int> starts{0};
  for (int row = 0; row < 96; ++row) starts.push_back(starts.back() + pick(row, 0, 9));
  const DeviceArray<int> device_starts(starts);
  for (const int bias : {0, 0x7ff00000}) {
    DeviceArray<int> y(96);
    sum_rows<<<2, 48>>>(device_starts, in.get() - bias, in, y, bias);
    expect("rows from " + std::to_string(bias), y.read(), [&](int row) {
      int sum = 0;
      for (int j = starts[row]; j < starts[row + 1]; ++j) sum = 5 * sum + values[values[j]];
      return sum;
    });
  }
  DeviceArray<int> counts(2 * 35);
  search<<<2, dim3(7, 5)>>>(counts);
  expect("search", counts.read(), count_subsets);
}

int main() {
  const auto values = tabulate(256 * 256, [](int i) { return pick(i, 0, 99); });
  const DeviceArray<int> in(values);
  check_loops(in, values);
  for (const dim3 size : {dim3(256, 256), dim3(250, 131), dim3(5, 3)}) {
    DeviceArray<int> out(size.x * size.y);
    blur<<<dim3((size.x + 15) / 16, (size.y + 15) / 16), dim3(16, 16)>>>(in, out, size.x, size.y);
    expect("blur " + std::to_string(size.x), out.read(),
           [&](int i) { return blurred(values.data(), i % size.x, i / size.x, size.x, size.y); });
  }
  for (const int threads : {256, 64, 8}) {
    DeviceArray<int> sums(70);
    fold<<<70, 256>>>(in, sums, threads);
    expect("fold " + std::to_string(threads), sums.read(), [&](int block) {
      int sum = 0;
      for (int t = 0; t < threads; ++t) sum += values[block * 256 + t];
      return sum;
    });
  }

  constexpr int kCount = 4096;
  const DeviceArray<float> tiny(tabulate(3 * kCount, [](int i) {
    return i % 3 == 2 ? with_exponent(i, 0, 2) : with_exponent(i, 62, 65);
  }));
  DeviceArray<unsigned> flushed(6 * kCount);
  flushing<<<kCount / 128, 128>>>(tiny, flushed, 1);
  show("flushing", flushed.read());
  const DeviceArray<float> terms(tabulate(2 * kCount, [](int i) {
    return i < 512    ? with_exponent(i, 0, 3)
           : i < 1024 ? with_exponent(i, 252, 255)
                      : with_exponent(i, 100, 127);
  }));
  DeviceArray<unsigned> rounded(2 * kCount);
  directed<<<kCount / 128, 128>>>(terms, rounded);
  show("directed", rounded.read());
  return finish();
}
