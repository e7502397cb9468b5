// The calls that need no communicator.
#include "libraries/nccl/library.h"

#include <algorithm>
#include <mutex>

namespace softwarp::libraries::nccl {
namespace {

// Programs read it without a lock, so it stays where it is.
char last_error[1024];

}  // namespace

void set_last_error(const std::string& reason) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  last_error[reason.copy(last_error, sizeof last_error - 1)] = '\0';
}

void refuse(const std::string& reason, Result result) {
  api::services::complain(reason);
  set_last_error(reason);
  fail(result);
}

SOFTWARP_ENTRY(ncclGetVersion, int* version) { out(version) = 22809; }

SOFTWARP_PLAIN_ENTRY(const char*, ncclGetErrorString, unsigned result) {
  static constexpr const char* kTexts[] = {
      "no error",
      "unhandled cuda error (run with NCCL_DEBUG=INFO for details)",
      "unhandled system error (run with NCCL_DEBUG=INFO for details)",
      "internal error - please report this issue to the NCCL developers",
      "invalid argument (run with NCCL_DEBUG=WARN for details)",
      "invalid usage (run with NCCL_DEBUG=WARN for details)",
      "remote process exited or there was a network error",
      "NCCL operation in progress",
      "unknown result code"};
  return kTexts[std::min<size_t>(result, std::size(kTexts) - 1)];
}

SOFTWARP_PLAIN_ENTRY(const char*, ncclGetLastError, const void*) { return last_error; }

SOFTWARP_ENTRY(ncclMemAlloc, void** pointer, size_t size) {
  require_host_pointer(pointer);
  *pointer = api::services::allocate(size);
}

SOFTWARP_ENTRY(ncclMemFree, void* pointer) { api::services::release(pointer); }

}  // namespace softwarp::libraries::nccl
