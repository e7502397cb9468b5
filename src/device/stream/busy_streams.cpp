#include "device/stream/busy_streams.h"

#include <unordered_set>

#include "device/stream/observer.h"
#include "device/stream/order_observer.h"

namespace softwarp::device {

void BusyStreams::add(Stream& stream) {
  if (stream.is_listed_as_busy_) return;
  const std::lock_guard lock(mutex_);
  if (stream.is_listed_as_busy_) return;
  if (streams_.size() > 2 * size_after_dropping_) drop_idle();
  streams_.push_back(stream.shared_from_this());
  stream.is_listed_as_busy_ = true;
}

void BusyStreams::drop_idle() {
  if (stream_observer != nullptr) return;
  std::erase_if(streams_, [](const std::shared_ptr<Stream>& stream) {
    if (!stream->is_idle()) return false;
    // Work that comes now either shows in the second look, or finds the stream unlisted.
    stream->is_listed_as_busy_ = false;
    if (stream->is_idle()) return true;
    stream->is_listed_as_busy_ = true;
    return false;
  });
  size_after_dropping_ = streams_.size();
}

std::vector<Milestone> BusyStreams::tails() {
  const std::lock_guard lock(mutex_);
  drop_idle();
  std::vector<Milestone> ends;
  ends.reserve(streams_.size());
  for (const auto& stream : streams_) ends.push_back(stream->tail());
  return ends;
}

void BusyStreams::forget_destroyed(const std::vector<Milestone>& seen) {
  if (stream_observer == nullptr) return;
  std::unordered_set<const Stream*> gone;
  for (const auto& [stream, sequence] : seen) {
    if (!stream->is_destroyed || stream->tail().sequence != sequence) continue;
    gone.insert(stream.get());
    if (order_observer != nullptr) order_observer->stream_forgotten({stream->id(), sequence});
  }
  const std::lock_guard lock(mutex_);
  std::erase_if(streams_, [&](const auto& stream) { return gone.contains(stream.get()); });
}

}  // namespace softwarp::device
