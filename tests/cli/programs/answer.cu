// Computes 42 on the GPU, or gives CUDA's error code.

__global__ void compute(int* result) { *result = 42; }

extern "C" int answer() {
  int result = 0;
  int* on_device = nullptr;
  if (const cudaError_t error = cudaMalloc(&on_device, sizeof result)) return error;
  compute<<<1, 1>>>(on_device);
  cudaMemcpy(&result, on_device, sizeof result, cudaMemcpyDeviceToHost);
  cudaFree(on_device);
  return result;
}
