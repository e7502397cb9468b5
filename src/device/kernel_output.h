// What kernels print. As on a GPU, it reaches the terminal only when the host waits for the device.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>

namespace softwarp::device {

class KernelOutput {
 public:
  // Beyond `capacity` bytes the oldest text is lost.
  void print(std::string_view text, uint64_t capacity);
  void print_assertion(std::string_view text);
  void flush();

  bool has_been_used() const { return has_been_used_; }
  void reset() { has_been_used_ = false; }

 private:
  std::mutex mutex_;
  std::deque<std::string> texts_;
  uint64_t size_ = 0;
  std::string assertions_;
  std::atomic<bool> is_pending_{false};
  std::atomic<bool> has_been_used_{false};
};

}  // namespace softwarp::device
