#include "device/stream/stream_shuffler.h"

#include "engine/settings.h"

namespace softwarp::device {
namespace {

// After so long without a change, the host may be polling memory, or the running work may be
// waiting for another stream's.
constexpr std::chrono::milliseconds kPatience{250};
// A stream mostly keeps its priority, so that it can get far ahead of another.
constexpr uint64_t kPiecesPerPriority = 8;

}  // namespace

StreamShuffler* StreamShuffler::instance() {
  static StreamShuffler* const shuffler = []() -> StreamShuffler* {
    const auto seed = engine::settings().schedule_seed;
    return seed ? new StreamShuffler(*seed) : nullptr;
  }();
  return shuffler;
}

void StreamShuffler::add(Stream& stream, const Milestone& awaited) {
  const std::lock_guard lock(mutex_);
  Line& line = lines_[stream.id()];
  if (line.awaited.empty()) {
    line.stream = stream.shared_from_this();
    line.priority = random_();
  }
  line.awaited.push_back(awaited);
  last_change_ = Clock::now();
  give_next_turn();
}

void StreamShuffler::demand(const Milestone& milestone) {
  const std::lock_guard lock(mutex_);
  // A host that polls asks for the same again and again.
  std::erase_if(demands_, [&](const Milestone& other) {
    return other.stream == milestone.stream && other.sequence <= milestone.sequence;
  });
  demands_.push_back(milestone);
  give_next_turn();
}

void StreamShuffler::begin_turn(const Stream& stream) {
  std::unique_lock lock(mutex_);
  Line& line = lines_.at(stream.id());
  while (!line.turn_came.wait_for(lock, kPatience / 4, [&] { return line.may_run; })) {
    if (Clock::now() - last_change_ >= kPatience) end_standstill();
  }
}

void StreamShuffler::end_turn(const Stream& stream, const std::function<void()>& finish) {
  const std::lock_guard lock(mutex_);
  Line& line = lines_.at(stream.id());
  line.may_run = false;
  line.awaited.pop_front();
  if (random_() % kPiecesPerPriority == 0) line.priority = random_();
  if (line.awaited.empty()) lines_.erase(stream.id());
  if (running_ == stream.id()) running_ = 0;
  finish();
  give_next_turn();
}

void StreamShuffler::step_aside(uint64_t stream_id) {
  const std::lock_guard lock(mutex_);
  if (running_ == stream_id) running_ = 0;
  give_next_turn();
}

void StreamShuffler::give_next_turn() {
  if (running_ != 0) return;
  std::erase_if(demands_, std::mem_fn(&Milestone::is_reached));
  if (demands_.empty()) return;
  Line* first = nullptr;
  for (auto& [id, line] : lines_) {
    if (line.may_run || !line.awaited.front().is_reached()) continue;
    if (first == nullptr || line.priority > first->priority) first = &line;
  }
  if (first == nullptr) return;
  running_ = first->stream->id();
  last_change_ = Clock::now();
  first->may_run = true;
  first->turn_came.notify_one();
}

void StreamShuffler::end_standstill() {
  running_ = 0;
  last_change_ = Clock::now();
  std::erase_if(demands_, std::mem_fn(&Milestone::is_reached));
  if (demands_.empty()) {
    for (const auto& [id, line] : lines_) demands_.push_back(line.stream->tail());
  }
  give_next_turn();
}

}  // namespace softwarp::device
