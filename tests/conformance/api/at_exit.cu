// Calls from static destructors and exit handlers, which run before or after the runtime's own end.
// nvcc: -arch=sm_90 -lcuda
#include "driver.h"

__global__ void add_one(int* target) { *target += 1; }

int* memory;
cudaStream_t stream;

void call_from(const char* place) {
  printf("-- %s\n", place);
  int value = 0;
  void* pointer = nullptr;
  CUcontext context;
  LAUNCH(add_one<<<1, 1>>>(memory));
  TRY(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost));
  SHOW(value);
  TRY(cudaStreamSynchronize(stream));
  TRY(cudaMalloc(&pointer, 4));
  TRY(cudaFree(pointer));
  TRY(cudaGetDevice(&value));
  TRY(cudaRuntimeGetVersion(&value));
  // As numbers, since the driver gives no names once it has ended.
  SHOW(cuCtxGetCurrent(&context));
  SHOW(cuCtxSynchronize());
  SHOW(cuInit(0));
}

struct Caller {
  const char* place;
  ~Caller() { call_from(place); }
};

Caller global{"a global object"};

[[gnu::destructor]] void last() { call_from("a destructor function"); }

int main() {
  int count;
  atexit([] { call_from("a handler from before the first call"); });
  MUST(cudaGetDeviceCount(&count));
  atexit([] { call_from("a handler from before the first context"); });
  memory = device_zeros<int>();
  MUST(cudaStreamCreate(&stream));
  atexit([] { call_from("a handler from before the first launch"); });
  LAUNCH(add_one<<<1, 1>>>(memory));
  static Caller local{"a static object of a function"};
}
