#include "libraries/cusparse/library.h"

#include <array>

namespace softwarp::libraries::cusparse {
namespace {

struct StatusText {
  const char *name, *meaning;
};

StatusText text_of(unsigned status) {
  static constexpr StatusText kTexts[] = {
      {"CUSPARSE_STATUS_SUCCESS", "success"},
      {"CUSPARSE_STATUS_NOT_INITIALIZED", "initialization error"},
      {"CUSPARSE_STATUS_ALLOC_FAILED", "out of memory"},
      {"CUSPARSE_STATUS_INVALID_VALUE", "invalid value"},
      {"CUSPARSE_STATUS_ARCH_MISMATCH", "architecture mismatch"},
      {"CUSPARSE_STATUS_MAPPING_ERROR", "texture memory mapping error"},
      {"CUSPARSE_STATUS_EXECUTION_FAILED", "kernel launch failure"},
      {"CUSPARSE_STATUS_INTERNAL_ERROR", "internal error"},
      {"CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED", "matrix type not supported"},
      {"CUSPARSE_STATUS_ZERO_PIVOT", "zero pivot"},
      {"CUSPARSE_STATUS_NOT_SUPPORTED", "operation not supported"},
      {"CUSPARSE_STATUS_INSUFFICIENT_RESOURCES", "insufficient resources"},
      {"unrecognized error code", "unrecognized error code"}};
  return kTexts[std::min<size_t>(status, std::size(kTexts) - 1)];
}

}  // namespace

void check(bool condition, const char* mistake, int status) {
  if (condition) return;
  api::services::complain(mistake);
  fail(status);
}

Context context(cusparseHandle_t handle, int status) {
  return *Handles<Context>::get(handle, status);
}

Op op_of(int operation) {
  check(operation >= 0 && operation <= CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE,
        "there is no such cusparseOperation_t");
  return {operation != CUSPARSE_OPERATION_NON_TRANSPOSE,
          operation == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE};
}

Op op_of(int operation, cudaDataType type) {
  const Op op = op_of(operation);
  check(!op.conjugates || is_complex(type), "only a complex matrix has a conjugate transpose");
  return op;
}

SOFTWARP_PLAIN_ENTRY(const char*, cusparseGetErrorName, int status) { return text_of(status).name; }

SOFTWARP_PLAIN_ENTRY(const char*, cusparseGetErrorString, int status) {
  return text_of(status).meaning;
}

SOFTWARP_ENTRY(cusparseGetVersion, cusparseHandle_t, int* version) {
  out(version) = CUSPARSE_VERSION;
}

SOFTWARP_ENTRY(cusparseGetProperty, unsigned type, int* value) {
  require(type <= PATCH_LEVEL);
  out(value) = std::array{CUSPARSE_VER_MAJOR, CUSPARSE_VER_MINOR, CUSPARSE_VER_PATCH}[type];
}

SOFTWARP_ENTRY(cusparseCreate, cusparseHandle_t* handle) {
  api::services::current_device();
  create<Context>(handle);
}

SOFTWARP_ENTRY_AS(cusparseDestroy, destroy<Context>);

SOFTWARP_ENTRY(cusparseSetStream, cusparseHandle_t handle, cudaStream_t stream) {
  descriptor<Context>(handle)->stream = stream;
}

SOFTWARP_ENTRY(cusparseGetStream, cusparseHandle_t handle, cudaStream_t* stream) {
  out(stream) = context(handle).stream;
}

SOFTWARP_ENTRY(cusparseSetPointerMode, cusparseHandle_t handle, unsigned mode) {
  require(mode <= CUSPARSE_POINTER_MODE_DEVICE);
  descriptor<Context>(handle)->has_device_pointers = mode == CUSPARSE_POINTER_MODE_DEVICE;
}

SOFTWARP_ENTRY(cusparseGetPointerMode, cusparseHandle_t handle, int* mode) {
  out(mode) = context(handle).has_device_pointers;
}

}  // namespace softwarp::libraries::cusparse
