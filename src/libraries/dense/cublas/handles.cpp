// cuBLAS's handles and their settings, versions, and the names of statuses.
#include "libraries/common/handles.h"

#include <atomic>

#include "libraries/dense/cublas/api.h"

#include <cublasXt.h>

namespace softwarp::libraries::dense::cublas {
namespace {

struct Handle {
  std::atomic<cudaStream_t> stream = nullptr;
  // All but the first two choose among algorithms, of which we have one.
  std::atomic<int> pointer_mode = 0, math_mode = 0, atomics_mode = 0, sm_count = 0;
  std::atomic<int> emulation = 0, special_values = 0xffff;
  std::atomic<int> mantissa_control = 0, mantissa_bits = 0, mantissa_offset = 0;
};

struct XtHandle {
  std::atomic<int> block_size = 1024, pinning = 0;
  std::atomic<bool> has_devices = false;
};

template <class T = Handle>
std::shared_ptr<T> find(const void* handle) {
  return Handles<T>::get(handle, CUBLAS_STATUS_NOT_INITIALIZED);
}

template <class T, class Public>
void create(Public* handle) {
  require(handle != nullptr, CUBLAS_STATUS_NOT_INITIALIZED);
  try {
    api::services::current_device();
  } catch (const device::Error&) {
    fail(CUBLAS_STATUS_NOT_INITIALIZED);
  }
  *handle = Handles<T>::template make<Public>();
}

template <class T>
void destroy(const void* handle) {
  require(Handles<T>::remove(handle) != nullptr, CUBLAS_STATUS_NOT_INITIALIZED);
}

using Setting = std::atomic<int> Handle::*;

void get(Setting setting, cublasHandle_t handle, int* value) {
  const int now = (*find(handle).*setting);
  out(value) = now;
}

void set(Setting setting, int least, int most, cublasHandle_t handle, int value) {
  const auto found = find(handle);
  require(value >= least && value <= most);
  *found.*setting = value;
}

void get_version(int major, cublasHandle_t, int* version) { out(version) = version_for(major); }

struct Status {
  int code;
  const char* name;
  const char* text;
};
constexpr Status kStatuses[] = {
    {0, "CUBLAS_STATUS_SUCCESS", "success"},
    {1, "CUBLAS_STATUS_NOT_INITIALIZED", "the library was not initialized"},
    {3, "CUBLAS_STATUS_ALLOC_FAILED", "the resource allocation failed"},
    {7, "CUBLAS_STATUS_INVALID_VALUE",
     "an unsupported value or parameter was passed to the function"},
    {8, "CUBLAS_STATUS_ARCH_MISMATCH",
     "the function requires an architectural feature absent from the device"},
    {11, "CUBLAS_STATUS_MAPPING_ERROR", "an access to GPU memory space failed"},
    {13, "CUBLAS_STATUS_EXECUTION_FAILED", "the function failed to launch on the GPU"},
    {14, "CUBLAS_STATUS_INTERNAL_ERROR", "an internal operation failed"},
    {15, "CUBLAS_STATUS_NOT_SUPPORTED", "the requested functionality is not supported"},
    {16, "CUBLAS_STATUS_LICENSE_ERROR", "the license check failed"},
};

Status status_of(int code) {
  for (const Status& status : kStatuses) {
    if (status.code == code) return status;
  }
  return {code, "unrecognized status", "unrecognized status"};
}

}  // namespace

void refuse(std::string_view reason) {
  api::services::complain(reason);
  fail(CUBLAS_STATUS_NOT_SUPPORTED);
}

const char* status_name(int status) { return status_of(status).name; }
const char* status_text(int status) { return status_of(status).text; }

void get_property(int major, libraryPropertyType which, int* value) {
  const int version = version_for(major);
  const int parts[] = {version / 10000, version / 100 % 100, version % 100};
  require(static_cast<unsigned>(which) < std::size(parts));
  out(value) = parts[which];
}

Blas::Blas(cublasHandle_t handle) {
  const auto found = find(handle);
  stream = found->stream;
  has_scalars_on_device = found->pointer_mode == CUBLAS_POINTER_MODE_DEVICE;
  const int math = found->math_mode % CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  allows_tf32 = math == CUBLAS_TF32_TENSOR_OP_MATH || math == CUBLAS_TENSOR_OP_MATH;
}

Blas::Blas(cublasXtContext* handle) {
  require(find<XtHandle>(handle)->has_devices, CUBLAS_STATUS_NOT_INITIALIZED);
  takes_host_memory();
}

Matrix Blas::result(const char* name, void* pointer, Type type, int count, Role role) {
  if (has_scalars_on_device) return use(*this, name, role, pointer, type, vector(count));
  require(pointer != nullptr, CUBLAS_STATUS_MAPPING_ERROR);
  require_host_pointer(pointer);
  has_host_result_ = true;
  return {api::services::host_view(pointer), type, count};
}

void Blas::run(Body body) {
  if (has_host_result_) {
    submit_and_wait(stream, std::move(body), CUBLAS_STATUS_INTERNAL_ERROR);
  } else {
    submit(stream, std::move(body));
  }
}

SOFTWARP_ENTRY_AS(cublasCreate_v2, create<Handle, cublasHandle_t>);
SOFTWARP_ENTRY_AS(cublasDestroy_v2, destroy<Handle>);

SOFTWARP_ENTRY(cublasSetStream_v2, cublasHandle_t handle, cudaStream_t stream) {
  find(handle)->stream = stream;
}
SOFTWARP_ENTRY(cublasGetStream_v2, cublasHandle_t handle, cudaStream_t* stream) {
  const cudaStream_t now = find(handle)->stream;
  out(stream) = now;
}
// We need no work space.
SOFTWARP_ENTRY(cublasSetWorkspace_v2, cublasHandle_t handle, void*, size_t) { find(handle); }

#define SOFTWARP_SETTING(name, member, least, most)                                \
  SOFTWARP_GUARDED_("cublasGet" #name, label_get_##name, softwarp_cublasGet##name, \
                    int(cublasHandle_t, int*), get, &Handle::member);              \
  SOFTWARP_GUARDED_("cublasSet" #name, label_set_##name, softwarp_cublasSet##name, \
                    int(cublasHandle_t, int), set, &Handle::member, least, most)
SOFTWARP_SETTING(PointerMode_v2, pointer_mode, 0, 1);
SOFTWARP_SETTING(AtomicsMode, atomics_mode, 0, 1);
SOFTWARP_SETTING(SmCountTarget, sm_count, 0, 1024);
SOFTWARP_SETTING(EmulationStrategy, emulation, 0, 2);
SOFTWARP_SETTING(EmulationSpecialValuesSupport, special_values, 0, 0xffff);
SOFTWARP_SETTING(FixedPointEmulationMantissaControl, mantissa_control, 0, 1);
SOFTWARP_SETTING(FixedPointEmulationMaxMantissaBitCount, mantissa_bits, 0, INT32_MAX);
SOFTWARP_SETTING(FixedPointEmulationMantissaBitOffset, mantissa_offset, INT32_MIN, INT32_MAX);
SOFTWARP_SETTING(MathMode, math_mode, 0, 31);

SOFTWARP_ENTRY_AS(cublasGetVersion_v2, get_version, 13);
SOFTWARP_ENTRY_AS(cublasGetProperty, get_property, 13);
SOFTWARP_ENTRY(cublasGetVersion_v2_so12, cublasHandle_t handle, int* version) {
  get_version(12, handle, version);
}
SOFTWARP_ENTRY(cublasGetProperty_so12, libraryPropertyType which, int* value) {
  get_property(12, which, value);
}
SOFTWARP_PLAIN_ENTRY(size_t, cublasGetCudartVersion) { return CUDA_VERSION; }
SOFTWARP_PLAIN_ENTRY(size_t, cublasGetCudartVersion_so12) { return 12090; }
SOFTWARP_PLAIN_ENTRY(const char*, cublasGetStatusName, int status) { return status_name(status); }
SOFTWARP_PLAIN_ENTRY(const char*, cublasGetStatusString, int status) { return status_text(status); }

// cuBLASXt spreads a call over GPUs, which here would be the same cores.

SOFTWARP_ENTRY_AS(cublasXtCreate, create<XtHandle, cublasXtHandle_t>);
SOFTWARP_ENTRY_AS(cublasXtDestroy, destroy<XtHandle>);
SOFTWARP_ENTRY(cublasXtDeviceSelect, cublasXtHandle_t handle, int count, const int* devices) {
  const auto found = find<XtHandle>(handle);
  require(count > 0 && devices != nullptr);
  for (int i = 0; i < count; ++i)
    require(devices[i] >= 0 && devices[i] < api::services::device_count());
  found->has_devices = true;
}
SOFTWARP_ENTRY(cublasXtGetNumBoards, int count, const int*, int* boards) { out(boards) = count; }
SOFTWARP_ENTRY(cublasXtMaxBoards, int* boards) { out(boards) = api::services::device_count(); }
SOFTWARP_ENTRY(cublasXtSetBlockDim, cublasXtHandle_t handle, int size) {
  const auto found = find<XtHandle>(handle);
  require(size > 0);
  found->block_size = size;
}
SOFTWARP_ENTRY(cublasXtGetBlockDim, cublasXtHandle_t handle, int* size) {
  out(size) = find<XtHandle>(handle)->block_size;
}
SOFTWARP_ENTRY(cublasXtSetPinningMemMode, cublasXtHandle_t handle, int mode) {
  const auto found = find<XtHandle>(handle);
  require(mode == 0 || mode == 1);
  found->pinning = mode;
}
SOFTWARP_ENTRY(cublasXtGetPinningMemMode, cublasXtHandle_t handle, int* mode) {
  out(mode) = find<XtHandle>(handle)->pinning;
}

}  // namespace softwarp::libraries::dense::cublas
