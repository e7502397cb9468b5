// What each of the host's threads knows to be done: what it has waited for itself, and what others
// had before a lock, or the start or end of a thread, put it after them.
#pragma once

#include <array>
#include <cstdint>
#include <deque>

#include "check/vector_clock.h"
#include "support/host/thread_hooks.h"

namespace softwarp::check {

// It answers for the calling thread. Without the preloaded library, all threads are one.
class HostThreads {
 public:
  HostThreads();

  const VectorClock& known();
  const VectorClock& known_to_any() const { return known_to_any_; }
  void learn(const VectorClock& clock);
  void teach_all(const VectorClock& clock);

 private:
  struct Lane {
    VectorClock known;
    uint32_t tick = 0;
    std::deque<VectorClock> past;  // what it knew at its latest ticks
    std::array<uint32_t, host::kThreadLanes> followed{};
    uint64_t lessons = 0;
  };

  uint32_t own_lane();

  std::array<Lane, host::kThreadLanes> lanes_;
  uint64_t threads_ = 0;
  VectorClock known_to_any_, known_to_all_;
  uint64_t lessons_ = 0;  // that all have been taught
};

// Threads may order each other in ways that we cannot see, but not before a wait has returned. So
// the first few waits of a program with threads last a little longer, and until a thread that
// sleeps has woken. What another thread queues meanwhile surely does not follow them.
void let_other_threads_overtake();

}  // namespace softwarp::check
