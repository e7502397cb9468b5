// A library that runs a kernel while it is opened and leaves work behind when it is closed. With
// -DPROGRAM, the program that does so.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>

#ifndef PROGRAM
__device__ int amount = 5;

__global__ void add(int* sum) { *sum += amount; }

int* start_counting() {
  int* sum = nullptr;
  cudaMallocHost(&sum, sizeof *sum);
  *sum = 0;
  add<<<1, 1>>>(sum);
  cudaDeviceSynchronize();
  return sum;
}

int* const counted = start_counting();

void add_slowly(void* sum) {
  usleep(50'000);
  *static_cast<int*>(sum) += 100;
}

extern "C" int* go_on() {
  cudaLaunchHostFunc(nullptr, add_slowly, counted);
  add<<<1, 1>>>(counted);
  return counted;
}
#else
int main() {
  for (int round = 0; round < 2; ++round) {
    void* library = dlopen("./plugin.so", RTLD_NOW);
    const int* sum = reinterpret_cast<int* (*)()>(dlsym(library, "go_on"))();
    dlclose(library);
    const bool is_gone = dlopen("./plugin.so", RTLD_NOW | RTLD_NOLOAD) == nullptr;
    const cudaError_t error = cudaDeviceSynchronize();
    printf("closed %d, %s, sum %d\n", is_gone, cudaGetErrorName(error), *sum);
  }
}
#endif
