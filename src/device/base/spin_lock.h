// A lock for a few instructions' worth of work, where a system call would cost more than the wait.
#pragma once

#include <sched.h>

#include <atomic>

#include "support/host/cpu.h"

namespace softwarp::device {

class SpinLock {
 public:
  void lock() {
    constexpr int kSpinsBeforeYielding = 200;
    int spins = 0;
    while (is_held_.exchange(true, std::memory_order_acquire)) {
      while (is_held_.load(std::memory_order_relaxed)) {
        if (++spins < kSpinsBeforeYielding) {
          host::relax();
        } else {
          sched_yield();
        }
      }
    }
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_{false};
};

}  // namespace softwarp::device
