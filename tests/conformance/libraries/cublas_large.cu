// Sizes that take several tiles, strips and parts, with ragged edges. Inputs are exact, so are
// sums.
// nvcc: -arch=sm_90 -lcublas
#include "blas.h"

constexpr int m = 613, n = 277, k = 419, ld = 620;

void products(const Blas& h) {
  const float alpha = 0.5, beta = -2;
  const auto start = eighths<float>(ld * ld, 3);
  Array<float> a(eighths<float>(ld * ld, 1)), b(eighths<float>(ld * ld, 2)), c(start);
  const auto report = [&](const char* label, int status) {
    MUST(status), exact(label, c.read()), c.write(start);
  };
  report("NN", cublasSgemm(h, kN, kN, m, n, k, &alpha, a, ld, b, ld, &beta, c, ld));
  report("TT", cublasSgemm(h, kT, kT, n, m, k, &alpha, a, ld, b, ld, &beta, c, ld));
  report("one row", cublasSgemm(h, kN, kT, 1, m, k, &alpha, a, ld, b, ld, &beta, c, 1));
  report("one column", cublasSgemm(h, kT, kT, m, 1, k, &alpha, a, ld, b, ld, &beta, c, ld));
  report("gemv", cublasSgemv(h, kT, m, k, &alpha, a, ld, b, -3, &beta, c, -2));
  report("ger", cublasSger(h, m, k, &alpha, a, 2, b, -1, c, ld));
  report("syrk", cublasSsyrk(h, kLower, kN, m, n, &alpha, a, ld, &beta, c, ld));
  report("syr2k", cublasSsyr2k(h, kUpper, kT, m, n, &alpha, a, ld, b, ld, &beta, c, ld));
  report("symm", cublasSsymm(h, kRight, kUpper, m, n, &alpha, a, ld, b, ld, &beta, c, ld));
  report("trmm", cublasStrmm(h, kLeft, kLower, kT, kUnit, n, m, &alpha, a, ld, b, ld, c, ld));
  report("geam", cublasSgeam(h, kT, kN, m, k, &alpha, a, ld, &beta, b, ld, c, ld));
  report("dgmm", cublasSdgmm(h, kLeft, m, n, a, ld, b, -2, c, ld));
  report("axpy", cublasSaxpy(h, 190001, &alpha, a, 2, c, -1));
  report("a batch that goes down",
         cublasSgemmStridedBatched(h, kN, kT, 9, 7, 5, &alpha, a + 99900, 9, -100, b, 7, 0, &beta,
                                   c, 9, 63, 1000));

  float dot = 0, norm = 0;
  int place = 0;
  MUST(cublasSdot(h, 190001, a, 2, b, -1, &dot));
  MUST(cublasSnrm2(h, 300000, a, 1, &norm));
  auto peaks = start;
  peaks[70000] = -9, peaks[200000] = 9, peaks[5] = NAN;
  c.write(peaks);
  MUST(cublasIsamax(h, 300000, c, 1, &place));
  printf("dot %.10g norm ~%g largest at %d\n", dot, norm, place);
}

template <class In, class Out, class Scale>
void narrow(const Blas& h, const char* label, cudaDataType in, cudaDataType out,
            cublasComputeType_t compute) {
  constexpr int depth = 1100;
  const auto input = [](int seed) {
    return tabulate(ld * depth, [=](size_t i) {
      const int value = int(256 * draw(seed, i)) - 128;
      return std::is_integral_v<In> ? In(value) : In(value / 32 / 4.0f);
    });
  };
  Array<In> a(input(4)), b(input(5));
  Array<Out> c(ld * n);
  const Scale one = 1, zero = 0;
  MUST(cublasGemmEx(h, kT, kN, m, n, depth, &one, a, in, depth, b, in, depth, &zero, c, out, ld,
                    compute, CUBLAS_GEMM_DEFAULT));
  exact(label, c.read());
}

// Scalars on the host are taken at the call, and those on the device each time that it runs.
void in_a_graph(const Blas& h) {
  const cudaStream_t stream = new_stream();
  Array<float> x(eighths<float>(64, 6)), y(64), factor(filled<float>(1, 2));
  float alpha = 1, result = 0;
  MUST(cublasSetStream(h, stream));
  const cudaGraphExec_t graph = capture(stream, [&] {
    MUST(cublasSgemm(h, kN, kN, 8, 8, 8, &alpha, x, 8, x, 8, &alpha, y, 8));
    MUST(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_DEVICE));
    MUST(cublasSscal(h, 64, factor, y, 1));
    MUST(cublasSetPointerMode(h, CUBLAS_POINTER_MODE_HOST));
  });
  alpha = 100;
  exact("captured, and not yet run", y.read());
  MUST(cudaGraphLaunch(graph, stream));
  factor.write({-0.5});
  MUST(cudaGraphLaunch(graph, stream));
  exact("after two launches", y.read());

  cudaGraph_t spoilt;
  MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  SHOW(cublasSdot(h, 64, x, 1, y, 1, &result));
  SHOW(cudaStreamEndCapture(stream, &spoilt));
  cudaGetLastError();
}

int main() {
  Blas h;
  products(h);
  narrow<__half, float, float>(h, "half", CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
  narrow<int8_t, int, int>(h, "int8", CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  in_a_graph(h);
  return finish();
}
