// Times copies to, from and inside the device, with events. Under Softwarp the figures are those of
// your CPU's memory; the same program on a GPU measures its bus and its memory.
//
//   softwarp run examples/bandwidth.cu

#include "check.h"

constexpr size_t kBytes = 32 << 20;
constexpr int kRepeats = 5;

void measure(const char* name, void* to, const void* from) {
  cudaEvent_t start, stop;
  CHECK(cudaEventCreate(&start));
  CHECK(cudaEventCreate(&stop));
  CHECK(cudaMemcpy(to, from, kBytes, cudaMemcpyDefault));  // the first copy is slower

  // These calls only queue work. Each event takes the time when the queue reaches it.
  CHECK(cudaEventRecord(start));
  for (int i = 0; i < kRepeats; ++i) CHECK(cudaMemcpyAsync(to, from, kBytes, cudaMemcpyDefault));
  CHECK(cudaEventRecord(stop));
  CHECK(cudaEventSynchronize(stop));

  float milliseconds = 0;
  CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
  std::printf("%-17s %7.1f GB/s\n", name, kRepeats * kBytes / (milliseconds * 1e6));
  CHECK(cudaEventDestroy(start));
  CHECK(cudaEventDestroy(stop));
}

int main() {
  void *host, *first, *second;
  CHECK(cudaMallocHost(&host, kBytes));  // pinned, so that the GPU can reach it directly
  CHECK(cudaMalloc(&first, kBytes));
  CHECK(cudaMalloc(&second, kBytes));
  CHECK(cudaMemset(first, 1, kBytes));

  measure("device to host", host, first);
  measure("host to device", first, host);
  measure("device to device", second, first);

  CHECK(cudaFreeHost(host));
  CHECK(cudaFree(first));
  CHECK(cudaFree(second));
}
