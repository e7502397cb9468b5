// A mark in a stream that the host and other streams can wait for.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "device/stream/stream.h"
#include "device/stream/stream_context.h"

namespace softwarp::device {

// One recording of an event. Recording again makes a new one, and leaves earlier waits alone.
struct Recording {
  Milestone milestone;
  std::shared_ptr<std::atomic<int64_t>> time;  // in nanoseconds, set when reached; null if untimed
};

// An event that other processes record as well overrides the virtual functions.
class Event {
 public:
  Event(StreamContext& context, unsigned flags) : context_(context), flags_(flags) {}
  virtual ~Event() = default;

  StreamContext& context() const { return context_; }
  unsigned flags() const { return flags_; }  // CU_EVENT_*

  // Stream::record and Stream::wait call these when no capture is involved.
  virtual void record_in(Stream& stream);
  virtual void hold_back(Stream& stream);
  virtual bool query();
  virtual void synchronize();

  Recording recording() const;
  void set_recording(Recording recording);
  // Null unless the latest recording was captured.
  std::shared_ptr<CapturedEvent> captured() const;
  void set_captured(std::shared_ptr<CapturedEvent> captured);

 private:
  void refuse_if_captured() const;

  StreamContext& context_;
  const unsigned flags_;
  mutable std::mutex mutex_;
  Recording recording_;
  std::shared_ptr<CapturedEvent> captured_;
};

// The same two calls as operations, which is how graphs hold them.
struct RecordEvent {
  static constexpr auto kKind = OperationKind::RecordEvent;
  void declare(Operation& operation) const { operation.context = &event->context(); }
  void submit_to(Stream& stream) const { stream.record(event); }

  std::shared_ptr<Event> event;
};

struct WaitForEvent {
  static constexpr auto kKind = OperationKind::WaitForEvent;
  void submit_to(Stream& stream) const { stream.wait(event); }

  std::shared_ptr<Event> event;
};

// The clock of events and observers: the host's monotonic one.
int64_t now_in_nanoseconds();

// Nothing while either event is still pending.
std::optional<float> elapsed_milliseconds(Event& start, Event& end);

}  // namespace softwarp::device
