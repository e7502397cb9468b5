// The order across the blocks of a launch, and its signals to and from other work.
//
// An acquire joins the clock of its location into the thread's. With many locks that costs more
// with each thread that has held one, so when it has taken too long, a ReleaseGraph takes over for
// the rest of the launch. The order is the same either way.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "check/kernel/order/release_graph.h"
#include "check/signals.h"
#include "check/vector_clock.h"

namespace softwarp::check {

// What has been released at each address, for the threads of one scope to acquire.
using Releases = std::unordered_map<uint64_t, GrowingClock>;

// Where an access stands among the signals of its launch.
struct Phase {
  uint32_t release = Operation::kWhole;  // the first that holds it
  uint32_t epoch = 0;                    // the last that it follows

  bool operator==(const Phase&) const = default;
};

// Kernels that order across blocks run on one thread. Others may only call add_release.
class LaunchOrder {
 public:
  explicit LaunchOrder(uint32_t cluster_size) : cluster_size_(cluster_size) {}

  // Gives its number.
  uint32_t add_release(const VectorClock& clock);
  const VectorClock& released() const { return released_.now(); }

  // One warp's strong access has cost this much of VectorClock::work.
  void spend(uint64_t work);
  // Null until it takes the place of `by_location`.
  ReleaseGraph* graph() { return graph_ ? &*graph_ : nullptr; }

  // The clock of a thread that has read a signal of this epoch.
  VectorClock hear(uint32_t epoch);
  bool has_heard() const { return has_heard_; }
  // `warp` is the agent of its first thread.
  void note_epoch(uint64_t warp, uint32_t time, uint32_t epoch);

  bool has_phases() const { return has_heard_ || !steps_.empty(); }
  // Of an access at this time by a warp, or by its copies: `actors` is their first agent.
  Phase phase_of(uint64_t warp, uint64_t actors, uint32_t time) const;

  Releases by_location;
  OutboxRef outbox;  // null in a launch that neither signals nor listens
  std::optional<Inbox> inbox;

 private:
  const uint32_t cluster_size_;
  std::mutex mutex_;
  GrowingClock released_;
  std::vector<VectorClock> steps_;  // what it was after each release
  uint64_t debt_ = 0;
  std::optional<ReleaseGraph> graph_;
  bool has_heard_ = false;
  std::unordered_map<uint64_t, std::vector<std::pair<uint32_t, uint32_t>>> epochs_;  // with times
};

}  // namespace softwarp::check
