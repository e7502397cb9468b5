// The streams of a context that may have work, so that waiting for all costs nothing for idle ones.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "device/stream/stream.h"

namespace softwarp::device {

// An observer has to hear of an order or a wait however soon the work was done. So with one, a
// stream stays here until it is destroyed and the host has waited for it.
class BusyStreams {
 public:
  // Call it after the work is counted in the stream's tail.
  void add(Stream& stream);
  // The ends of their work.
  std::vector<Milestone> tails();
  // The host has waited for these.
  void forget_destroyed(const std::vector<Milestone>& seen);

 private:
  void drop_idle();

  std::mutex mutex_;
  std::vector<std::shared_ptr<Stream>> streams_;
  size_t size_after_dropping_ = 0;
};

}  // namespace softwarp::device
