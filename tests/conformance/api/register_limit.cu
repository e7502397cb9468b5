// A block that needs more registers than the device has, and the attributes that foretell it.
#include "common.h"

// All the values are alive at once, so the kernel takes as many registers as it may.
template <int kRegisters>
__global__ void __maxnreg__(kRegisters) hungry(volatile float* data) {
  float values[160];
#pragma unroll
  for (float& value : values) value = *data;
#pragma unroll
  for (int i = 159; i >= 0; --i) *data = values[i];
}

template <int kRegisters>
void probe(float* data) {
  cudaFuncAttributes attributes;
  MUST(cudaFuncGetAttributes(&attributes, hungry<kRegisters>));
  const int most = attributes.maxThreadsPerBlock;
  printf("-- %d registers, at most %d threads\n", attributes.numRegs, most);
  LAUNCH(hungry<kRegisters><<<1, most>>>(data));
  LAUNCH(hungry<kRegisters><<<1, most + 1>>>(data));
  LAUNCH(hungry<kRegisters><<<1, 1025>>>(data));
  for (int threads : {32, 256, most, most + 1}) {
    int blocks;
    MUST(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, hungry<kRegisters>, threads, 0));
    printf("%d threads: %d blocks\n", threads, blocks);
  }
}

int main() {
  float* data = device_zeros<float>();
  probe<64>(data);
  probe<72>(data);
  probe<128>(data);
}
