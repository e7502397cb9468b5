// Asks each GPU what it is.
//
//   softwarp run --gpu t4 --gpus 2 examples/device_query.cu

#include "check.h"

int main() {
  int count = 0;
  CHECK(cudaGetDeviceCount(&count));
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp device;
    CHECK(cudaGetDeviceProperties(&device, index));
    std::printf("device %d: %s\n", index, device.name);
    std::printf("  compute capability    %d.%d\n", device.major, device.minor);
    std::printf("  multiprocessors       %d\n", device.multiProcessorCount);
    std::printf("  global memory         %zu MiB\n", device.totalGlobalMem >> 20);
    std::printf("  shared memory an SM   %zu KiB\n", device.sharedMemPerMultiprocessor >> 10);
    std::printf("  registers an SM       %d\n", device.regsPerMultiprocessor);
    std::printf("  threads an SM         %d\n", device.maxThreadsPerMultiProcessor);
    std::printf("  threads a block       %d\n", device.maxThreadsPerBlock);
    std::printf("  threads a warp        %d\n", device.warpSize);
  }
}
