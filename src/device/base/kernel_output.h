// What kernels print. As on a GPU, it appears when the host waits for the device, or a while after
// the kernel has ended, and so after what the host prints right behind the launch.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>

namespace softwarp::device {

inline constexpr std::chrono::milliseconds kOutputDelay{50};

class KernelOutput {
 public:
  // Beyond `capacity` bytes the oldest text is lost.
  void print(std::string_view text, uint64_t capacity);
  void print_assertion(std::string_view text);
  void flush();
  // Flushes text that has waited for kOutputDelay.
  void flush_if_overdue();

  bool has_been_used() const { return has_been_used_; }
  void reset() { has_been_used_ = false; }

 private:
  void set_pending();

  std::mutex mutex_;
  std::atomic<std::chrono::steady_clock::time_point> pending_since_;
  std::deque<std::string> texts_;
  uint64_t size_ = 0;
  std::string assertions_;
  std::atomic<bool> is_pending_{false};
  std::atomic<bool> has_been_used_{false};
};

}  // namespace softwarp::device
