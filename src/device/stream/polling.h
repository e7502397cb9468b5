// Waits that may have to be given up.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "device/context.h"
#include "device/stream/stream_shuffler.h"

namespace softwarp::device {

// Returns when `holds()`, or when the context is cancelled. The host passes no position.
template <class Condition>
void poll_until(const Context& context, Position position, Condition holds) {
  using std::chrono::microseconds;
  constexpr microseconds kLongestPause{500};
  if (holds()) return;
  if (StreamShuffler* shuffler = StreamShuffler::instance()) shuffler->step_aside(position.stream);
  for (microseconds pause{10}; !holds() && !context.cancelled();
       pause = std::min(2 * pause, kLongestPause)) {
    std::this_thread::sleep_for(pause);
  }
}

// As Context::drain, for work that may never end.
inline void drain_until(Context& context, std::chrono::steady_clock::time_point deadline) {
  for (const Milestone& tail : context.busy_streams().tails()) {
    while (!tail.poll() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }
}

}  // namespace softwarp::device
