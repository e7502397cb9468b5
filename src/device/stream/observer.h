// What the device reports about operations and their order. A part of device/observer.h.
#pragma once

#include <cstdint>
#include <string_view>

#include "device/memory/observer.h"
#include "device/stream/operation.h"

namespace softwarp::device {

enum class Ordering : uint8_t { Event, LegacyStream, Other };

class StreamObserver : public MemoryObserver {
 public:
  // A copy or fill that was refused for its pointers, and so is never queued.
  virtual void refused(const Operation&) {}

  // The order of work, on the program's threads. A stream's own operations are in order.
  // Reported before the work can start, with the stream locked: don't call into the stream.
  virtual void enqueued(Position, const Operation&) {}
  // What `stream` is given from now on starts after `earlier`, even if that is already done.
  virtual void ordered(Position /*earlier*/, uint64_t /*stream*/, Ordering) {}
  // An event was recorded: it stands for `position` and all that is ordered before it.
  virtual void event_recorded(const void* /*event*/, Position) {}
  // This host thread has learnt, by waiting or by asking, that `position` is done.
  virtual void host_saw(Position) {}

  // On the thread that does the work. The nodes in a conditional node share its position.
  virtual void work_began(Position, const Operation&) {}
  virtual void work_ended(Position, const Operation&) {}
  // A library call has declared one more region.
  virtual void touched(const Operation&, const Region&) {}
  // The body has thrown, or a region is out of reach. This becomes the sticky error.
  virtual void failed(const Operation&, int /*error*/, std::string_view /*message*/) {}
  // An operation is about to write this word for another stream, or has finished waiting for it.
  virtual void signalled(uint64_t /*address*/, uint32_t /*size*/, bool /*writes*/) {}
};

inline StreamObserver* stream_observer = nullptr;

}  // namespace softwarp::device
