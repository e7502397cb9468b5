// Uses of cuBLAS and cuSOLVER for `check` and `profile`. The argument names one; a mistake's line
// carries that name.
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <cstdio>
#include <string>

constexpr int n = 8;

__global__ void fill(float* matrix, bool only_lower) {
  const int row = threadIdx.x, column = threadIdx.y;
  if (row >= column || !only_lower) matrix[row + column * n] = row == column ? n : 1;
}

int main(int, char** argv) {
  const std::string name = argv[1];
  cublasHandle_t blas;
  cusolverDnHandle_t solver;
  cudaStream_t other;
  float *a, *lower, *c, host[n * n];
  const float one = 1, zero = 0;
  int* info;
  cublasCreate(&blas), cusolverDnCreate(&solver);
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  for (float** matrix : {&a, &lower, &c}) cudaMalloc(matrix, sizeof host);
  cudaMalloc(&info, sizeof(int));
  fill<<<1, dim3(n, n)>>>(a, false);
  fill<<<1, dim3(n, n)>>>(lower, true);
  cudaDeviceSynchronize();

  constexpr auto kN = CUBLAS_OP_N;
  const auto square = [&](const float* left, int ld, const float* beta) {
    cublasSgemm(blas, kN, kN, n, n, n, &one, left, ld, a, n, beta, c, n);  // <- product
  };
  if (name == "leading_dimension") square(a, n + 1, &zero);
  if (name == "unwritten_c") square(a, n, &one);
  if (name == "unwritten_triangle") square(lower, n, &zero);
  if (name == "host_pointer") square(host, n, &zero);
  if (name == "race") {
    fill<<<1, dim3(n, n), 0, other>>>(a, false);
    square(a, n, &zero);
  }
  if (name == "short_member") {
    float** pointers;
    float* members[] = {a, c + 1};
    cudaMalloc(&pointers, sizeof members);
    cudaMemcpy(pointers, members, sizeof members, cudaMemcpyHostToDevice);
    cublasSgemmBatched(blas, kN, kN, n, n, n, &one, pointers, n, pointers, n, &zero,  // <- batch
                       pointers + 1, n, 1);
    cudaFree(pointers);
  }
  if (name == "correct") {
    cusolverDnSpotrf(solver, CUBLAS_FILL_MODE_LOWER, n, lower, n, c, n * n, info);
    square(a, n, &zero);
    cusolverDnSpotrs(solver, CUBLAS_FILL_MODE_LOWER, n, n, lower, n, c, n, info);
    cublasSnrm2(blas, n * n, c, 1, host);
    printf("%.2f ", host[0]);
  }
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
  for (float* matrix : {a, lower, c}) cudaFree(matrix);
  cudaFree(info);
}
