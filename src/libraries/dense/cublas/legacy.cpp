// The interface of cublas.h, which has one handle for the process, letters for options, scalars by
// value, and a status that cublasGetError tells. Each function calls its _v2 form.
#include <cublas.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <string_view>
#include <tuple>

#include "libraries/common/entry.h"

// The runtime's entries, which the core exports.
extern "C" const softwarp::api::Entry<int(void**, size_t)> softwarp_cudaMalloc;
extern "C" const softwarp::api::Entry<int(void*)> softwarp_cudaFree;

#define SOFTWARP_MODERN(name) extern "C" decltype(name)* const softwarp_##name
SOFTWARP_MODERN(cublasCreate_v2);
SOFTWARP_MODERN(cublasDestroy_v2);
SOFTWARP_MODERN(cublasSetStream_v2);
SOFTWARP_MODERN(cublasGetVersion_v2);

namespace softwarp::libraries::dense::cublas {
namespace {

std::atomic<cublasHandle_t> shared_handle = nullptr;
std::atomic<int> last_status = 0;

// Programs often leave out cublasInit.
cublasHandle_t handle() {
  cublasHandle_t now = shared_handle, made = nullptr;
  if (now != nullptr || softwarp_cublasCreate_v2(&made) != 0) return now;
  if (shared_handle.compare_exchange_strong(now, made)) return made;
  softwarp_cublasDestroy_v2(made);
  return now;
}

template <class To, class From>
To modern(From& value) {
  if constexpr (std::is_enum_v<To>) {
    constexpr std::string_view letters = std::is_same_v<To, cublasOperation_t>  ? "NTC"
                                         : std::is_same_v<To, cublasFillMode_t> ? "LU"
                                         : std::is_same_v<To, cublasDiagType_t> ? "NU"
                                                                                : "LR";
    return static_cast<To>(std::min<size_t>(letters.find(std::toupper(value)), 127));
  } else if constexpr (std::is_pointer_v<To> && !std::is_pointer_v<From>) {
    return &value;
  } else {
    return value;
  }
}

template <class... Parameters, class... Arguments>
void forward(cublasStatus_t (*function)(cublasHandle_t, Parameters...), Arguments&... arguments) {
  if constexpr (sizeof...(Parameters) == sizeof...(Arguments)) {
    if (const int status = function(handle(), modern<Parameters>(arguments)...))
      last_status = status;
  } else {
    // trmm, whose result replaces B.
    const std::tuple all(arguments...);
    auto b = std::get<sizeof...(Arguments) - 2>(all);
    auto ldb = std::get<sizeof...(Arguments) - 1>(all);
    forward(function, arguments..., b, ldb);
  }
}

template <class Signature, auto* function>
struct Legacy;
template <class Result, class... Arguments, auto* function>
struct Legacy<Result(Arguments...), function> {
  static Result call(Arguments... arguments) {
    if constexpr (std::is_void_v<Result>) {
      forward(*function, arguments...);
    } else {
      Result result{};
      forward(*function, arguments..., result);
      return result;
    }
  }
};

}  // namespace

SOFTWARP_PLAIN_ENTRY(int, cublasInit) {
  return handle() != nullptr ? 0 : CUBLAS_STATUS_NOT_INITIALIZED;
}
SOFTWARP_PLAIN_ENTRY(int, cublasShutdown) {
  return softwarp_cublasDestroy_v2(shared_handle.exchange(nullptr));
}
SOFTWARP_PLAIN_ENTRY(int, cublasGetError) { return last_status.exchange(0); }
SOFTWARP_PLAIN_ENTRY(int, cublasGetVersion, int* version) {
  return softwarp_cublasGetVersion_v2(nullptr, version);
}
SOFTWARP_PLAIN_ENTRY(int, cublasSetKernelStream, cudaStream_t stream) {
  return softwarp_cublasSetStream_v2(handle(), stream);
}
SOFTWARP_PLAIN_ENTRY(int, cublasAlloc, int n, int size, void** pointer) {
  if (n <= 0 || size <= 0) return CUBLAS_STATUS_INVALID_VALUE;
  return softwarp_cudaMalloc.plain(pointer, size_t{1} * n * size) == 0 ? 0
                                                                       : CUBLAS_STATUS_ALLOC_FAILED;
}
SOFTWARP_PLAIN_ENTRY(int, cublasFree, void* pointer) {
  return softwarp_cudaFree.plain(pointer) == 0 ? 0 : CUBLAS_STATUS_INTERNAL_ERROR;
}

#define SOFTWARP_LEGACY(name)                \
  SOFTWARP_MODERN(cublas##name##_v2);        \
  SOFTWARP_POINTER_(softwarp_cublas##name) = \
      &Legacy<decltype(cublas##name), &softwarp_cublas##name##_v2>::call
#define SOFTWARP_PAIR(first, second, name) \
  SOFTWARP_LEGACY(first##name);            \
  SOFTWARP_LEGACY(second##name)
#define SOFTWARP_FOUR_AS(real, complex) \
  SOFTWARP_PAIR(S, D, real);            \
  SOFTWARP_PAIR(C, Z, complex)
#define SOFTWARP_FOUR(name) SOFTWARP_FOUR_AS(name, name)

SOFTWARP_FOUR(axpy);
SOFTWARP_FOUR(copy);
SOFTWARP_FOUR(gbmv);
SOFTWARP_FOUR(gemm);
SOFTWARP_FOUR(gemv);
SOFTWARP_FOUR(rot);
SOFTWARP_FOUR(rotg);
SOFTWARP_FOUR(scal);
SOFTWARP_FOUR(swap);
SOFTWARP_FOUR(symm);
SOFTWARP_FOUR(syr2k);
SOFTWARP_FOUR(syrk);
SOFTWARP_FOUR(tbmv);
SOFTWARP_FOUR(tbsv);
SOFTWARP_FOUR(tpmv);
SOFTWARP_FOUR(tpsv);
SOFTWARP_FOUR(trmm);
SOFTWARP_FOUR(trmv);
SOFTWARP_FOUR(trsm);
SOFTWARP_FOUR(trsv);
SOFTWARP_FOUR_AS(dot, dotu);
SOFTWARP_FOUR_AS(ger, geru);
SOFTWARP_FOUR_AS(sbmv, hbmv);
SOFTWARP_FOUR_AS(spmv, hpmv);
SOFTWARP_FOUR_AS(spr, hpr);
SOFTWARP_FOUR_AS(spr2, hpr2);
SOFTWARP_FOUR_AS(symv, hemv);
SOFTWARP_FOUR_AS(syr, her);
SOFTWARP_FOUR_AS(syr2, her2);
SOFTWARP_PAIR(C, Z, dotc);
SOFTWARP_PAIR(C, Z, gerc);
SOFTWARP_PAIR(C, Z, hemm);
SOFTWARP_PAIR(C, Z, her2k);
SOFTWARP_PAIR(C, Z, herk);
SOFTWARP_PAIR(S, D, asum);
SOFTWARP_PAIR(S, D, nrm2);
SOFTWARP_PAIR(S, D, rotm);
SOFTWARP_PAIR(S, D, rotmg);
SOFTWARP_PAIR(Sc, Dz, asum);
SOFTWARP_PAIR(Sc, Dz, nrm2);
SOFTWARP_PAIR(Cs, Zd, rot);
SOFTWARP_PAIR(Cs, Zd, scal);
SOFTWARP_PAIR(Is, Id, amax);
SOFTWARP_PAIR(Ic, Iz, amax);
SOFTWARP_PAIR(Is, Id, amin);
SOFTWARP_PAIR(Ic, Iz, amin);

}  // namespace softwarp::libraries::dense::cublas
