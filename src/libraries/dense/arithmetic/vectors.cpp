#include "libraries/dense/arithmetic/vectors.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "libraries/common/parallel.h"
#include "libraries/dense/arithmetic/runs.h"

namespace softwarp::libraries::dense {
namespace {

constexpr int64_t kPart = 128 * kRun;

// Calls `work(part, first, count)` for each run. Those of one part come in order.
void for_each_run(int64_t n, const std::function<void(int64_t, int64_t, int64_t)>& work) {
  parallel_for((n + kPart - 1) / kPart, kWorkPerPart, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * kPart; first < std::min(n, end * kPart); first += kRun)
      work(first / kPart, first, std::min(kRun, n - first));
  });
}

Number sum_runs(int64_t n, const std::function<Number(int64_t, int64_t)>& sum_of) {
  std::vector<Number> sums(n / kPart + 1);
  for_each_run(
      n, [&](int64_t part, int64_t first, int64_t count) { sums[part] += sum_of(first, count); });
  return std::accumulate(sums.begin(), sums.end(), Number{});
}

template <class Term>
double sum_terms(int64_t count, const Term& term) {
#pragma clang fp reassociate(on)
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += term(i);
  return sum;
}

// Calls `use(parts, count)` with the real numbers of a run, and gives its result.
template <class Use>
double with_parts(const Matrix& x, int64_t first, int64_t count, const Use& use) {
  if (!is_complex(x.type)) {
    Run<double> run;
    run.load(x, first, 0, count);
    return use(run.data(), count);
  }
  Run<Number> run;
  run.load(x, first, 0, count);
  return use(reinterpret_cast<double*>(run.data()), 2 * count);
}

template <class Term>
double sum_parts(int64_t n, const Matrix& x, const Term& term) {
  const auto sum = [&](const double* parts, int64_t count) {
    return sum_terms(count, [&](int64_t i) { return term(parts[i]); });
  };
  return sum_runs(n, [&](int64_t first, int64_t count) { return with_parts(x, first, count, sum); })
      .real();
}

// Calls `change(x, y)` for each pair, and stores y, or both.
template <class T, class Change>
void change_pairs(int64_t n, const Matrix& x, const Matrix& y, bool changes_x,
                  const Change& change) {
  for_each_run(n, [&](int64_t, int64_t first, int64_t count) {
    Run<T> xs, ys;
    xs.load(x, first, 0, count);
    ys.load(y, first, 0, count);
    for (int64_t i = 0; i < count; ++i) change(xs[i], ys[i]);
    if (changes_x) xs.store(x, first, 0, count);
    ys.store(y, first, 0, count);
  });
}

}  // namespace

Number dot(int64_t n, const Matrix& x, const Matrix& y) {
  return sum_runs(n, [&](int64_t first, int64_t count) -> Number {
    if (!is_complex(x.type)) {
      Run<double> xs, ys;
      xs.load(x, first, 0, count);
      ys.load(y, first, 0, count);
      return sum_terms(count, [&](int64_t i) { return xs[i] * ys[i]; });
    }
    Run<Number> xs, ys;
    xs.load(x, first, 0, count);
    ys.load(y, first, 0, count);
    return std::inner_product(xs.data(), xs.data() + count, ys.data(), Number{});
  });
}

double norm(int64_t n, const Matrix& x) {
  const auto scaled = [&](double factor) {
    return sum_parts(n, x, [=](double part) { return part * factor * (part * factor); });
  };
  const double squares = scaled(1);
  const double factor = std::isinf(squares) ? 0x1p-600 : squares < 0x1p-900 ? 0x1p600 : 1;
  return std::sqrt(factor == 1 ? squares : scaled(factor)) / factor;
}

double sum_of_sizes(int64_t n, const Matrix& x) {
  return sum_parts(n, x, [](double part) { return std::abs(part); });
}

int64_t find_extreme(int64_t n, const Matrix& x, bool largest) {
  using Best = std::pair<double, int64_t>;  // the size, negated for the smallest, and the index
  const auto keep_better = [](Best& best, const Best& next) {
    if (next.first > best.first) best = next;
  };
  std::vector<Best> bests(n / kPart + 1, {-HUGE_VAL, 0});
  const bool is_single = real_type_of(x.type) != kD;
  for_each_run(n, [&](int64_t part, int64_t first, int64_t count) {
    Run<Number> run;
    run.load(x, first, 0, count);
    for (int64_t i = 0; i < count; ++i) {
      double size = std::abs(run[i].real()) + std::abs(run[i].imag());
      if (is_single) size = static_cast<float>(size);
      keep_better(bests[part], {largest ? size : -size, first + i});
    }
  });
  for (const Best& best : bests) keep_better(bests[0], best);
  return bests[0].second;
}

void add_multiple(Type type, int64_t n, Number alpha, const Matrix& x, const Matrix& y) {
  with_float_type(type, [&]<class T>(T) {
    change_pairs<T>(n, x, y, false, [factor = number_as<T>(alpha)](T term, T& sum) {
      if constexpr (kIsComplex<T>) {
        sum += factor * term;
      } else {
        sum = std::fma(factor, term, sum);
      }
    });
  });
}

void scale(Type type, int64_t n, Number alpha, bool is_real, const Matrix& x) {
  with_float_type(type, [&]<class T>(T) {
    const T factor = number_as<T>(alpha);
    for_each_run(n, [&](int64_t, int64_t first, int64_t count) {
      Run<T> run;
      run.load(x, first, 0, count);
      for (int64_t i = 0; i < count; ++i)
        run[i] = is_real ? run[i] * std::real(factor) : run[i] * factor;
      run.store(x, first, 0, count);
    });
  });
}

void multiply_elements(int64_t n, const Matrix& x, const Matrix& y, const Matrix& to) {
  with_float_type(to.type, [&]<class T>(T) {
    for (int64_t first = 0; first < n; first += kRun) {
      const int64_t count = std::min(kRun, n - first);
      Run<T> xs, ys;
      xs.load(x, first, 0, count);
      ys.load(y, first, 0, count);
      for (int64_t i = 0; i < count; ++i) xs[i] *= ys[i];
      xs.store(to, first, 0, count);
    }
  });
}

void transform_pairs(Type type, int64_t n, const std::array<Number, 4>& h, const Matrix& x,
                     const Matrix& y) {
  with_float_type(type, [&]<class T>(T) {
    const T h0 = number_as<T>(h[0]), h1 = number_as<T>(h[1]);
    const T h2 = number_as<T>(h[2]), h3 = number_as<T>(h[3]);
    change_pairs<T>(n, x, y, true, [=](T& first, T& second) {
      first = h0 * first + h1 * std::exchange(second, h2 * first + h3 * second);
    });
  });
}

void swap(int64_t n, const Matrix& x, const Matrix& y) {
  with_float_type(is_blas_type(x.type) ? x.type : kZ, [&]<class T>(T) {
    change_pairs<T>(n, x, y, true, [](T& first, T& second) { std::swap(first, second); });
  });
}

}  // namespace softwarp::libraries::dense
