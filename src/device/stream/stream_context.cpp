#include "device/stream/stream_context.h"

#include <algorithm>
#include <utility>

#include "device/base/handles.h"
#include "device/base/process.h"
#include "support/per_thread.h"

namespace softwarp::device {
namespace {

// The per-thread default streams of one host thread, by the id of their context.
struct ThreadStreams {
  std::map<uint64_t, std::shared_ptr<Stream>> streams;

  ~ThreadStreams() {
    if (is_forked_child()) return;
    for (const auto& [id, stream] : streams) stream->context().destroy_stream(*stream);
  }
};

bool belongs_to(const Stream& stream, const std::shared_ptr<GreenContext>& green) {
  return green == nullptr || stream.green_context == green ||
         (stream.green_context == nullptr && stream.kind() != Stream::Kind::NonBlocking);
}

}  // namespace

StreamContext::StreamContext(Device& device)
    : ContextState(device),
      legacy_stream_(std::make_shared<Stream>(*this, Stream::Kind::Legacy, 0)) {}

std::shared_ptr<Stream> StreamContext::create_stream(Stream::Kind kind, int priority,
                                                     std::shared_ptr<GreenContext> green) {
  auto stream = std::make_shared<Stream>(*this, kind, priority);
  stream->green_context = std::move(green);
  Handles<Stream>::add(stream);
  const std::lock_guard lock(mutex_);
  streams_.emplace(stream->id(), stream);
  if (kind == Stream::Kind::Blocking) has_blocking_streams_ = true;
  for (const Hold& hold : holds_) {
    if (belongs_to(*stream, hold.green)) stream->wait(hold.milestone, Ordering::Event);
  }
  return stream;
}

void StreamContext::hold_back(const Milestone& milestone,
                              const std::shared_ptr<GreenContext>& green) {
  {
    const std::lock_guard lock(mutex_);
    std::erase_if(holds_, [](const Hold& hold) { return hold.milestone.is_reached(); });
    holds_.push_back({milestone, green});
  }
  legacy_stream_->wait(milestone, Ordering::Event);
  for (const auto& stream : created_streams()) {
    if (belongs_to(*stream, green)) stream->wait(milestone, Ordering::Event);
  }
}

void StreamContext::destroy_stream(Stream& stream) {
  const auto owner = Handles<Stream>::remove(&stream);
  if (owner == nullptr) return;
  if (const auto capture = stream.capture()) capture->leave(stream);
  stream.is_destroyed = true;
  const std::lock_guard lock(mutex_);
  streams_.erase(stream.id());
}

void StreamContext::destroy_streams() {
  for (const auto& stream : created_streams()) destroy_stream(*stream);
}

std::shared_ptr<Stream> StreamContext::per_thread_stream() {
  std::shared_ptr<Stream>& stream = per_thread<ThreadStreams>().streams[id()];
  if (stream == nullptr) stream = create_stream(Stream::Kind::Blocking);
  return stream;
}

std::vector<std::shared_ptr<Stream>> StreamContext::created_streams() {
  const std::lock_guard lock(mutex_);
  std::vector<std::shared_ptr<Stream>> all;
  for (const auto& [id, stream] : streams_) all.push_back(stream);
  return all;
}

std::vector<Milestone> StreamContext::tails_of_blocking_streams() {
  if (!has_blocking_streams_.load(std::memory_order_acquire)) return {};
  std::vector<Milestone> tails = busy_streams_.tails();
  std::erase_if(tails,
                [](const auto& tail) { return tail.stream->kind() != Stream::Kind::Blocking; });
  return tails;
}

void StreamContext::refuse_if_capturing() const {
  for (const auto& stream : capturing_streams(*this)) stream->refuse_if_capturing();
}

void StreamContext::drain() {
  const std::vector<Milestone> tails = busy_streams_.tails();
  for (const Milestone& tail : tails) {
    tail.wait();
    tail.report_seen();
  }
  busy_streams_.forget_destroyed(tails);
}

bool StreamContext::is_idle() {
  return std::ranges::all_of(busy_streams_.tails(), &Milestone::is_reached);
}

void StreamContext::after_queued_work(const std::function<void(Stream&)>& submit,
                                      const std::shared_ptr<GreenContext>& green) {
  const auto gatherer = create_stream(Stream::Kind::NonBlocking, 0, green);
  for (const Milestone& tail : busy_streams_.tails()) {
    if (belongs_to(*tail.stream, green)) gatherer->wait(tail, Ordering::Other);
  }
  try {
    submit(*gatherer);
  } catch (...) {
    destroy_stream(*gatherer);
    throw;
  }
  destroy_stream(*gatherer);
}

void StreamContext::synchronize() {
  refuse_if_capturing();
  drain();
  after_waiting();
}

}  // namespace softwarp::device
