// Host threads that order each other with a volatile flag, in a program with no other such means.
#include <pthread.h>

#include "scenario.h"

__global__ void fill(int* data, int value) { data[threadIdx.x] = value; }

volatile bool is_done = false;
void* fill_first(void* data) {
  fill<<<1, 32, 0, cudaStreamPerThread>>>(static_cast<int*>(data), 1);
  cudaStreamSynchronize(cudaStreamPerThread);
  is_done = true;
  return nullptr;
}
// expect: clean
SCENARIO(threads_pass_a_volatile_flag) {
  Buffer<int> data(32);
  pthread_t thread;
  pthread_create(&thread, nullptr, fill_first, data);
  while (!is_done) {
  }
  fill<<<1, 32, 0, Stream()>>>(data, 2);
  pthread_join(thread, nullptr);
}
