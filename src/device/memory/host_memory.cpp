#include "device/memory/host_memory.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <thread>

#include "device/base/context_state.h"
#include "support/host/limits.h"
#include "support/thread.h"

namespace softwarp::device {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;

void stop_all_work(uint64_t used) {
  const std::string message = fmt::format(
      "the host is out of memory: this program has touched {} MiB, and device memory is the "
      "host's. "
      "Use smaller data, or let the program see a smaller GPU with --memory-limit {}M.",
      used / kMiB, used / kMiB / 2);
  for (ContextState* context : all_active<ContextState>())
    context->set_fault(CUDA_ERROR_OUT_OF_MEMORY, message);
}

// It looks more often the less is left. A shortage that other processes cause is not its business.
[[noreturn]] void keep_watch() {
  constexpr uint64_t kMostTouchedPerMillisecond = 32 * kMiB;
  const uint64_t reserve = std::min(host_memory_size() / 16, 256 * kMiB);
  const uint64_t limit = host::memory_limit();
  for (uint64_t before = 0;;) {
    const uint64_t used = host::resident_memory();
    const uint64_t left = std::min(host::available_memory(), limit - std::min(used, limit));
    if (left < reserve && used > host_memory_size() / 2 && used > before) stop_all_work(used);
    before = used;
    std::this_thread::sleep_for(std::chrono::milliseconds(
        std::clamp<uint64_t>(left / kMostTouchedPerMillisecond, 5, 1000)));
  }
}

}  // namespace

uint64_t host_memory_size() {
  static const uint64_t size = std::min(host::physical_memory(), host::memory_limit());
  return size;
}

void guard_host_memory() {
  [[maybe_unused]] static const bool is_watching = start_thread("softwarp-memory", keep_watch);
}

}  // namespace softwarp::device
