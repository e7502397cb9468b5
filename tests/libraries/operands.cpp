// Uses of cuRAND, cuFFT and cuSPARSE for `check`. The argument names a mistake, or is "correct".
#include <cuda_runtime.h>
#include <cufft.h>
#include <curand.h>
#include <cusparse.h>

#include <cstdio>
#include <numeric>
#include <string>
#include <vector>

// The status for a full column times a full row.
static int outer_product(int size) {
  std::vector<int> host(2 * size + 2);  // 0 to size; size zeros; size
  std::iota(host.begin(), host.begin() + size + 1, 0);
  host[2 * size + 1] = size;
  int* counting;
  cudaMalloc(&counting, host.size() * sizeof(int));
  cudaMemcpy(counting, host.data(), host.size() * sizeof(int), cudaMemcpyHostToDevice);
  const auto matrix = [&](int rows, int columns, int count, int* offsets, int* indices) {
    cusparseSpMatDescr_t made;
    cusparseCreateCsr(&made, rows, columns, count, offsets, indices, counting, CUSPARSE_INDEX_32I,
                      CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
    return made;
  };
  cusparseHandle_t sparse;
  cusparseSpGEMMDescr_t product;
  cusparseCreate(&sparse), cusparseSpGEMM_createDescr(&product);
  const float one = 1, zero = 0;
  size_t bytes = sizeof(int);
  return cusparseSpGEMM_compute(
      sparse, {}, {}, &one, matrix(size, 1, size, counting, counting + size + 1),
      matrix(1, size, size, counting + 2 * size, counting), &zero,
      matrix(size, size, 0, nullptr, nullptr), CUDA_R_32F, {}, product, &bytes, counting);
}

int main(int, char** argv) {
  const std::string name = argv[1];
  if (name == "outer") return std::printf("%d %d\n", outer_product(100), outer_product(50000)), 0;
  constexpr int n = 64, rows = 2;
  cudaStream_t other;
  float *signal, *result;
  int* indices;
  void* buffer;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  cudaMalloc(&signal, (name == "no_padding" ? n : n + 2) * sizeof(float));
  cudaMalloc(&result, rows * sizeof(float));

  curandGenerator_t generator;
  curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10);
  if (name == "race") curandSetStream(generator, other);
  curandGenerateUniform(generator, signal, name == "unwritten" ? n / 2 : n);

  cufftHandle plan;
  cufftPlan1d(&plan, n, CUFFT_R2C, 1);
  cufftExecR2C(plan, signal, reinterpret_cast<cufftComplex*>(signal));  // <- transform

  // Picks the spectrum's first and last real parts.
  const int pattern[] = {0, 1, 2, 0, name == "wrong_index" ? n + 2 : n};
  const float one = 1, zero = 0, values[] = {1, 1};
  cudaMalloc(&indices, sizeof pattern + sizeof values);
  cudaMemcpy(indices, pattern, sizeof pattern, cudaMemcpyHostToDevice);
  cudaMemcpy(indices + 5, values, sizeof values, cudaMemcpyHostToDevice);
  cusparseHandle_t sparse;
  cusparseSpMatDescr_t a;
  cusparseDnVecDescr_t x, y;
  size_t bytes = 0;
  cusparseCreate(&sparse);
  cusparseCreateCsr(&a, rows, n + 2, 2, indices, indices + 3, indices + 5, CUSPARSE_INDEX_32I,
                    CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
  cusparseCreateDnVec(&x, n + 2, signal, CUDA_R_32F);
  cusparseCreateDnVec(&y, rows, result, CUDA_R_32F);
  const float* const beta = name == "unwritten_y" ? &one : &zero;
  cusparseSpMV_bufferSize(sparse, {}, &one, a, x, beta, y, CUDA_R_32F, {}, &bytes);
  cudaMalloc(&buffer, bytes);
  cusparseSpMV(sparse, {}, &one, a, x, beta, y, CUDA_R_32F, {}, buffer);  // <- product

  float sum = 0;
  const cudaError_t status = cudaMemcpy(&sum, result, sizeof sum, cudaMemcpyDeviceToHost);
  std::printf("%s %d\n", cudaGetErrorName(status), sum > 0.4 * n && sum < 0.6 * n);
  for (void* memory : {buffer, (void*)signal, (void*)result, (void*)indices}) cudaFree(memory);
}
