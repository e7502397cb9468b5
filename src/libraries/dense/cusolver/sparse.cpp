// cusolverSp's and cusolverRf's solvers of square systems. Like NVIDIA's they wait for their
// stream: each fetches its operands, works on the host, and puts its results back.
#define DISABLE_CUSOLVER_DEPRECATED
#include <cusolverRf.h>
#include <cusolverSp.h>
#include <cusolverSp_LOWLEVEL_PREVIEW.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "libraries/common/handles.h"
#include "libraries/dense/arithmetic/sparse.h"
#include "libraries/dense/cusolver/api.h"

namespace softwarp::libraries::dense::cusolver {
namespace {

struct SparseHandle {
  cudaStream_t stream = nullptr;
};

// The side, host or device, on which a call's arrays are.
class Side {
 public:
  Side(bool is_host, cudaStream_t stream) : is_host_(is_host), stream_(stream) {}
  Side(bool is_host, const void* handle)
      : Side(is_host, Handles<SparseHandle>::get(handle, CUSOLVER_STATUS_NOT_INITIALIZED)->stream) {
  }

  template <class T>
  std::vector<T> fetch(const char* name, const void* pointer, Type type, int count) const {
    std::vector<T> values(count);
    visit(name, Role::Read, pointer, type, count,
          [&](void* data) { load(type, data, 1, count, values.data()); });
    return values;
  }
  template <class T>
  void put(const char* name, void* pointer, Type type, const std::vector<T>& values) const {
    const auto count = std::ssize(values);
    visit(name, Role::Write, pointer, type, count,
          [&](void* data) { store(type, data, 1, count, values.data()); });
  }

  // The first offset tells whether indices count from 0 or from 1. Without values, each entry has
  // its own place as its value.
  SparseRows fetch_rows(int m, int n, int count, const void* values, Type type, const int* offsets,
                        const int* indices) const {
    check_least("the order", std::min(m, n), 1), check_least("nnz", count, 0);
    const auto starts = fetch<int>("the offsets", offsets, CUDA_R_32I, m + 1);
    const auto columns = fetch<int>("the indices", indices, CUDA_R_32I, count);
    const auto numbers =
        values ? fetch<Number>("the values", values, type, count) : std::vector<Number>();
    const int base = starts[0];
    if ((base != 0 && base != 1) || starts[m] - base != count ||
        !std::is_sorted(starts.begin(), starts.end()))
      reject("the offsets must rise from the index base to that plus nnz");
    SparseRows rows(m);
    for (int i = 0; i < m; ++i) {
      for (int k = starts[i] - base; k < starts[i + 1] - base; ++k) {
        if (columns[k] < base || columns[k] - base >= n)
          reject("a column index is outside the matrix");
        rows[i].push_back({columns[k] - base, values ? numbers[k] : k});
      }
    }
    return rows;
  }

  // Gives the values, in their order.
  std::vector<Number> put_pattern(const SparseRows& rows, int base, int* offsets,
                                  int* indices) const {
    std::vector<int> starts{base}, columns;
    std::vector<Number> values;
    for (const std::vector<Entry>& row : rows) {
      for (const Entry& entry : row)
        columns.push_back(entry.column + base), values.push_back(entry.value);
      starts.push_back(static_cast<int>(columns.size()) + base);
    }
    put("the offsets", offsets, CUDA_R_32I, starts),
        put("the indices", indices, CUDA_R_32I, columns);
    return values;
  }

 private:
  void visit(const char* name, Role role, const void* pointer, Type type, int64_t count,
             const std::function<void(void*)>& use_data) const {
    if (count == 0) return;
    if (is_host_) return require_host_pointer(pointer), use_data(const_cast<void*>(pointer));
    Job job;
    job.submit_and_wait(
        stream_,
        [&use_data, data = use(job, name, role, pointer, type, vector(count)).data] {
          use_data(data);
        },
        kWaits);
  }

