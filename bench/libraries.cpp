// Times cuBLAS under `softwarp run` beside OpenBLAS called directly, on as many threads.
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <vector>

namespace {

constexpr int kSide = 2048;
constexpr size_t kElements = size_t{kSide} * kSide;
constexpr int kRounds = 7;
constexpr int kTinyCalls = 20000;
constexpr char kOpenBlas[] = "/usr/lib/x86_64-linux-gnu/openblas-pthread/libopenblas.so.0";

void check(bool holds, const char* what) {
  if (holds) return;
  std::printf("FAILED: %s\n", what);
  std::exit(1);
}

struct Times {
  double wall, cpu;
};

double now(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

// The least of each, after a round to warm up.
Times measure(const std::function<void()>& work) {
  Times least{HUGE_VAL, HUGE_VAL};
  work();
  for (int round = 0; round < kRounds; ++round) {
    const Times start{now(CLOCK_MONOTONIC), now(CLOCK_PROCESS_CPUTIME_ID)};
    work();
    least = {std::min(least.wall, now(CLOCK_MONOTONIC) - start.wall),
             std::min(least.cpu, now(CLOCK_PROCESS_CPUTIME_ID) - start.cpu)};
  }
  return least;
}

template <class T>
T* on_device(const std::vector<T>& values) {
  T* copy = nullptr;
  check(cudaMalloc(&copy, values.size() * sizeof(T)) == cudaSuccess, "cudaMalloc");
  cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyDefault);
  return copy;
}

template <class T>
std::vector<float> on_host(const T* matrix) {
  std::vector<T> values(kElements);
  cudaMemcpy(values.data(), matrix, kElements * sizeof(T), cudaMemcpyDefault);
  return {values.begin(), values.end()};
}

void print(const char* name, Times times, const char* other_name, Times other) {
  std::printf("%-15s %6.1f ms, %6.1f ms of CPU: %.2f and %.2f times %s\n", name, 1e3 * times.wall,
              1e3 * times.cpu, times.wall / other.wall, times.cpu / other.cpu, other_name);
}

}  // namespace

int main() {
  // Products of -1, 0 and 1 are exact in every precision.
  std::vector<float> a(kElements), direct(kElements);
  for (size_t i = 0; i < kElements; ++i) a[i] = static_cast<float>(i * 2654435761 / 65536 % 3) - 1;
  const std::vector<__half> halves(a.begin(), a.end());
  float *floats_in = on_device(a), *floats_out = on_device(a);
  __half *halves_in = on_device(halves), *halves_out = on_device(halves);
  const float one = 1, zero = 0;
  cublasHandle_t handle = nullptr;
  check(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS, "cublasCreate");

  const auto sgemm = [&](int n) {
    cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, floats_in, n, floats_in, n, &zero,
                floats_out, n);
  };
  const Times tiny = measure([&] {
    for (int i = 0; i < kTinyCalls; ++i) sgemm(4);
    cudaDeviceSynchronize();
  });
  const Times single = measure([&] { sgemm(kSide), cudaDeviceSynchronize(); });
  const Times half = measure([&] {
    cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, kSide, kSide, kSide, &one, halves_in, CUDA_R_16F,
                 kSide, halves_in, CUDA_R_16F, kSide, &zero, halves_out, CUDA_R_16F, kSide,
                 CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    cudaDeviceSynchronize();
  });

  // Last, since its threads spin; and with the kernels that Softwarp chooses.
  setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 1);
  if (const char* threads = std::getenv("SOFTWARP_THREADS"))
    setenv("OPENBLAS_NUM_THREADS", threads, 1);
  void* library = dlopen(kOpenBlas, RTLD_NOW);
  check(library != nullptr, "libopenblas0-pthread is not installed");
  const auto blas_sgemm = reinterpret_cast<void (*)(...)>(dlsym(library, "sgemm_"));
  const Times blas = measure([&] {
    blas_sgemm("N", "N", &kSide, &kSide, &kSide, &one, a.data(), &kSide, a.data(), &kSide, &zero,
               direct.data(), &kSide);
  });
  check(on_host(floats_out) == direct && on_host(halves_out) == direct, "a product is wrong");

  print("SGEMM at 2048", single, "OpenBLAS's", blas);
  print("Half at 2048", half, "that SGEMM's", single);
  std::printf("%-15s %6.2f us, %6.2f us of CPU\n", "SGEMM at 4", 1e6 * tiny.wall / kTinyCalls,
              1e6 * tiny.cpu / kTinyCalls);
}
