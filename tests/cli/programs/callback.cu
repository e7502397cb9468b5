// A host function shares a variable with main: in order, or with an argument in a race.
#include <atomic>
#include <cstdio>
#include <thread>

__global__ void count(unsigned* words) {
  unsigned value = threadIdx.x;
  for (int i = 0; i < 100; ++i) value = value * 1664525 + i;
  words[threadIdx.x] = value;
}

int shared;
std::atomic<bool> has_run;

void work() {
  unsigned* words = nullptr;
  unsigned copy[64] = {};
  cudaMalloc(&words, sizeof copy);
  cudaMemcpy(words, copy, sizeof copy, cudaMemcpyHostToDevice);
  // The stub that nvcc writes for <<<>>> has a race of its own.
  void* arguments[] = {&words};
  cudaLaunchKernel(count, 1, 64, arguments);
  cudaMemcpy(copy, words, sizeof copy, cudaMemcpyDeviceToHost);
  cudaFree(words);
}

int main(int argc, char**) {
  std::thread other(work);
  work();
  other.join();
  shared = 1;
  cudaLaunchHostFunc(
      nullptr,
      [](void*) {
        ++shared;
        has_run.store(true, std::memory_order_relaxed);
      },
      nullptr);
  if (argc > 1) {
    while (!has_run.load(std::memory_order_relaxed)) std::this_thread::yield();
    shared = 1;
  }
  cudaDeviceSynchronize();
  std::printf("%d\n", shared);
}
