// A library for ctypes. The tests find lines here by their comments.
__device__ __forceinline__ void put(int* words, int index) {
  words[index] = 1;  // stores
}

__global__ void fill(int* words) {
  put(words, threadIdx.x);  // inlines
}

__global__ void spin(volatile int* word) {
  while (*word != 42) continue;
}

extern "C" int* allocate(int count) {
  int* words = nullptr;
  return cudaMalloc(&words, count * sizeof(int)) == cudaSuccess ? words : nullptr;
}

extern "C" int launch(int* words, int threads) {
  fill<<<1, threads>>>(words);
  return cudaGetLastError();
}

extern "C" int launch_for_ever(int* word) {
  spin<<<1, 1>>>(word);
  return cudaGetLastError();
}

extern "C" int finish() { return cudaDeviceSynchronize(); }

extern "C" int capability() {
  int major = 0;
  cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0);
  return major;
}
