// Kernels that Softwarp runs in other grids than the stated ones, or with other arithmetic.
#include "../case.h"

constexpr int kWidth = 203, kHeight = 61, kDepth = 7, kCells = kWidth * kHeight * kDepth;

HOST_DEVICE unsigned blurred(const unsigned* in, int x, int y, int z) {
  const unsigned* row = in + (z * kHeight + y) * kWidth;
  return row[x > 0 ? x - 1 : 0] * 3 + row[x + 1 < kWidth ? x + 1 : x] + z;
}

__global__ void blur(const unsigned* in, unsigned* out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  const int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x < kWidth && y < kHeight && z < kDepth)
    out[(z * kHeight + y) * kWidth + x] += blurred(in, x, y, z);
}

// Each round reads what the thread has written in the one before.
template <class Index>
__global__ void chain(const unsigned* in, unsigned* out, Index n) {
  const Index stride = blockDim.x * gridDim.x;
  for (Index i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
    out[i] = in[i] + (i < stride ? 0 : 3 * out[i - stride]);
}

__global__ void roll(const unsigned* in, unsigned char* out, int width, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const unsigned pixel = in[i / width * width + (i + width - 1) % width];
  for (int color = 0; color < 3; ++color) out[3 * i + color] = pixel >> 8 * color;
}

int main() {
  const std::vector<unsigned> cells = tabulate(kCells, [](int i) { return mix(i); });
  const DeviceArray<unsigned> in(cells);
  const auto over = [](int extent, unsigned size) { return (extent + size - 1) / size; };

  for (const dim3 block : {dim3(20, 20), dim3(5, 3, 4), dim3(1)}) {
    DeviceArray<unsigned> out(kCells);
    blur<<<dim3(over(kWidth, block.x), over(kHeight, block.y), over(kDepth, block.z)), block>>>(
        in, out);
    expect("blocks " + std::to_string(block.x) + " wide", out.read(), [&](int i) {
      return blurred(cells.data(), i % kWidth, i / kWidth % kHeight, i / kWidth / kHeight);
    });
  }

  constexpr int kBlocks = 37, kStride = kBlocks * 128;
  std::vector<unsigned> chained = cells;
  for (int i = kStride; i < kCells; ++i) chained[i] += 3 * chained[i - kStride];
  DeviceArray<unsigned> narrow(kCells), wide(kCells);
  chain<int><<<kBlocks, 128>>>(in, narrow, kCells);
  chain<size_t><<<kBlocks, 128>>>(in, wide, kCells);
  expect("strides of int", narrow.read(), chained);
  expect("strides of size_t", wide.read(), chained);

  for (const int width : {96, 100}) {
    const int n = kCells / width * width;
    DeviceArray<unsigned char> out(3 * n);
    roll<<<over(n, 256), 256>>>(in, out, width, n);
    expect("rows of " + std::to_string(width), out.read(), [&](int i) {
      return cells[i / 3 / width * width + (i / 3 + width - 1) % width] >> 8 * (i % 3);
    });
  }
  return finish();
}
