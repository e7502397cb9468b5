#include "device/base/kernel_output.h"

#include <cstdio>

#include "support/message.h"

namespace softwarp::device {

void KernelOutput::print(std::string_view text, uint64_t capacity) {
  const std::lock_guard lock(mutex_);
  has_been_used_ = true;
  if (text.empty()) return;
  set_pending();
  texts_.emplace_back(text);
  size_ += text.size();
  if (size_ <= capacity) return;
  say_once(
      "kernels printed more than the device's buffer holds, and the oldest text is lost, as on a "
      "GPU. Raise cudaLimitPrintfFifoSize, or synchronise more often.");
  for (; size_ > capacity; texts_.pop_front()) size_ -= texts_.front().size();
}

void KernelOutput::print_assertion(std::string_view text) {
  const std::lock_guard lock(mutex_);
  set_pending();
  assertions_ += text;
}

void KernelOutput::set_pending() {
  if (is_pending_) return;
  pending_since_ = std::chrono::steady_clock::now();
  is_pending_ = true;
}

void KernelOutput::flush_if_overdue() {
  if (is_pending_ && std::chrono::steady_clock::now() - pending_since_.load() >= kOutputDelay)
    flush();
}

void KernelOutput::flush() {
  if (!is_pending_.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(mutex_);
  for (const std::string& text : texts_) std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
  std::fwrite(assertions_.data(), 1, assertions_.size(), stderr);
  texts_.clear();
  size_ = 0;
  assertions_.clear();
  is_pending_ = false;
}

}  // namespace softwarp::device
