#include "check/host/failed_calls.h"

#include <cuda.h>
#include <fmt/core.h>
#include <pthread.h>

#include <string_view>

#include "check/host/stack.h"
#include "device/base/error_names.h"
#include "support/last_said.h"

namespace softwarp::check {

void FailedCalls::failed(const device::ApiCall& call, int error) {
  const std::string_view name = call.name;
  // These are answers, and not failures.
  if (error == CUDA_ERROR_NOT_READY || error == CUDA_ERROR_DEINITIALIZED ||
      error == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED || name == "cudaGetLastError" ||
      name == "cudaPeekAtLastError") {
    return;
  }
  const Stack* stack = capture_stack(call.return_address);
  const Cause cause{Kind::ApiError, reinterpret_cast<uintptr_t>(stack),
                    static_cast<uint64_t>(error)};
  journal_.note(cause, [&] {
    const bool is_launch = name.find("LaunchKernel") != std::string_view::npos;
    const char* error_name = call.is_runtime ? nullptr : device::driver_error(error).driver_name;
    if (error_name == nullptr) error_name = device::runtime_error(error).runtime_name;
    Finding finding;
    finding.message = fmt::format("{} failed with {}, and the program never looked",
                                  is_launch ? "a kernel's launch" : name, error_name);
    if (const std::string_view reason = last_said(); !reason.empty())
      finding.message += fmt::format(": {}", reason.substr(0, reason.find_last_not_of('.') + 1));
    finding.fix = is_launch ? "Call cudaGetLastError() after the launch, and stop if it fails."
                            : "Check the status that the call returns.";
    finding.places.push_back(host_place("called", stack));
    finding.error = error;
    return finding;
  });
  const std::scoped_lock lock(mutex_);
  ++unread_[pthread_self()][cause];
}

void FailedCalls::last_error_read() {
  const std::scoped_lock lock(mutex_);
  const auto node = unread_.extract(pthread_self());
  if (node.empty()) return;
  for (const auto& [cause, count] : node.mapped()) journal_.withdraw(cause, count);
  journal_.write_counts();
}

}  // namespace softwarp::check