  bool is_host_;
  cudaStream_t stream_;
};

enum class Method : uint8_t { Lu, Cholesky, Qr };

// What the calls of the low-level interface, and cusolverRf's, keep between them.
struct System {
  void factor(Method how, double threshold = 0.1) {
    method = how;
    require(!a.empty());
    factors.emplace(a, how == Method::Cholesky ? 0 : threshold);
  }
  const SparseLu& factored() const {
    if (!factors) reject("the matrix has not been factored");
    return *factors;
  }
  // The first pivot that is no larger than `tolerance`, or -1.
  int first_small_pivot(double tolerance) const {
    for (int i = 0; i < std::ssize(a); ++i) {
      const Number pivot = factored().upper[i][0].value;
      if (!((method == Method::Cholesky ? std::sqrt(pivot.real()) : std::abs(pivot)) > tolerance))
        return i;
    }
    return -1;
  }
  void solve(const Side& side, Type type, int n, const void* b, void* x) const {
    require(n == std::ssize(a));
    std::vector<Number> given = side.fetch<Number>("b", b, type, n), ordered = given;
    for (size_t i = 0; i < rows.size(); ++i) ordered[i] = given[rows[i]];
    given = ordered = factored().solve(std::move(ordered));
    for (size_t i = 0; i < columns.size(); ++i) given[columns[i]] = ordered[i];
    side.put("x", x, type, given);
  }

