// Compiled loops cannot afford to read the clock, so with a timeout they watch a flag.
#pragma once

#include <atomic>
#include <chrono>

namespace softwarp::engine {

using Clock = std::chrono::steady_clock;

// Sets the flag at that time, if it still exists then. One thread serves all alarms.
class Alarm {
 public:
  Alarm(std::atomic<bool>& flag, Clock::time_point when);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm();

  // Sets the flags of all alarms now.
  static void ring_all();

 private:
  friend class Watchman;
  std::atomic<bool>& flag_;
  Clock::time_point when_;
};

}  // namespace softwarp::engine
