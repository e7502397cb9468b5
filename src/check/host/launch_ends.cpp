#include "check/host/launch_ends.h"

#include <cuda.h>
#include <fmt/core.h>

#include <algorithm>

#include "device/base/error_names.h"
#include "support/last_said.h"
#include "support/source_names.h"
#include "support/text.h"

namespace softwarp::check {
namespace {

constexpr size_t kLongestName = 80;

uint64_t identity_of(std::string_view text) { return std::hash<std::string_view>()(text); }

bool is_about_code(int error) {
  return error == CUDA_ERROR_NOT_SUPPORTED || error == CUDA_ERROR_NO_BINARY_FOR_GPU ||
         error == CUDA_ERROR_INVALID_PTX || error == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
         error == CUDA_ERROR_INVALID_IMAGE;
}

}  // namespace

Finding describe_fault(const engine::Fault& fault) {
  using enum engine::FaultKind;
  Finding finding{
      Kind::KernelFault, fault.message,
      "The rest of the kernel, and the work after it, did not run: mend this, and check "
      "again."};
  finding.is_explained = fault.kind == IllegalAddress || fault.kind == MisalignedAddress ||
                         fault.kind == Deadlock || fault.kind == TensorMemoryLeak;
  if (fault.kind == Unsupported) finding.kind = Kind::Unsupported;
  if (fault.kind == Timeout) {
    finding.kind = Kind::Timeout;
    finding.fix = "If the kernel does end, allow it more time: checking slows it.";
  }
  return finding;
}

// Whether the program notices makes no difference: the kernel was not checked.
void LaunchEnds::call_failed(const device::ApiCall& call, int error) {
  const std::string_view name = call.name;
  const bool launches = contains(name, "Launch") || contains(name, "GraphAddKernelNode");
  if (!launches || !is_about_code(error)) return;
  const Stack* stack = capture_stack(call.return_address);
  const std::string cause = last_said();
  journal_.note({Kind::Unsupported, reinterpret_cast<uintptr_t>(stack), identity_of(cause)}, [&] {
    return Finding{
        .message = fmt::format("a kernel did not run, as its launch failed with {}{}{}",
                               device::runtime_error(error).runtime_name, cause.empty() ? "" : ": ",
                               std::string_view(cause).substr(0, cause.find_last_not_of('.') + 1)),
        .fix =
            "Build it in a form that runs here, or give --ignore unsupported to pass without it.",
        .places = {host_place("launched", stack)}};
  });
}

void LaunchEnds::queued(device::Position position, std::string_view name,
                        const Operation& operation) {
  const Cause cause{Kind::Unfinished, identity_of(name),
                    reinterpret_cast<uintptr_t>(operation.stack)};
  const std::atomic_ref<uint32_t> count = journal_.live_count(cause, [&] {
    const std::string kernel = function_name(std::string(name));
    return Finding{
        .message = fmt::format("the process ended before {} had, so it was not checked",
                               shortened_function(kernel, kLongestName)),
        .fix = "Let the kernel end, and call cudaDeviceSynchronize() before the program exits.",
        .places = {host_place("launched", operation.stack), {.role = "cut off", .kernel = kernel}}};
  });
  const std::scoped_lock lock(mutex_);
  ++count;
  queued_[position.stream].push_back({position.sequence, count});
}

void LaunchEnds::ended(device::Position position) {
  const std::scoped_lock lock(mutex_);
  const auto stream = queued_.find(position.stream);
  if (stream == queued_.end()) return;
  std::deque<Queued>& queue = stream->second;
  for (; !queue.empty() && queue.front().sequence <= position.sequence; queue.pop_front())
    --queue.front().count;
  if (queue.empty()) queued_.erase(stream);
}

void LaunchEnds::failed(std::string_view message, const Stack* queued_at) {
  journal_.note({Kind::KernelFault, reinterpret_cast<uintptr_t>(queued_at)}, [&] {
    return Finding{.message = message.empty() ? "work on the device failed" : std::string(message),
                   .fix = "The work after it was skipped: mend this, and check again.",
                   .places = {host_place("queued", queued_at)},
                   .is_explained = true};
  });
  forget_queued();
}

void LaunchEnds::forget_queued() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [stream, queue] : queued_)
    for (const Queued& launch : queue) --launch.count;
  queued_.clear();
}

void LaunchEnds::keep_queued() {
  const std::scoped_lock lock(mutex_);
  queued_.clear();
}

}  // namespace softwarp::check