  SparseRows a;
  std::vector<int> rows, columns;  // if not empty, those of the given matrix that `a` has
  int base = 0;
  Method method = Method::Lu;
  std::optional<SparseLu> factors;
};

std::shared_ptr<System> system_of(const void* info) {
  return Handles<System>::get(info, CUSOLVER_STATUS_NOT_INITIALIZED);
}

template <class T>
void create(void** handle) {
  out(handle) = Handles<T>::template make<void*>();
}
template <class T>
void destroy(const void* handle) {
  require(Handles<T>::remove(handle) != nullptr, CUSOLVER_STATUS_NOT_INITIALIZED);
}

void solve_at_once(Type type, Method method, bool is_host, const void* handle, int n, int count,
                   const void*, const void* values, const int* offsets, const int* indices,
                   const void* b, double tolerance, int reorders, void* x, int* singularity) {
  const Side side(is_host, handle);
  System system{side.fetch_rows(n, n, count, values, type, offsets, indices)};
  if (method == Method::Cholesky) system.a = mirrored(system.a);
  if (reorders != 0) {
    system.rows = system.columns = narrow_order(system.a);
    system.a = permuted(system.a, system.rows, system.columns);
  }
  system.factor(method);
  out(singularity) = system.first_small_pivot(tolerance);
  system.solve(side, type, n, b, x);
}

void reorder(const void* handle, int n, int count, const void*, const int* offsets,
             const int* indices, int* order) {
  const Side host(true, handle);
  host.put("p", order, CUDA_R_32I,
           narrow_order(host.fetch_rows(n, n, count, nullptr, kD, offsets, indices)));
}

std::vector<int> fetch_permutation(const Side& side, const int* pointer, int n) {
  std::vector<int> order = side.fetch<int>("a permutation", pointer, CUDA_R_32I, n);
  std::vector<bool> is_taken(n);
  for (const int i : order) {
    if (i < 0 || i >= n || is_taken[i]) reject("a permutation must hold each of 0 to n - 1 once");
    is_taken[i] = true;
  }
  return order;
}

// The low-level interface. All the work is done when the values are known.

void analyse(const void* handle, int n, int, const void*, const int*, const int*,
             const void* info) {
  Side(true, handle), system_of(info), check_least("n", n, 1);
}
void analyse_qr(const void* handle, int m, int n, int count, const void*, const int* offsets,
                const int* indices, const void* info) {
  if (m != n) unsupported("a sparse QR of a matrix that is not square");
  analyse(handle, n, count, nullptr, offsets, indices, info);
}
void buffer_info(Type, bool, const void*, int, int, const void*, const void*, const int*,
                 const int*, const void* info, size_t* inside, size_t* work) {
  system_of(info);
  out(inside) = 0, out(work) = sizeof(Number);
}
void buffer_info_qr(Type type, bool is_host, const void* handle, int, int n, int count, const void*,
                    const void*, const int*, const int*, const void* info, size_t* inside,
                    size_t* work) {
  buffer_info(type, is_host, handle, n, count, nullptr, nullptr, nullptr, nullptr, info, inside,
              work);
}
void factor_lu(Type type, const void* handle, int n, int count, const void*, const void* values,
               const int* offsets, const int* indices, const void* info, double threshold, void*) {
  system_of(info)->a = Side(true, handle).fetch_rows(n, n, count, values, type, offsets, indices);
  system_of(info)->base = offsets[0];
  system_of(info)->factor(Method::Lu, threshold);
}
void factor_cholesky(Type type, bool is_host, const void* handle, int n, int count, const void*,
                     const void* values, const int* offsets, const int* indices, const void* info,
                     void*) {
  system_of(info)->a =
      mirrored(Side(is_host, handle).fetch_rows(n, n, count, values, type, offsets, indices));
  system_of(info)->factor(Method::Cholesky);
}

// The shift is passed by value.
struct Shift : Number {
  Shift(double real) : Number(real) {}
  Shift(float2 z) : Number(z.x, z.y) {}
  Shift(double2 z) : Number(z.x, z.y) {}
};

void set_up_qr(Type type, bool is_host, const void* handle, int m, int n, int count, const void*,
               const void* values, const int* offsets, const int* indices, Shift shift,
               const void* info) {
  require(m == n);
  SparseRows& a = system_of(info)->a =
      Side(is_host, handle).fetch_rows(n, n, count, values, type, offsets, indices);
  for (int i = 0; i < n; ++i) a[i].push_back({i, -static_cast<Number>(shift)});
}
void factor_qr(Type type, bool is_host, const void* handle, int, int n, int, const void* b, void* x,
               const void* info, void*) {
  system_of(info)->factor(Method::Qr);
  if (b != nullptr && x != nullptr) system_of(info)->solve(Side(is_host, handle), type, n, b, x);
}
void zero_pivot(Type, bool, const void*, const void* info, double tolerance, int* position) {
  out(position) = system_of(info)->first_small_pivot(tolerance);
}
void solve(Type type, bool is_host, const void* handle, int n, const void* b, void* x,
           const void* info, void*) {
  system_of(info)->solve(Side(is_host, handle), type, n, b, x);
}
void solve_qr(Type type, bool is_host, const void* handle, int, int n, const void* b, void* x,
              const void* info, void*) {
  solve(type, is_host, handle, n, b, x, info, nullptr);
}
void extract_lu(Type type, const void* handle, int* p, int* q, const void*, void* l, int* l_offsets,
                int* l_indices, const void*, void* u, int* u_offsets, int* u_indices,
                const void* info, void*) {
  const Side host(true, handle);
  const auto system = system_of(info);
  const SparseLu& factors = system->factored();
  std::iota(&out(p), p + factors.order.size(), 0);
  host.put("Q", q, CUDA_R_32I, factors.order);
  host.put("L", l, type, host.put_pattern(factors.lower, system->base, l_offsets, l_indices));
  host.put("U", u, type, host.put_pattern(factors.upper, system->base, u_offsets, u_indices));
}

// cusolverRf is given factors whose pattern it reuses. We take their order, and factor anew.

void reset_values(bool is_host, int n, int count, const int* offsets, const int* indices,
                  const double* values, const int* p, const int* q, const void* handle) {
  const Side side(is_host, cudaStream_t{});
  const auto r = system_of(handle);
  const SparseRows given = side.fetch_rows(n, n, count, values, kD, offsets, indices);
  r->rows = fetch_permutation(side, p, n), r->columns = fetch_permutation(side, q, n);
  r->a = permuted(given, r->rows, r->columns);
  r->factors.reset();
}

void set_up(bool is_host, int n, int count, int* offsets, int* indices, double* values, int, int*,
            int*, double*, int, int*, int*, double*, int* p, int* q, const void* handle) {
  reset_values(is_host, n, count, offsets, indices, values, p, q, handle);
}

template <class... Options>
void accept(const void* handle, Options...) {
  system_of(handle);
}

}  // namespace

SOFTWARP_ENTRY_AS(cusolverSpCreate, create<SparseHandle>);
SOFTWARP_ENTRY_AS(cusolverSpDestroy, destroy<SparseHandle>);
SOFTWARP_ENTRY(cusolverSpSetStream, const void* handle, cudaStream_t stream) {
  Handles<SparseHandle>::get(handle, CUSOLVER_STATUS_NOT_INITIALIZED)->stream = stream;
}
SOFTWARP_ENTRY(cusolverSpGetStream, const void* handle, cudaStream_t* stream) {
  out(stream) = Handles<SparseHandle>::get(handle, CUSOLVER_STATUS_NOT_INITIALIZED)->stream;
}

#define SOFTWARP_BOTH_SIDES(name, ...)                    \
  SOFTWARP_ENTRIES(cusolverSp, name, __VA_ARGS__, false); \
  SOFTWARP_ENTRIES(cusolverSp, name##Host, __VA_ARGS__, true)
SOFTWARP_BOTH_SIDES(csrlsvchol, solve_at_once, Method::Cholesky);
SOFTWARP_BOTH_SIDES(csrlsvqr, solve_at_once, Method::Qr);
SOFTWARP_ENTRIES(cusolverSp, csrlsvluHost, solve_at_once, Method::Lu, true);

SOFTWARP_ENTRY_AS(cusolverSpXcsrsymrcmHost, reorder);
SOFTWARP_ENTRY_AS(cusolverSpXcsrsymamdHost, reorder);
SOFTWARP_ENTRY_AS(cusolverSpXcsrsymmdqHost, reorder);
SOFTWARP_ENTRY(cusolverSpXcsrmetisndHost, const void* handle, int n, int count, const void*,
               const int* offsets, const int* indices, const void*, int* order) {
  reorder(handle, n, count, nullptr, offsets, indices, order);
}

SOFTWARP_ENTRY(cusolverSpXcsrissymHost, const void* handle, int n, int count, const void*,
               const int* starts, const int* ends, const int* indices, int* is_symmetric) {
  const Side host(true, handle);
  check_least("m", n, 1), check_least("nnz", count, 0);
  const auto first = host.fetch<int>("the starts", starts, CUDA_R_32I, n),
             last = host.fetch<int>("the ends", ends, CUDA_R_32I, n);
  const auto columns = host.fetch<int>("the indices", indices, CUDA_R_32I, count);
  const int base = *std::min_element(first.begin(), first.end());
  std::vector<std::pair<int, int>> pattern, mirror;
  for (int i = 0; i < n; ++i) {
    require(last[i] - base <= count);
    for (int k = first[i] - base; k < last[i] - base; ++k)
      pattern.emplace_back(i + base, columns[k]), mirror.emplace_back(columns[k], i + base);
  }
  std::sort(pattern.begin(), pattern.end()), std::sort(mirror.begin(), mirror.end());
  out(is_symmetric) = pattern == mirror;
}

SOFTWARP_ENTRY(cusolverSpXcsrperm_bufferSizeHost, const void*, int, int, int, const void*,
               const int*, const int*, const int*, const int*, size_t* size) {
  out(size) = sizeof(Number);
}
SOFTWARP_ENTRY(cusolverSpXcsrpermHost, const void* handle, int m, int n, int count, const void*,
               int* offsets, int* indices, const int* p, const int* q, int* map, void*) {
  const Side host(true, handle);
  const SparseRows a = host.fetch_rows(m, n, count, nullptr, kD, offsets, indices);
  const std::vector<int> old_map = host.fetch<int>("map", map, CUDA_R_32I, count);
  const SparseRows b = permuted(a, fetch_permutation(host, p, m), fetch_permutation(host, q, n));
  for (const Number source : host.put_pattern(b, offsets[0], offsets, indices))
    *map++ = old_map[static_cast<int>(source.real())];
}

#define SOFTWARP_INFO(name)                                  \
  SOFTWARP_ENTRY_AS(cusolverSpCreate##name, create<System>); \
  SOFTWARP_ENTRY_AS(cusolverSpDestroy##name, destroy<System>)
SOFTWARP_INFO(CsrluInfoHost);
SOFTWARP_INFO(CsrcholInfo);
SOFTWARP_INFO(CsrcholInfoHost);
SOFTWARP_INFO(CsrqrInfo);
SOFTWARP_INFO(CsrqrInfoHost);

SOFTWARP_ENTRY_AS(cusolverSpXcsrluAnalysisHost, analyse);
SOFTWARP_ENTRIES(cusolverSp, csrluBufferInfoHost, buffer_info, true);
SOFTWARP_ENTRIES(cusolverSp, csrluFactorHost, factor_lu);
SOFTWARP_ENTRIES(cusolverSp, csrluZeroPivotHost, zero_pivot, true);
SOFTWARP_ENTRIES(cusolverSp, csrluSolveHost, solve, true);
SOFTWARP_ENTRIES(cusolverSp, csrluExtractHost, extract_lu);
SOFTWARP_ENTRY(cusolverSpXcsrluNnzHost, const void*, int* of_lower, int* of_upper,
               const void* info) {
  const auto count = [](const SparseRows& rows) {
    return std::accumulate(rows.begin(), rows.end(), 0, [](int sum, const auto& row) {
      return sum + static_cast<int>(row.size());
    });
  };
  out(of_lower) = count(system_of(info)->factored().lower),
  out(of_upper) = count(system_of(info)->factored().upper);
}

SOFTWARP_ENTRY_AS(cusolverSpXcsrcholAnalysis, analyse);
SOFTWARP_ENTRY_AS(cusolverSpXcsrcholAnalysisHost, analyse);
SOFTWARP_BOTH_SIDES(csrcholBufferInfo, buffer_info);
SOFTWARP_BOTH_SIDES(csrcholFactor, factor_cholesky);
SOFTWARP_BOTH_SIDES(csrcholZeroPivot, zero_pivot);
SOFTWARP_BOTH_SIDES(csrcholSolve, solve);

SOFTWARP_ENTRY_AS(cusolverSpXcsrqrAnalysis, analyse_qr);
SOFTWARP_ENTRY_AS(cusolverSpXcsrqrAnalysisHost, analyse_qr);
SOFTWARP_BOTH_SIDES(csrqrBufferInfo, buffer_info_qr);
SOFTWARP_BOTH_SIDES(csrqrSetup, set_up_qr);
SOFTWARP_BOTH_SIDES(csrqrFactor, factor_qr);
SOFTWARP_BOTH_SIDES(csrqrZeroPivot, zero_pivot);
SOFTWARP_BOTH_SIDES(csrqrSolve, solve_qr);

SOFTWARP_ENTRY_AS(cusolverRfCreate, create<System>);
SOFTWARP_ENTRY_AS(cusolverRfDestroy, destroy<System>);
SOFTWARP_ENTRY_AS(cusolverRfSetupHost, set_up, true);
SOFTWARP_ENTRY_AS(cusolverRfSetupDevice, set_up, false);
SOFTWARP_ENTRY_AS(cusolverRfResetValues, reset_values, false);
SOFTWARP_ENTRY_AS(cusolverRfAnalyze, accept<>);
SOFTWARP_ENTRY_AS(cusolverRfSetAlgs, accept<int, int>);
SOFTWARP_ENTRY_AS(cusolverRfSetNumericProperties, accept<double, double>);
SOFTWARP_ENTRY_AS(cusolverRfSetResetValuesFastMode, accept<int>);
SOFTWARP_ENTRY(cusolverRfSetMatrixFormat, const void* handle, int format, int) {
  system_of(handle);
  if (format != CUSOLVERRF_MATRIX_FORMAT_CSR) unsupported("a matrix by columns");
}
SOFTWARP_ENTRY(cusolverRfRefactor, const void* handle) {
  system_of(handle)->factor(Method::Lu);
  require(system_of(handle)->first_small_pivot(0) < 0, CUSOLVER_STATUS_ZERO_PIVOT);
}
SOFTWARP_ENTRY(cusolverRfSolve, const void* handle, const int*, const int*, int sides, double*, int,
               double* xf, int ld) {
  const Side device(false, cudaStream_t{});
  const auto r = system_of(handle);
  if (!r->factors) r->factor(Method::Lu);
  const int n = static_cast<int>(r->a.size());
  check_least("nrhs", sides, 1), check_least("ldxf", ld, n);
  for (int side = 0; side < sides; ++side, xf += ld) r->solve(device, kD, n, xf, xf);
}

}  // namespace softwarp::libraries::dense::cusolver
