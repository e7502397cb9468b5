// Sparse solves on the device and on the host, with both index bases, and singular matrices.
// nvcc: -arch=sm_90 -lcusolver -lcusparse -DDISABLE_CUSOLVER_DEPRECATED
#include <cusolverSp.h>

#include "support.h"

constexpr int n = 40;

struct Csr {
  Csr(const Matrix& whole, int base) : offsets{base} {
    MUST(cusparseCreateMatDescr(&description));
    MUST(cusparseSetMatIndexBase(description, cusparseIndexBase_t(base)));
    for (int r = 0; r < n; ++r) {
      for (int c = 0; c < n; ++c) {
        if (whole(r, c) != 0.0) indices.push_back(c + base), values.push_back(whole(r, c).real());
      }
      offsets.push_back(count() + base);
    }
  }
  int count() const { return indices.size(); }

  cusparseMatDescr_t description;
  std::vector<int> offsets, indices;
  std::vector<double> values;
};

int main() {
  cusolverSpHandle_t h;
  MUST(cusolverSpCreate(&h));
  // The first has no diagonal, so it needs pivoting.
  const Matrix general(n, n, [](int r, int c) {
    return c == (r + 7) % n ? 4 : r != c && draw(r, c) < 0.08 ? 0.5 : 0;
  });
  const Matrix positive = general * general.adjoint();
  const auto side = noise<double>(n, 1);
  const Matrix wanted(side, n, 1, n);
  int singularity = 0, is_symmetric = -1;
  for (int base : {0, 1}) {
    const Csr g(general, base), p(positive, base);
    Array<double> values(g.values), b(side), x(n);
    Array<int> offsets(g.offsets), indices(g.indices);
    MUST(cusolverSpDcsrlsvqr(h, n, g.count(), g.description, values, offsets, indices, b, 1e-12,
                             base, x, &singularity));
    agree("QR", general * Matrix(x.read(), n, 1, n), wanted, 1e-11), SHOW(singularity);
    std::vector<double> y(n);
    MUST(cusolverSpDcsrlsvluHost(h, n, g.count(), g.description, g.values.data(), g.offsets.data(),
                                 g.indices.data(), side.data(), 1e-12, 1 - base, y.data(),
                                 &singularity));
    agree("LU", general * Matrix(y, n, 1, n), wanted, 1e-11), SHOW(singularity);
    MUST(cusolverSpDcsrlsvcholHost(h, n, p.count(), p.description, p.values.data(),
                                   p.offsets.data(), p.indices.data(), side.data(), 1e-12, base,
                                   y.data(), &singularity));
    agree("Cholesky", positive * Matrix(y, n, 1, n), wanted, 1e-11), SHOW(singularity);
    for (const Csr* a : {&g, &p}) {
      MUST(cusolverSpXcsrissymHost(h, n, a->count(), a->description, a->offsets.data(),
                                   a->offsets.data() + 1, a->indices.data(), &is_symmetric));
      SHOW(is_symmetric);
    }
  }

  const Csr negative(
      Matrix(n, n, [&](int r, int c) { return r == 11 && c == 11 ? -1.0 : positive(r, c); }), 0);
  std::vector<double> y(n);
  MUST(cusolverSpDcsrlsvcholHost(
      h, n, negative.count(), negative.description, negative.values.data(), negative.offsets.data(),
      negative.indices.data(), side.data(), 1e-12, 0, y.data(), &singularity));
  SHOW(singularity);

  Csr moved(general, 0);
  const auto p = tabulate(n, [](int i) { return i * 7 % n; }),
             q = tabulate(n, [](int i) { return (i * 3 + 1) % n; });
  auto map = tabulate(moved.count(), [](int i) { return 2 * i; });
  size_t size = 0;
  MUST(cusolverSpXcsrperm_bufferSizeHost(h, n, n, moved.count(), moved.description,
                                         moved.offsets.data(), moved.indices.data(), p.data(),
                                         q.data(), &size));
  std::vector<char> work(size);
  MUST(cusolverSpXcsrpermHost(h, n, n, moved.count(), moved.description, moved.offsets.data(),
                              moved.indices.data(), p.data(), q.data(), map.data(), work.data()));
  exact("offsets", moved.offsets), exact("indices", moved.indices), exact("map", map);
  return finish();
}
