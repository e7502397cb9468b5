#include "device/memory/host_memory.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <string>
#include <thread>

#include "device/context.h"
#include "support/thread.h"

namespace softwarp::device {
namespace {

constexpr uint64_t kMiB = uint64_t{1} << 20;

uint64_t limit_of_process() {
  static const uint64_t limit = [] {
    rlimit resident{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_RSS, &resident);
    uint64_t least = resident.rlim_cur;
    for (const char* path :
         {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
      if (uint64_t bytes = 0; std::ifstream(path) >> bytes) least = std::min(least, bytes);
    }
    return least;
  }();
  return limit;
}

// The sum of two of the lines in a file of /proc, or `otherwise` if one is missing.
uint64_t bytes_in(const char* path, std::string_view first, std::string_view second,
                  uint64_t otherwise) {
  std::ifstream file(path);
  uint64_t sum = 0;
  int found = 0;
  for (std::string word; found < 2 && file >> word;) {
    if (uint64_t kibibytes = 0; (word == first || word == second) && file >> kibibytes) {
      sum += kibibytes << 10;
      ++found;
    }
  }
  return found == 2 ? sum : otherwise;
}

void stop_all_work(uint64_t used) {
  const std::string message = fmt::format(
      "the host is out of memory: this program has touched {} MiB, and device memory is the "
      "host's. "
      "Use smaller data, or let the program see a smaller GPU with --memory-limit {}M.",
      used / kMiB, used / kMiB / 2);
  for (Context* context : Context::all_active())
    context->set_fault(CUDA_ERROR_OUT_OF_MEMORY, message);
}

// It looks more often the less is left. A shortage that other processes cause is not its business.
[[noreturn]] void keep_watch() {
  constexpr uint64_t kMostTouchedPerMillisecond = 32 * kMiB;
  const uint64_t reserve = std::min(host_memory_size() / 16, 256 * kMiB);
  for (uint64_t before = 0;;) {
    const uint64_t used = bytes_in("/proc/self/status", "RssAnon:", "RssShmem:", 0);
    const uint64_t left =
        std::min(bytes_in("/proc/meminfo", "MemAvailable:", "SwapFree:", UINT64_MAX),
                 limit_of_process() - std::min(used, limit_of_process()));
    if (left < reserve && used > host_memory_size() / 2 && used > before) stop_all_work(used);
    before = used;
    std::this_thread::sleep_for(std::chrono::milliseconds(
        std::clamp<uint64_t>(left / kMostTouchedPerMillisecond, 5, 1000)));
  }
}

}  // namespace

uint64_t host_memory_size() {
  static const uint64_t size =
      std::min(static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * getpagesize(), limit_of_process());
  return size;
}

void guard_host_memory() {
  [[maybe_unused]] static const bool is_watching = start_thread("softwarp-memory", keep_watch);
}

}  // namespace softwarp::device
