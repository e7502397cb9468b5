#include "check/kernel/order/launch_order.h"

#include <algorithm>

namespace softwarp::check {
namespace {

// The last one stands for all later releases too.
constexpr size_t kMostSteps = 256;

// A barrier over the grid, or a chain of flags, stays well within the allowance.
constexpr uint64_t kAllowance = 512, kMostDebt = uint64_t{1} << 21;

}  // namespace

uint32_t LaunchOrder::add_release(const VectorClock& clock) {
  const std::scoped_lock lock(mutex_);
  if (released_.add(clock)) {
    if (steps_.size() < kMostSteps) steps_.emplace_back();
    steps_.back() = released_.now();
  }
  return static_cast<uint32_t>(steps_.size());
}

void LaunchOrder::spend(uint64_t work) {
  debt_ = std::max(debt_ + work, kAllowance) - kAllowance;
  if (debt_ < kMostDebt || graph_) return;
  graph_.emplace(cluster_size_);
  for (const auto& [location, released] : by_location)
    graph_->release(location, {graph_->publish({released.now()}, 0)});
  by_location.clear();
}

VectorClock LaunchOrder::hear(uint32_t epoch) {
  has_heard_ = true;
  VectorClock clock;
  clock.raise(kEpochAgent, epoch);
  return clock;
}

void LaunchOrder::note_epoch(uint64_t warp, uint32_t time, uint32_t epoch) {
  epochs_[warp].emplace_back(time, epoch);
}

Phase LaunchOrder::phase_of(uint64_t warp, uint64_t actors, uint32_t time) const {
  const auto lacks_it = [&](const VectorClock& step) { return step.latest_of_32(actors) <= time; };
  Phase phase;
  if (!steps_.empty() && !lacks_it(steps_.back()))
    phase.release = std::ranges::partition_point(steps_, lacks_it) - steps_.begin() + 1;
  if (const auto found = epochs_.find(warp); found != epochs_.end()) {
    const auto next = std::ranges::partition_point(
        found->second, [&](const auto& entry) { return entry.first <= time; });
    if (next != found->second.begin()) phase.epoch = std::prev(next)->second;
  }
  return phase;
}

}  // namespace softwarp::check
