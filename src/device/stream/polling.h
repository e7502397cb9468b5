// Waits that may have to be given up.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "device/stream/stream_context.h"
#include "device/stream/stream_shuffler.h"

namespace softwarp::device {

// True once `holds()`, and false if the context is cancelled first. The host passes no position.
template <class Condition>
bool poll_until(const StreamContext& context, Position position, Condition holds) {
  using std::chrono::microseconds;
  constexpr microseconds kLongestPause{500};
  if (holds()) return true;
  if (StreamShuffler* shuffler = StreamShuffler::instance()) shuffler->step_aside(position.stream);
  for (microseconds pause{10}; !context.cancelled(); pause = std::min(2 * pause, kLongestPause)) {
    std::this_thread::sleep_for(pause);
    if (holds()) return true;
  }
  return false;
}

// As StreamContext::drain, for work that may never end.
inline void drain_until(StreamContext& context, std::chrono::steady_clock::time_point deadline) {
  for (const Milestone& tail : context.busy_streams().tails()) {
    while (!tail.poll() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

}  // namespace softwarp::device
