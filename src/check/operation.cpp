#include "check/operation.h"

#include <fmt/core.h>

#include <algorithm>

#include "check/host/threads.h"
#include "device/base/process.h"

namespace softwarp::check {
namespace {

constexpr uint64_t kFirstAgent = uint64_t{1} << 34;  // beyond all timelines
// More than a stream's queue holds.
constexpr size_t kMostSteps = 8192;

}  // namespace

VectorClock Operation::knowledge(uint32_t release) const {
  VectorClock clock = after;
  clock.raise(timeline, time);
  clock.raise(agent, release);
  return clock;
}

bool Operation::is_in_graph() const {
  return call != nullptr && std::string_view(call).find("GraphLaunch") != std::string_view::npos;
}

std::string Operation::where() const {
  return is_in_graph() ? "in a graph" : fmt::format("in stream {}", timeline - 1);
}

void StreamOrder::Steps::add(uint64_t from, const VectorClock& more) {
  VectorClock clock = steps_.empty() ? VectorClock() : steps_.back().second;
  clock.join(more);
  if (!steps_.empty() && clock.is_copy_of(steps_.back().second)) return;
  if (steps_.empty() || steps_.back().first < from) steps_.emplace_back(from, VectorClock());
  steps_.back().second = std::move(clock);
  if (steps_.size() > kMostSteps) forget_before(steps_[1].first);
}

VectorClock StreamOrder::Steps::at(uint64_t time) const {
  const auto next =
      std::ranges::upper_bound(steps_, time, {}, [](const auto& step) { return step.first; });
  return next == steps_.begin() ? VectorClock() : std::prev(next)->second;
}

void StreamOrder::Steps::forget_before(uint64_t time) {
  while (steps_.size() > 1 && steps_[1].first <= time) {
    steps_[1].first = steps_[0].first;
    steps_.pop_front();
  }
}

StreamOrder::StreamOrder() : threads_(std::make_unique<HostThreads>()), last_agent_(kFirstAgent) {}
StreamOrder::~StreamOrder() = default;

OperationRef StreamOrder::enqueue(device::Position position, bool is_internal, PoolLayout pools,
                                  bool is_staged) {
  auto operation = std::make_shared<Operation>();
  operation->timeline = timeline_of(position.stream);
  operation->time = static_cast<uint32_t>(position.sequence);
  operation->call = device::current_call().name;
  operation->stack = capture_call_stack();
  operation->pools = std::move(pools);
  operation->pools.is_for_graph = operation->is_in_graph();
  operation->is_staged = is_staged;

  const std::scoped_lock lock(mutex_);
  host_operation_.reset();
  Stream& stream = streams_[position.stream];
  stream.waits.add(position.sequence, threads_->known());
  operation->after = stream.waits.at(position.sequence);
  operation->after.raise(kHost, ++host_time_);
  operation->after_any_thread = threads_->known_to_any();
  stream.last = position.sequence;
  operation->previous = stream.last_of_program;
  if (!is_internal) stream.last_of_program = operation->time;
  stream.queued.push_back(operation);
  return operation;
}

VectorClock StreamOrder::clock_at(device::Position position) {
  VectorClock clock = streams_[position.stream].waits.at(position.sequence);
  clock.raise(timeline_of(position.stream), static_cast<uint32_t>(position.sequence) + 1);
  return clock;
}

void StreamOrder::order(device::Position earlier, uint64_t stream) {
  const std::scoped_lock lock(mutex_);
  const VectorClock clock = clock_at(earlier);
  streams_[stream].waits.add(streams_[stream].last + 1, clock);
}

// What an operation learns holds all that its teachers had learnt, so one pass is enough.
void StreamOrder::add_learnt(VectorClock& clock) const {
  const VectorClock before = clock;
  for (const auto& [timeline, steps] : learnt_) {
    if (const uint32_t time = before.time_of(timeline)) clock.join(steps.at(time - 1));
  }
}

VectorClock StreamOrder::host_sight_of(device::Position position) {
  host_operation_.reset();
  VectorClock clock = clock_at(position);
  add_learnt(clock);
  streams_[position.stream].waits.forget_before(position.sequence);
  return clock;
}

bool StreamOrder::is_news(device::Position position) {
  const std::scoped_lock lock(mutex_);
  const uint64_t last =
      std::min<uint64_t>(streams_[position.stream].last_of_program, position.sequence);
  return last != 0 && threads_->known_to_any().time_of(timeline_of(position.stream)) <= last;
}

void StreamOrder::host_saw(device::Position position) {
  const std::scoped_lock lock(mutex_);
  threads_->learn(host_sight_of(position));
}

void StreamOrder::host_learnt(const VectorClock& clock) {
  const std::scoped_lock lock(mutex_);
  host_operation_.reset();
  threads_->learn(clock);
}

void StreamOrder::all_threads_saw(device::Position position) {
  const std::scoped_lock lock(mutex_);
  threads_->teach_all(host_sight_of(position));
}

void StreamOrder::prepare(Operation& operation) {
  operation.agent = ++last_agent_;
  add_learnt(operation.after);
  if (const auto own = learnt_.find(operation.timeline); own != learnt_.end())
    operation.after.join(own->second.at(operation.time));
}

OperationRef StreamOrder::take(device::Position position) {
  const std::scoped_lock lock(mutex_);
  Stream& stream = streams_[position.stream];
  const auto time = static_cast<uint32_t>(position.sequence);
  while (!stream.queued.empty() && stream.queued.front()->time < time) stream.queued.pop_front();
  const auto operation = !stream.queued.empty() && stream.queued.front()->time == time
                             ? stream.queued.front()
                             : std::make_shared<Operation>(timeline_of(position.stream), time, 0,
                                                           threads_->known_to_any());
  if (operation->agent == 0) prepare(*operation);
  stream.begun = time;
  return operation;
}

OperationRef StreamOrder::make_part(const Operation& whole, const VectorClock& after,
                                    bool is_child) {
  auto part = std::make_shared<Operation>(whole);
  part->after.join(after);
  part->is_child = is_child;
  const std::scoped_lock lock(mutex_);
  prepare(*part);
  return part;
}

void StreamOrder::learn(const Operation& operation, const VectorClock& clock) {
  if (clock.is_empty()) return;
  const std::scoped_lock lock(mutex_);
  learnt_[operation.timeline].add(operation.time, clock);
}

VectorClock StreamOrder::begun() {
  const std::scoped_lock lock(mutex_);
  VectorClock clock = threads_->known_to_any();
  for (const auto& [id, stream] : streams_) clock.raise(timeline_of(id), stream.begun + 1);
  return clock;
}

OperationRef StreamOrder::host_now() {
  const std::scoped_lock lock(mutex_);
  if (!host_operation_)
    host_operation_ = std::make_shared<Operation>(kHost, host_time_, 0, threads_->known_to_any());
  return host_operation_;
}

VectorClock StreamOrder::host_clock() {
  const std::scoped_lock lock(mutex_);
  return threads_->known_to_any();
}

}  // namespace softwarp::check
