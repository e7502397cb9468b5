// What a stream does with its work while a graph is being captured from it.
#pragma once

#include <memory>

#include "device/stream/operation.h"

namespace softwarp::device {

class Event;
class Stream;

// Stream::set_capture attaches one. Streams, events and contexts refuse what capture forbids
// (waiting, querying, using the legacy stream beside it), and call invalidate() when they do.
class Capture {
 public:
  virtual ~Capture() = default;

  // Instead of queueing.
  virtual void add(Stream& stream, Operation operation) = 0;
  // Instead of recording. The capture keeps what it needs with Event::set_captured.
  virtual void record(Stream& stream, const std::shared_ptr<Event>& event, bool is_external) = 0;
  // Called on the stream's capture or, if it has none, on the one that the event was recorded in.
  virtual void wait(Stream& stream, const std::shared_ptr<Event>& event, bool is_external) = 0;
  virtual void invalidate() = 0;
  // The stream is being destroyed. If the capture began in it, the capture ends.
  virtual void leave(Stream& stream) = 0;
  // Whether this capture's mode, and the calling thread's, forbid calls such as cudaMalloc.
  virtual bool forbids_unsafe_calls() const = 0;
};

// An event's place in a capture. A capture derives from this to hold its nodes.
struct CapturedEvent {
  virtual ~CapturedEvent() = default;
  std::weak_ptr<Capture> capture;
};

// Fails, and invalidates the capture, if one forbids the calling thread such calls.
void check_unsafe_call();

}  // namespace softwarp::device
