#include "device/stream/event.h"

#include <chrono>

#include "device/stream/stream_context.h"

namespace softwarp::device {

int64_t now_in_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Event::record_in(Stream& stream) {
  Recording recording;
  if ((flags_ & CU_EVENT_DISABLE_TIMING) != 0) {
    recording.milestone = stream.mark();
  } else {
    recording.time = std::make_shared<std::atomic<int64_t>>(0);
    stream.submit(internal_operation(
        [time = recording.time](const Execution&) { *time = now_in_nanoseconds(); }));
    recording.milestone = stream.tail();
  }
  if (stream_observer != nullptr) {
    stream_observer->event_recorded(this, {stream.id(), recording.milestone.sequence});
  }
  set_recording(std::move(recording));
}

void Event::hold_back(Stream& stream) {
  require(captured() == nullptr);
  stream.wait(recording().milestone, Ordering::Event);
}

void Event::refuse_if_captured() const {
  if (const auto place = captured()) {
    if (const auto capture = place->capture.lock()) {
      capture->invalidate();
      fail(CUDA_ERROR_CAPTURED_EVENT);
    }
    fail(CUDA_ERROR_INVALID_VALUE);  // its capture has ended
  }
  check_unsafe_call();
}

bool Event::query() {
  refuse_if_captured();
  const Milestone milestone = recording().milestone;
  if (!milestone.poll()) return false;
  milestone.report_seen();
  context_.after_waiting();
  return true;
}

void Event::synchronize() {
  refuse_if_captured();
  const Milestone milestone = recording().milestone;
  milestone.wait();
  milestone.report_seen();
  context_.after_waiting();
}

Recording Event::recording() const {
  const std::lock_guard lock(mutex_);
  return recording_;
}

void Event::set_recording(Recording recording) {
  const std::lock_guard lock(mutex_);
  recording_ = std::move(recording);
  captured_ = nullptr;
}

std::shared_ptr<CapturedEvent> Event::captured() const {
  const std::lock_guard lock(mutex_);
  return captured_;
}

void Event::set_captured(std::shared_ptr<CapturedEvent> captured) {
  const std::lock_guard lock(mutex_);
  captured_ = std::move(captured);
}

std::optional<float> elapsed_milliseconds(Event& start, Event& end) {
  const Recording first = start.recording();
  const Recording second = end.recording();
  require(first.time && second.time && &start.context() == &end.context(),
          CUDA_ERROR_INVALID_HANDLE);
  if (!first.milestone.poll() || !second.milestone.poll()) return std::nullopt;
  first.milestone.report_seen();
  second.milestone.report_seen();
  return static_cast<float>(static_cast<double>(*second.time - *first.time) / 1e6);
}

}  // namespace softwarp::device
