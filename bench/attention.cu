// Flash attention on f16 with mma.sync: 4 heads of 512 by 64. It prints the least CPU time of a
// pass, and fails if the result is wrong.
#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <ctime>
#include <random>
#include <vector>

constexpr int kHeads = 4, kLength = 512, kSide = 64, kBlock = 128, kPasses = 40;
constexpr int kHead = kLength * kSide, kAll = kHeads * kHead;
using Tile = half[kSide][kSide + 8];

__device__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

__device__ void fetch(Tile& to, const half* from) {
#pragma unroll
  for (unsigned part = 0; part < kSide * kSide / 8 / kBlock; ++part) {
    const unsigned i = (part * kBlock + threadIdx.x) * 8;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                 :
                 : "r"(shared_address(&to[i / kSide][i % kSide])), "l"(from + i)
                 : "memory");
  }
}

__device__ void await_tiles() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

#define LOAD_MATRICES(layout, x, row)                                                    \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" layout ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])                          \
               : "r"(shared_address(row))                                                \
               : "memory")

// Two tiles of m16n8, side by side.
__device__ void multiply(float (*d)[4], const unsigned* a, const unsigned* b) {
#pragma unroll
  for (int i = 0; i < 2; ++i)
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
        "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
}

// Turns the scores of a lane's upper or lower row into weights, and rescales what it has so far.
__device__ void soften(int row, float (*scores)[4], float (*sums)[4], float& peak, float& total) {
  constexpr float kScale = 0.125F * 1.442695F;
  float top = peak;
#pragma unroll
  for (int j = 0; j < 16; ++j) top = fmaxf(top, scores[j / 2][2 * row + j % 2]);
  for (int mask = 1; mask < 4; mask *= 2) top = fmaxf(top, __shfl_xor_sync(~0U, top, mask));
  const float fading = exp2f((peak - top) * kScale);
  peak = top;
  total *= fading;
#pragma unroll
  for (int j = 0; j < 16; ++j) {
    float& score = scores[j / 2][2 * row + j % 2];
    total += score = exp2f(score * kScale - top * kScale);
    sums[j / 2][2 * row + j % 2] *= fading;
  }
}

// Each warp has 16 queries.
__global__ void attention(const half* q, const half* k, const half* v, half* out, int length) {
  __shared__ __align__(16) Tile keys, values;
  const int lane = threadIdx.x % 32, top = threadIdx.x / 32 * 16;
  const int head = blockIdx.y * length * kSide, own = head + blockIdx.x * kSide * kSide;
  fetch(keys, q + own);
  await_tiles();
  unsigned queries[4][4], b[4];
#pragma unroll
  for (int i = 0; i < 4; ++i)
    LOAD_MATRICES("", queries[i], &keys[top + lane % 16][i * 16 + lane / 16 * 8]);

  float sums[8][4] = {}, peaks[2] = {-1e30F, -1e30F}, totals[2] = {};
  for (int first = 0; first < length; first += kSide) {
    __syncthreads();
    fetch(keys, k + head + first * kSide);
    fetch(values, v + head + first * kSide);
    await_tiles();
    float scores[8][4] = {};
#pragma unroll
    for (int n = 0; n < 16; ++n) {
      const int i = n / 4, j = n % 4;
      LOAD_MATRICES("", b, &keys[j * 16 + lane % 8 + lane / 16 * 8][i * 16 + lane / 8 % 2 * 8]);
      multiply(&scores[2 * j], queries[i], b);
    }
#pragma unroll
    for (int row = 0; row < 2; ++row) soften(row, scores, sums, peaks[row], totals[row]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      half2 weights[4];
#pragma unroll
      for (int r = 0; r < 4; ++r) {
        const float* pair = &scores[2 * i + r / 2][r % 2 * 2];
        weights[r] = __floats2half2_rn(pair[0], pair[1]);
      }
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        LOAD_MATRICES(".trans", b, &values[i * 16 + lane % 16][j * 16 + lane / 16 * 8]);
        multiply(&sums[2 * j], reinterpret_cast<const unsigned*>(weights), b);
      }
    }
  }
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    float total = totals[row];
    for (int mask = 1; mask < 4; mask *= 2) total += __shfl_xor_sync(~0U, total, mask);
    auto* pairs = reinterpret_cast<half2*>(out + own + (top + row * 8 + lane / 4) * kSide);
#pragma unroll
    for (int j = 0; j < 8; ++j)
      pairs[j * 4 + lane % 4] =
          __floats2half2_rn(sums[j][2 * row] / total, sums[j][2 * row + 1] / total);
  }
}

// Of the query that starts at `at`. `all` has Q, K, V and the result.
double error_of(const std::vector<half>& all, int at) {
  const auto get = [&](int matrix, int i) { return __half2float(all[matrix * kAll + i]); };
  double total = 0, sums[kSide] = {}, error = 0;
  for (int key = at / kHead * kHead, end = key + kHead; key < end; key += kSide) {
    double score = 0;
    for (int i = 0; i < kSide; ++i) score += get(0, at + i) * get(1, key + i);
    total += score = std::exp(score / 8);
    for (int i = 0; i < kSide; ++i) sums[i] += score * get(2, key + i);
  }
  for (int i = 0; i < kSide; ++i) error += std::abs(sums[i] / total - get(3, at + i));
  return error / kSide;
}

int main() {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<half> all(4 * kAll);
  for (half& number : all) number = normal(random);
  half* data = nullptr;
  cudaMalloc(&data, all.size() * sizeof(half));
  cudaMemcpy(data, all.data(), all.size() * sizeof(half), cudaMemcpyDefault);
  double least = HUGE_VAL;
  for (int pass = 0; pass < kPasses; ++pass) {
    const std::clock_t start = std::clock();
    attention<<<dim3(kLength / kSide, kHeads), kBlock>>>(data, data + kAll, data + 2 * kAll,
                                                         data + 3 * kAll, kLength);
    cudaDeviceSynchronize();
    least = std::min(least, 1e3 * (std::clock() - start) / CLOCKS_PER_SEC);
  }
  cudaMemcpy(all.data(), data, all.size() * sizeof(half), cudaMemcpyDefault);
  bool is_right = true;
  for (int at = 0; at < kAll; at += 37 * kSide) is_right = is_right && error_of(all, at) < 1e-4;
  std::printf("%.1f ms; %s\n", least, is_right ? "right" : "WRONG");
  return is_right ? 0 : 1;
}
