// What cuBLAS's entry points share. Each routine is one function, whose first argument is the type.
#pragma once

// cublas_v2.h would rename the functions.
#define CUBLASAPI
#include <cublas_api.h>

#include <algorithm>

#include "libraries/dense/arguments.h"

struct cublasXtContext;

namespace softwarp::libraries::dense::cublas {

inline constexpr Library kLibrary{.not_initialized = CUBLAS_STATUS_NOT_INITIALIZED,
                                  .invalid_value = CUBLAS_STATUS_INVALID_VALUE,
                                  .out_of_memory = CUBLAS_STATUS_ALLOC_FAILED,
                                  .not_supported = CUBLAS_STATUS_NOT_SUPPORTED,
                                  .execution_failed = CUBLAS_STATUS_EXECUTION_FAILED,
                                  .internal_error = CUBLAS_STATUS_INTERNAL_ERROR};

// Fails as "not supported", for what NVIDIA's library does not do either.
[[noreturn]] void refuse(std::string_view reason);
inline void require_support(bool condition, std::string_view reason) {
  if (!condition) refuse(reason);
}
inline constexpr std::string_view kWrongTypes = "cuBLAS does not take this combination of types";

const char* status_name(int status);
const char* status_text(int status);
// As cublasGetVersion, for the library of CUDA 12 or 13.
inline int version_for(int major) { return major == 12 ? 120901 : CUBLAS_VERSION; }
void get_property(int major, libraryPropertyType which, int* value);

// A call on a handle, with the handle's settings as they are now.
class Blas : public Job {
 public:
  Blas(cublasHandle_t handle);
  Blas(cublasXtContext* handle);

  Scalar<Number> scalar(const char* name, const void* pointer, Type type) {
    return Job::scalar<Number>(name, pointer, has_scalars_on_device, type);
  }
  // Where the body puts a result, which is on the host unless the scalars are on the device.
  Matrix result(const char* name, void* pointer, Type type, int count = 1, Role role = Role::Write);
  void run(Body body);

  cudaStream_t stream = nullptr;
  bool has_scalars_on_device = false;
  bool allows_tf32 = false;

 private:
  bool has_host_result_ = false;
};

// How a call uses the matrix that beta scales. A beta on the device may turn out to be 0.
inline Role role_under(const Scalar<Number>& beta) {
  return beta.device != nullptr || beta.is_known_zero() ? Role::Write : Role::Update;
}
// The extent of a matrix that `factor` scales: none, if that is 0.
inline Extent unless_zero(const Scalar<Number>& factor, const Extent& extent) {
  return factor.is_known_zero() ? matrix(0, 0, extent.ld) : extent;
}
// The matrix that is `rows` x `columns` under `operation`. It checks the leading dimension.
inline Extent operand(const char* ld_name, char operation, int64_t rows, int64_t columns,
                      int64_t ld) {
  if (operation != 'N') std::swap(rows, columns);
  check_least(ld_name, ld, std::max<int64_t>(rows, 1));
  return matrix(rows, columns, ld);
}
inline Matrix use_vector(Job& job, const char* name, Role role, const void* pointer, Type type,
                         int64_t size, int64_t increment) {
  return Matrix::column(job.uses(name, role, pointer, vector(size, increment).of(type)), type, size,
                        increment);
}

// The 32-bit form of a 64-bit function, for names that C++ overloads.
template <class T>
struct Narrowed {
  using Is = std::conditional_t<std::is_same_v<std::remove_const_t<T>, int64_t>, int, T>;
};
template <class T>
struct Narrowed<T*> {
  using Is = typename Narrowed<T>::Is*;
};
template <class... Arguments>
struct Narrowed<cublasStatus_t(Arguments...)> {
  using Is = cublasStatus_t(typename Narrowed<Arguments>::Is...);
};

}  // namespace softwarp::libraries::dense::cublas

// cublasNAME and cublasNAME_64.
#define SOFTWARP_BLAS(name, ...)                                             \
  SOFTWARP_GUARDED_("cublas" #name, label_##name, softwarp_cublas##name,     \
                    Narrowed<decltype(cublas##name##_64)>::Is, __VA_ARGS__); \
  SOFTWARP_ENTRY_AS(cublas##name##_64, __VA_ARGS__)
// Those for each of two or four letters. The type goes before the other constants.
#define SOFTWARP_BLAS_REAL(name, body, ...)                    \
  SOFTWARP_BLAS(S##name, body, kS __VA_OPT__(, ) __VA_ARGS__); \
  SOFTWARP_BLAS(D##name, body, kD __VA_OPT__(, ) __VA_ARGS__)
#define SOFTWARP_BLAS_COMPLEX(name, body, ...)                 \
  SOFTWARP_BLAS(C##name, body, kC __VA_OPT__(, ) __VA_ARGS__); \
  SOFTWARP_BLAS(Z##name, body, kZ __VA_OPT__(, ) __VA_ARGS__)
#define SOFTWARP_BLAS_ALL(...)     \
  SOFTWARP_BLAS_REAL(__VA_ARGS__); \
  SOFTWARP_BLAS_COMPLEX(__VA_ARGS__)
