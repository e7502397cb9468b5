// Device code that LLVM alone compiles wrongly, or not at all.
#include <cstdio>

// Threads exchange values through __restrict__ parameters.
__global__ void swap_in_kernel(int* __restrict__ cells, int* __restrict__ out) {
  const int t = threadIdx.x;
  cells[t] = -1;
  __syncthreads();
  cells[t ^ 1] = t;
  __syncthreads();
  out[t] = cells[t];
}

__device__ void meet() { __syncwarp(); }

__device__ int swap(int* __restrict__ cells, int t) {
  cells[t] = -1;
  meet();
  cells[t ^ 2] = t;
  meet();
  return cells[t];
}

__global__ void swap_in_function(int* out) {
  __shared__ int cells[32];
  out[threadIdx.x] = swap(cells, threadIdx.x);
}

__global__ void swap_with_asm(int* __restrict__ cells, int* __restrict__ out) {
  const int t = threadIdx.x;
  cells[t] = -1;
  asm volatile("bar.sync 1;" : : : "memory");
  cells[t ^ 3] = t;
  asm volatile("bar.sync 1;" : : : "memory");
  out[t] = cells[t];
}

// The host compiler's names of maths functions.
__global__ void built_ins(double x, float y) {
  printf("built-ins: %g %.6f %.6f %.4f %.4f\n", __builtin_logb(x), __builtin_sin(x),
         __builtin_log(x), __builtin_expf(y), __builtin_powf(y, y));
  printf("%.6f %.4f %g %g %ld\n", __builtin_atan2(x, 1.0), __builtin_cbrtf(y),
         __builtin_fmod(x * 1e18, 11.0), __builtin_ldexp(x, threadIdx.x + 2), __builtin_lroundf(y));
  double whole;
  int exponent;
  const double part = __builtin_modf(x / 8, &whole), fraction = __builtin_frexp(x, &exponent);
  printf("%g %g %g %d\n", whole, part, fraction, exponent);
}

// Text that is put into an asm statement.
template <bool kUp>
struct Rounding {
  static constexpr char kName[] = {'.', 'r', kUp ? 'p' : 'm', 0};
};

template <bool kUp>
__device__ float add(float a, float b) {
  float sum;
  asm("add%1.f32 %0, %2, %3;" : "=f"(sum) : "C"(Rounding<kUp>::kName), "f"(a), "f"(b));
  return sum;
}

#ifdef __CUDA_ARCH__
#define UNROLLED #pragma unroll
#else
#define UNROLLED
#endif

__global__ void statements(float tiny) {
  printf("strings: %a %a\n", add<true>(1, tiny), add<false>(1, tiny));
  int sum = 0;
  UNROLLED
  for (int i = 0; i < 4; ++i) sum += i;
#pragma unroll - 1
  for (int i = 0; i < 4; ++i) sum += i;
  printf("pragmas: %d\n", sum);
  extern __shared__ int sized[4];
  sized[threadIdx.x] = sum;
  __syncthreads();
  printf("extern, with a size: %d\n", sized[0]);
}

void show(const char* name, const int* device) {
  int out[4];
  cudaMemcpy(out, device, sizeof out, cudaMemcpyDeviceToHost);
  printf("%s: %d %d %d %d\n", name, out[0], out[1], out[2], out[3]);
}

int main() {
  int* memory;
  cudaMalloc(&memory, 128 * sizeof(int));
  swap_in_kernel<<<1, 64>>>(memory, memory + 64);
  show("in a kernel", memory + 64);
  swap_in_function<<<1, 32>>>(memory);
  show("in a function", memory);
  swap_with_asm<<<1, 64>>>(memory, memory + 64);
  show("with asm", memory + 64);
  built_ins<<<1, 1>>>(42, 2.5F);
  statements<<<1, 1>>>(1e-10F);
  cudaDeviceSynchronize();
}
