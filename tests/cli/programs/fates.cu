// Launches a kernel that ends as argv[1] says, prints the error, and exits with 0 as many programs
// do.
#include <unistd.h>

#include <cassert>
#include <cstdio>
#include <string>

__global__ void first(int* word) { *word = 0; }
__global__ void second(int* word) { *word = 0; }
__global__ void asserts(const int* word) { assert(*word == 77); }
__global__ void traps() { __trap(); }
__global__ void spins(const volatile int* word) {
  while (*word == 0) {
  }
}
__global__ void lacking(int* word) {
  asm volatile("txq.num_samples.b32 %0, [%1];" : "=r"(*word) : "l"(word));
}

int main(int, char** argv) {
  const std::string fate = argv[1];
  int* word = nullptr;
  if (cudaMalloc(&word, sizeof(int)) != cudaSuccess || fate == "skip") return cudaFree(word), 0;
  first<<<1, 1>>>(word);
  if (fate != "vanish") second<<<1, 1>>>(fate == "stray" ? nullptr : word);
  if (fate == "refuse") second<<<1, 2048>>>(word);
  if (fate == "assert") asserts<<<1, 1>>>(word);
  if (fate == "trap") traps<<<1, 1>>>();
  if (fate == "lack") lacking<<<1, 1>>>(word);
  if (fate == "spin" || fate == "leave") spins<<<1, 1>>>(word);
  if (fate == "leave") _exit(0);
  if (fate == "peek") std::printf("%d\n", *word);
  std::puts(cudaGetErrorName(cudaGetLastError()));
  std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
  cudaFree(word);
}
