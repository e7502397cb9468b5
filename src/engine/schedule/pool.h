// The threads that help with every launch.
#pragma once

#include <atomic>
#include <cstdint>

namespace softwarp::engine {

class SharedJob {
 public:
  virtual ~SharedJob() = default;

  // Takes parts of the job until none is left. Called on many threads at once; the owner is 0.
  virtual void work(uint32_t thread) noexcept = 0;

  // Works on the job with whichever of the pool's threads are awake, and returns when it is done.
  void share();
  // Also calls those that sleep, which costs a system call.
  static void wake_pool();

 private:
  friend class Pool;
  std::atomic<uint32_t> helpers_ = 0;
  int owners_cpu_ = -1;
};

}  // namespace softwarp::engine
