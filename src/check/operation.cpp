#include "check/operation.h"

#include <fmt/core.h>

#include <algorithm>

#include "device/base/process.h"

namespace softwarp::check {

bool Operation::is_in_graph() const {
  return call != nullptr && std::string_view(call).find("GraphLaunch") != std::string_view::npos;
}

std::string Operation::where() const {
  return is_in_graph() ? "in a graph" : fmt::format("in stream {}", timeline - 1);
}

OperationRef StreamOrder::enqueue(device::Position position, bool is_internal) {
  auto operation = std::make_shared<Operation>();
  operation->timeline = timeline_of(position.stream);
  operation->time = static_cast<uint32_t>(position.sequence);
  operation->call = device::current_call().name;
  operation->stack = capture_call_stack();

  const std::scoped_lock lock(mutex_);
  host_clock_.raise(kHost, ++host_time_);
  host_operation_.reset();
  Stream& stream = streams_[position.stream];
  operation->after = host_clock_;
  if (!stream.waits.empty()) operation->after.join(stream.waits.back().second);
  stream.last = position.sequence;
  operation->previous = stream.last_of_program;
  if (!is_internal) stream.last_of_program = operation->time;
  stream.queued.push_back(operation);
  return operation;
}

// Leaves out what the host knew: whoever joins this clock gets the host's later one as well.
VectorClock StreamOrder::clock_at(device::Position position) {
  const auto& waits = streams_[position.stream].waits;
  const auto next = std::ranges::upper_bound(waits, position.sequence, {},
                                             [](const auto& wait) { return wait.first; });
  VectorClock clock = next == waits.begin() ? VectorClock() : std::prev(next)->second;
  clock.raise(timeline_of(position.stream), static_cast<uint32_t>(position.sequence) + 1);
  return clock;
}

void StreamOrder::order(device::Position earlier, uint64_t stream) {
  const std::scoped_lock lock(mutex_);
  VectorClock clock = clock_at(earlier);
  auto& waits = streams_[stream].waits;
  const uint64_t from = streams_[stream].last + 1;
  if (!waits.empty()) clock.join(waits.back().second);
  if (!waits.empty() && waits.back().first == from) waits.pop_back();
  waits.emplace_back(from, std::move(clock));
}

void StreamOrder::host_saw(device::Position position) {
  const std::scoped_lock lock(mutex_);
  host_clock_.join(clock_at(position));
  host_operation_.reset();
  auto& waits = streams_[position.stream].waits;
  while (!waits.empty() && waits.front().first <= position.sequence) waits.pop_front();
}

OperationRef StreamOrder::take(device::Position position) {
  const std::scoped_lock lock(mutex_);
  auto& queued = streams_[position.stream].queued;
  const auto time = static_cast<uint32_t>(position.sequence);
  while (!queued.empty() && queued.front()->time < time) queued.pop_front();
  if (!queued.empty() && queued.front()->time == time) return queued.front();
  return std::make_shared<Operation>(
      Operation{.timeline = timeline_of(position.stream), .time = time, .after = host_clock_});
}

OperationRef StreamOrder::host_now() {
  const std::scoped_lock lock(mutex_);
  if (!host_operation_) {
    host_operation_ =
        std::make_shared<Operation>(Operation{.time = host_time_, .after = host_clock_});
  }
  return host_operation_;
}

VectorClock StreamOrder::host_clock() {
  const std::scoped_lock lock(mutex_);
  return host_clock_;
}

}  // namespace softwarp::check
