// The functions of the refusing libraries whose result is no status, so that one would mislead.
#include <sys/types.h>

#include <cstdio>

#include "libraries/common/entry.h"

namespace softwarp::libraries::refusing {
namespace {

constexpr char kReason[] = "not supported: Softwarp does not implement this library";

template <class Result>
Result refuse(const char* name, Result result) {
  softwarp_missing_from_library(name, "", 0);
  return result;
}

}  // namespace

#define SOFTWARP_REFUSE(type, name, result) \
  SOFTWARP_PLAIN_ENTRY(type, name) { return refuse<type>(#name, result); }

// Clients compare cuDNN's version with that of their headers before they ask whether to use it,
// and accept a later minor one.
constexpr int kCudnnVersion[] = {9, 99, 0};
SOFTWARP_PLAIN_ENTRY(size_t, cudnnGetVersion) {
  return kCudnnVersion[0] * 10000 + kCudnnVersion[1] * 100;
}
SOFTWARP_PLAIN_ENTRY(int, cudnnGetProperty, unsigned which, int* value) {
  constexpr int kBadParameter = 2000;
  if (which > 2 || value == nullptr) return kBadParameter;
  *value = kCudnnVersion[which];
  return 0;
}
SOFTWARP_PLAIN_ENTRY(size_t, cudnnGetCudartVersion) { return CUDA_VERSION; }
SOFTWARP_REFUSE(size_t, cudnnGetMaxDeviceVersion, 0)
SOFTWARP_PLAIN_ENTRY(const char*, cudnnGetErrorString, int status) {
  return status == 0 ? "CUDNN_STATUS_SUCCESS" : "CUDNN_STATUS_NOT_SUPPORTED";
}
SOFTWARP_PLAIN_ENTRY(void, cudnnGetLastErrorString, char* message, size_t size) {
  if (message != nullptr) std::snprintf(message, size, "%s", kReason);
}

SOFTWARP_PLAIN_ENTRY(int, cuptiGetResultString, int status, const char** text) {
  if (text != nullptr) *text = status == 0 ? "CUPTI_SUCCESS" : "CUPTI_ERROR_NOT_SUPPORTED";
  return text == nullptr;
}
SOFTWARP_PLAIN_ENTRY(int, cuptiGetErrorMessage, int, const char** text) {
  if (text != nullptr) *text = kReason;
  return text == nullptr;
}

SOFTWARP_PLAIN_ENTRY(const char*, cusparseLtGetErrorName) {
  return "CUSPARSE_STATUS_NOT_SUPPORTED";
}
SOFTWARP_PLAIN_ENTRY(const char*, cusparseLtGetErrorString) { return kReason; }

SOFTWARP_REFUSE(ssize_t, cuFileRead, -1)
SOFTWARP_REFUSE(ssize_t, cuFileReadv, -1)
SOFTWARP_REFUSE(ssize_t, cuFileWrite, -1)
SOFTWARP_REFUSE(ssize_t, cuFileWritev, -1)
SOFTWARP_REFUSE(long, cuFileUseCount, 0)

SOFTWARP_REFUSE(void*, nvshmem_align, nullptr)
SOFTWARP_REFUSE(void*, nvshmem_calloc, nullptr)
SOFTWARP_REFUSE(void*, nvshmem_malloc, nullptr)
SOFTWARP_REFUSE(void*, nvshmem_ptr, nullptr)
SOFTWARP_REFUSE(void*, nvshmemx_buffer_register_symmetric, nullptr)
SOFTWARP_REFUSE(void*, nvshmemx_buffer_register_symmetric_at_preferred_address, nullptr)
SOFTWARP_REFUSE(void*, nvshmemx_mc_ptr, nullptr)
SOFTWARP_REFUSE(int, nvshmem_my_pe, -1)
SOFTWARP_REFUSE(int, nvshmem_n_pes, -1)
SOFTWARP_REFUSE(int, nvshmem_team_my_pe, -1)
SOFTWARP_REFUSE(int, nvshmem_team_n_pes, -1)
// 0 is "not initialised".
SOFTWARP_PLAIN_ENTRY(int, nvshmemid_init_status) { return 0; }
SOFTWARP_PLAIN_ENTRY(int, nvshmemx_init_status) { return 0; }

}  // namespace softwarp::libraries::refusing
