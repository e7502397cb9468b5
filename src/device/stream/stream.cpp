// The order of a stream's work. executor.cpp runs it.
#include "device/stream/stream.h"

#include <algorithm>
#include <map>
#include <utility>

#include "device/stream/event.h"
#include "device/stream/stream_context.h"
#include "device/stream/stream_shuffler.h"

namespace softwarp::device {
namespace {

std::atomic<uint64_t> last_stream_id{0};

struct Captures {
  std::mutex mutex;
  std::map<uint64_t, std::shared_ptr<Stream>> streams;  // that take part in one, by id
  std::atomic<size_t> count{0};
};

Captures& captures() {
  static auto* const instance = new Captures;
  return *instance;
}

std::vector<std::shared_ptr<Stream>> all_capturing_streams() {
  if (captures().count == 0) return {};
  const std::lock_guard lock(captures().mutex);
  std::vector<std::shared_ptr<Stream>> all;
  for (const auto& [id, stream] : captures().streams) all.push_back(stream);
  return all;
}

}  // namespace

std::vector<std::shared_ptr<Stream>> capturing_streams(const StreamContext& context) {
  auto streams = all_capturing_streams();
  std::erase_if(streams, [&](const auto& stream) { return &stream->context() != &context; });
  return streams;
}

void check_unsafe_call() {
  bool is_forbidden = false;
  for (const auto& stream : all_capturing_streams()) {
    const auto capture = stream->capture();
    if (capture == nullptr || !capture->forbids_unsafe_calls()) continue;
    capture->invalidate();
    is_forbidden = true;
  }
  require(!is_forbidden, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

bool Milestone::is_reached() const { return stream == nullptr || stream->has_finished(sequence); }

bool Milestone::poll() const {
  if (is_reached()) return true;
  if (StreamShuffler* shuffler = StreamShuffler::instance()) shuffler->demand(*this);
  return false;
}

void Milestone::wait() const {
  if (stream != nullptr) stream->wait_until_finished(sequence);
}

void Milestone::report_seen() const {
  if (stream_observer != nullptr && stream != nullptr)
    stream_observer->host_saw({stream->id(), sequence});
}

Stream::Stream(StreamContext& context, Kind kind, int priority)
    : priority(priority), context_(context), kind_(kind), id_(++last_stream_id) {}

Milestone Stream::tail() { return {shared_from_this(), submitted_.load()}; }

// The observer hears of an order even where the earlier work happens to be done.
std::vector<Milestone> Stream::implicit_predecessors() {
  if (kind_ == Kind::Legacy) return context_.tails_of_blocking_streams();
  Stream& legacy = *context_.legacy_stream();
  const bool has_work = stream_observer != nullptr ? legacy.submitted_ != 0 : !legacy.is_idle();
  if (kind_ == Kind::Blocking && has_work) return {legacy.tail()};
  return {};
}

bool Stream::is_clear() {
  return is_idle() && std::ranges::all_of(implicit_predecessors(), &Milestone::is_reached);
}

void Stream::refuse_beside_capture() {
  if (kind_ != Kind::Legacy) return;
  bool is_refused = false;
  for (const auto& other : capturing_streams(context_)) {
    const auto capture = other->capture();
    if (capture == nullptr || other->kind() != Kind::Blocking) continue;
    capture->invalidate();
    is_refused = true;
  }
  require(!is_refused, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

void Stream::refuse_if_capturing() const {
  if (const auto active = capture()) {
    active->invalidate();
    fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
}

void Stream::order_implicitly() {
  refuse_beside_capture();
  for (const Milestone& earlier : implicit_predecessors()) wait(earlier, Ordering::LegacyStream);
}

Milestone Stream::mark() {
  order_implicitly();
  return tail();
}

void Stream::wait(const Milestone& milestone, Ordering reason) {
  if (milestone.stream == nullptr || milestone.stream.get() == this) return;
  if (stream_observer != nullptr) {
    stream_observer->ordered({milestone.stream->id(), milestone.sequence}, id_, reason);
  } else if (milestone.is_reached()) {
    return;
  }
  push(internal_operation([milestone](const Execution&) { milestone.wait(); }), milestone);
}

void Stream::submit(Operation operation) {
  if (const auto active = capture()) {
    if (!operation.can_be_captured()) refuse_if_capturing();
    return active->add(*this, std::move(operation));
  }
  if (operation.acts_when_submitted()) return operation.submit_to(*this);
  if (operation.kind == OperationKind::Empty) return;
  order_implicitly();
  push(std::move(operation));
}

void Stream::submit_and_wait(Operation operation) {
  const uint64_t sequence = perform(std::move(operation));
  if (stream_observer != nullptr) stream_observer->host_saw({id_, sequence});
  context_.after_waiting();
}

uint64_t Stream::perform(Operation operation) {
  refuse_if_capturing();
  refuse_beside_capture();
  const bool is_shuffled = StreamShuffler::instance() != nullptr;
  if (stream_observer != nullptr || is_shuffled) {
    order_implicitly();
  } else {
    for (const Milestone& earlier : implicit_predecessors()) earlier.wait();
  }
  if (!is_shuffled) wait_until_finished(submitted_);

  // The caller does the work, unless another thread has got in first.
  std::unique_lock lock(lock_);
  uint64_t sequence = 0;
  if (is_idle() && !is_shuffled) {
    sequence = count_in(operation);
    lock.unlock();
    operation.execute(context_, {id_, sequence});
    finish(sequence);
  } else {
    lock.unlock();
    sequence = push(std::move(operation));
    wait_until_finished(sequence);
  }
  return sequence;
}

void Stream::record(const std::shared_ptr<Event>& event, bool is_external) {
  require(&event->context() == &context_, CUDA_ERROR_INVALID_HANDLE);
  if (const auto active = capture()) {
    active->record(*this, event, is_external);
    return;
  }
  require(!is_external, CUDA_ERROR_ILLEGAL_STATE);
  event->record_in(*this);
}

void Stream::wait(const std::shared_ptr<Event>& event, bool is_external) {
  auto active = capture();
  if (active == nullptr) {
    require(!is_external, CUDA_ERROR_ILLEGAL_STATE);
    if (const auto captured = event->captured()) active = captured->capture.lock();
  }
  if (active != nullptr) {
    active->wait(*this, event, is_external);
    return;
  }
  order_implicitly();
  event->hold_back(*this);
}

std::vector<Milestone> Stream::awaited_by_host() {
  refuse_if_capturing();
  refuse_beside_capture();
  check_unsafe_call();
  std::vector<Milestone> awaited;
  if (kind_ == Kind::Legacy) awaited = implicit_predecessors();
  awaited.push_back(tail());
  return awaited;
}

bool Stream::query() {
  const std::vector<Milestone> awaited = awaited_by_host();
  if (!std::ranges::all_of(awaited, &Milestone::poll)) return false;
  for (const Milestone& milestone : awaited) milestone.report_seen();
  context_.after_waiting();
  return true;
}

void Stream::synchronize() {
  for (const Milestone& milestone : awaited_by_host()) {
    milestone.wait();
    milestone.report_seen();
  }
  context_.after_waiting();
}

std::shared_ptr<Capture> Stream::capture() const {
  if (!is_capturing_.load(std::memory_order_acquire)) return nullptr;
  const std::lock_guard lock(lock_);
  return capture_;
}

void Stream::set_capture(std::shared_ptr<Capture> capture) {
  std::shared_ptr<Capture> previous;  // destroyed after the locks are released
  Captures& all = captures();
  const std::scoped_lock list_lock(all.mutex);
  const std::lock_guard lock(lock_);
  if (capture != nullptr) {
    all.streams[id_] = shared_from_this();
  } else {
    all.streams.erase(id_);
  }
  all.count = all.streams.size();
  previous = std::exchange(capture_, std::move(capture));
  is_capturing_ = capture_ != nullptr;
}

void Stream::set_hint(const Hint& hint) {
  const std::lock_guard lock(lock_);
  std::erase_if(hints_, [&](const Hint& other) { return other.id == hint.id; });
  hints_.push_back(hint);
}

void Stream::set_hints(std::vector<Hint> hints) {
  const std::lock_guard lock(lock_);
  hints_ = std::move(hints);
}

std::vector<Stream::Hint> Stream::hints() const {
  const std::lock_guard lock(lock_);
  return hints_;
}

}  // namespace softwarp::device
