// Factorisations that are split, and decompositions put together again from their parts.
// nvcc: -arch=sm_90 -lcusolver
#include <cusolverDn.h>

#include "support.h"

constexpr auto kLower = CUBLAS_FILL_MODE_LOWER, kUpper = CUBLAS_FILL_MODE_UPPER;
constexpr auto kVectors = CUSOLVER_EIG_MODE_VECTOR;
cusolverDnHandle_t h;

void solves() {
  using T = double2;
  constexpr int n = 301, ld = 304;
  const auto general = noise<T>(ld * n, 1), side = noise<T>(n, 2);
  const Matrix g(general, n, n, ld), wanted(side, n, 1, n);
  const Matrix positive(
      n, n, [&](int r, int c) { return g(r, c) + conj(g(c, r)) + (r == c ? 80.0 : 0); });
  Array<T> a(general), b(side);
  Array<int> pivots(n), info(1);
  int sizes[3];
  MUST(cusolverDnZgetrf_bufferSize(h, n, n, a, ld, &sizes[0]));
  MUST(cusolverDnZpotrf_bufferSize(h, kLower, n, a, ld, &sizes[1]));
  MUST(cusolverDnZpotrf_bufferSize(h, kUpper, n, a, ld, &sizes[2]));
  const int size = *std::max_element(sizes, sizes + 3);
  Array<T> work(size);
  for (int* swaps : {pivots.get(), static_cast<int*>(nullptr)}) {
    const Matrix& whole = swaps ? g : positive;
    a.write(whole.stored<T>(ld)), b.write(side);
    MUST(cusolverDnZgetrf(h, n, n, a, ld, work, swaps, info));
    MUST(cusolverDnZgetrs(h, CUBLAS_OP_C, n, 1, a, ld, swaps, b, n, info));
    agree("LU", whole.adjoint() * Matrix(b.read(), n, 1, n), wanted, 1e-10);
  }
  for (auto fill : {kLower, kUpper}) {
    auto stored = positive.triangle(fill == kUpper).stored<T>(ld);
    a.write(stored), b.write(side);
    MUST(cusolverDnZpotrf(h, fill, n, a, ld, work, size, info));
    near("Cholesky's factor", a.read());
    MUST(cusolverDnZpotrs(h, fill, n, 1, a, ld, b, n, info));
    agree("its solve", positive * Matrix(b.read(), n, 1, n), wanted, 1e-12);
    stored[250 * ld + 250] = make<T>(-1);
    a.write(stored);
    MUST(cusolverDnZpotrf(h, fill, n, a, ld, work, size, info));
    exact("a late minor is negative", info.read());
  }
}

void spectra() {
  using T = float2;
  constexpr int m = 45, n = 33;
  const auto stored = noise<T>(m * n, 3);
  const Matrix whole(stored, m, n, m), square = whole.adjoint() * whole;
  Array<T> a(stored), u(m * m), v(m * m);
  Array<float> values(n);
  Array<int> info(1);
  gesvdjInfo_t jacobi;
  MUST(cusolverDnCreateGesvdjInfo(&jacobi));
  int sizes[3];
  MUST(cusolverDnCgesvd_bufferSize(h, m, n, &sizes[0]));
  MUST(cusolverDnCgesvdj_bufferSize(h, kVectors, 1, n, m, a, n, values, u, m, v, m, &sizes[1],
                                    jacobi));
  MUST(cusolverDnCheevd_bufferSize(h, kVectors, kUpper, n, a, m, values, &sizes[2]));
  const int size = *std::max_element(sizes, sizes + 3);
  Array<T> work(size);
  const auto middle = [&] { return Matrix::diagonal(values.read()); };

  MUST(cusolverDnCgesvd(h, 'O', 'A', m, n, a, m, values, u, m, v, m, work, size, nullptr, info));
  agree("U S VT", Matrix(a.read(), m, n, m) * middle() * Matrix(v.read(), n, n, m), whole, 1e-4);
  near("S", values.read());
  a.write(whole.adjoint().stored<T>(n));
  MUST(cusolverDnCgesvdj(h, kVectors, 1, n, m, a, n, values, u, m, v, m, work, size, info, jacobi));
  agree("a wide U S V'", Matrix(u.read(), n, n, m) * middle() * Matrix(v.read(), m, n, m).adjoint(),
        whole.adjoint(), 1e-4);
  a.write(square.triangle(true).stored<T>(m));
  MUST(cusolverDnCheevd(h, kVectors, kUpper, n, a, m, values, work, size, info));
  const Matrix vectors(a.read(), n, n, m);
  agree("V W V'", vectors * middle() * vectors.adjoint(), square, 1e-4);
}

void three_diagonals() {
  constexpr int n = 7;
  const Matrix half(noise<double>(n * n, 5), n, n, n), whole = half * half.adjoint();
  for (auto fill : {kLower, kUpper}) {
    Array<double> a(whole.stored<double>(n)), d(n), e(n), tau(n), work(1 << 18);
    Array<int> info(1);
    MUST(cusolverDnDsytrd(h, fill, n, a, n, d, e, tau, work, 1 << 18, info));
    MUST(cusolverDnDorgtr(h, fill, n, a, n, tau, work, 1 << 18, info));
    const auto middle = d.read(), beside = e.read();
    const Matrix q(a.read(), n, n, n), t(n, n, [&](int r, int c) {
      return r == c ? middle[r] : std::abs(r - c) == 1 ? beside[std::min(r, c)] : 0;
    });
    agree("Q T Q'", q * t * q.adjoint(), whole, 1e-11);
  }
}

// Real eigenvectors of a conjugate pair are its real and imaginary parts.
void general_eigenvalues() {
  constexpr int n = 9;
  constexpr auto real = CUDA_R_64F, complex = CUDA_C_64F;
  constexpr auto none = CUSOLVER_EIG_MODE_NOVECTOR;
  const auto stored = noise<double>(n * n, 4);
  Array<double> a(stored), packed(n * n);
  Array<double2> values(n);
  Array<int> info(1);
  cusolverDnParams_t params;
  size_t on_device, on_host;
  MUST(cusolverDnCreateParams(&params));
  MUST(cusolverDnXgeev_bufferSize(h, params, none, kVectors, n, real, a, n, complex, values, real,
                                  nullptr, n, real, packed, n, real, &on_device, &on_host));
  Array<char> work(on_device);
  std::vector<char> host(on_host);
  MUST(cusolverDnXgeev(h, params, none, kVectors, n, real, a, n, complex, values, real, nullptr, n,
                       real, packed, n, real, work, on_device, host.data(), on_host, info));
  const auto w = values.read();
  const Matrix parts(packed.read(), n, n, n), vectors(n, n, [&](int r, int c) {
    const Wide i(0, 1);
    return w[c].y == 0  ? parts(r, c)
           : w[c].y > 0 ? parts(r, c) + i * parts(r, c + 1)
                        : parts(r, c - 1) - i * parts(r, c);
  });
  agree("A V is V W", Matrix(stored, n, n, n) * vectors, vectors * Matrix::diagonal(w), 1e-11);
}

int main() {
  MUST(cusolverDnCreate(&h));
  solves(), spectra(), three_diagonals(), general_eigenvalues();
  return finish();
}
