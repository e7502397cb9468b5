// What all of cuSPARSE's calls share: the handle, refusals, scalars and results.
#pragma once

#include <cusparse.h>

#include "libraries/common/handles.h"
#include "libraries/common/job.h"

namespace softwarp::libraries::cusparse {

inline constexpr Library kLibrary{.not_initialized = CUSPARSE_STATUS_NOT_INITIALIZED,
                                  .invalid_value = CUSPARSE_STATUS_INVALID_VALUE,
                                  .out_of_memory = CUSPARSE_STATUS_ALLOC_FAILED,
                                  .not_supported = CUSPARSE_STATUS_NOT_SUPPORTED,
                                  .execution_failed = CUSPARSE_STATUS_EXECUTION_FAILED,
                                  .internal_error = CUSPARSE_STATUS_INTERNAL_ERROR};

// As cuSPARSE does, these say why they refuse: with "invalid value", and with "not supported".
void check(bool condition, const char* mistake, int status = CUSPARSE_STATUS_INVALID_VALUE);
inline void check_support(bool condition, const char* limit) {
  check(condition, limit, CUSPARSE_STATUS_NOT_SUPPORTED);
}

inline constexpr char kWrongTypes[] = "cuSPARSE has no such combination of types";
inline constexpr char kWrongSizes[] = "the sizes of the operands do not match";
inline constexpr char kWrongBatches[] = "all matrices must have the same batch count";
inline constexpr char kWrongAlgorithm[] = "there is no such algorithm for this format";

// A scalar of any type.
using Number = Scalar<ComplexDouble>;

struct Context {
  Number scalar(Job& job, const char* name, const void* pointer, cudaDataType type) const {
    require(pointer != nullptr);
    return job.scalar<ComplexDouble>(name, pointer, has_device_pointers, type);
  }

  // Submits a body that returns a number, which goes where the pointer mode says.
  template <class Body>
  void submit_for(void* result, cudaDataType type, Job& job, Body body) const {
    require(result != nullptr);
    if (!has_device_pointers) require_host_pointer(result);
    void* const to =
        has_device_pointers ? job.writes("result", result, vector(1).of(type)) : result;
    Job::Body storing = [=](Accesses& late) { store(type, to, ComplexDouble(body(late))); };
    has_device_pointers ? job.submit(stream, storing) : job.submit_and_wait(stream, storing);
  }

  cudaStream_t stream = nullptr;
  bool has_device_pointers = false;
};

Context context(cusparseHandle_t handle, int status = CUSPARSE_STATUS_INVALID_VALUE);

template <class T>
std::shared_ptr<T> descriptor(const void* handle) {
  auto found = Handles<T>::find(handle);
  check(found != nullptr, "a descriptor is null, destroyed, or of another kind");
  return found;
}

template <class T, class Handle>
void create(Handle* handle) {
  require_host_pointer(handle);
  *handle = Handles<T>::template make<Handle>();
}

template <class T>
void destroy(const void* handle) {
  require(handle == nullptr || Handles<T>::remove(handle) != nullptr);
}

// We use no buffer of the program's. Some programs take a size of 0 for a failure.
inline constexpr int kBufferSize = 128;

// Most routines have three calls, with the same arguments but for the last.
enum class Step : uint8_t { Size, Prepare, Run };

struct Op {
  bool transposes = false, conjugates = false;
};

Op op_of(int operation);
// The generic API takes no conjugate of real numbers.
Op op_of(int operation, cudaDataType type);

inline bool is_standard(cudaDataType type) {
  return with_float_type(type, [](auto) {});
}

// `visit(T{})` for double or its complex form. All but the products with dense matrices compute in
// these, whatever is stored.
template <class Visit>
auto with_wide_type(cudaDataType type, const Visit& visit) {
  return is_complex(type) ? visit(ComplexDouble{}) : visit(double{});
}

template <class T>
T value_as(ComplexDouble value) {
  if constexpr (kIsComplex<T>) {
    return T(value);
  } else {
    return static_cast<T>(value.real());
  }
}

}  // namespace softwarp::libraries::cusparse
