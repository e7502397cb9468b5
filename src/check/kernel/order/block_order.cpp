#include "check/kernel/order/block_order.h"

#include <algorithm>
#include <utility>

namespace softwarp::check {
namespace {

using engine::Lanes;

// In a clock's tree, the levels are lane, warp, Actor, and then the block.
constexpr uint32_t kWarpLevel = 1, kBlockLevel = 2;

uint64_t agent_of(uint32_t block, Actor actor, uint32_t thread) {
  return uint64_t{block} << 15 | uint64_t{static_cast<uint8_t>(actor)} << 10 | thread;
}

// Calls `visit(first lane, lanes)` for each set of lanes that are `alike(lane, lane)`.
template <class Alike, class Visit>
void for_each_group(uint32_t mask, Alike alike, Visit visit) {
  while (mask != 0) {
    const uint32_t first = std::countr_zero(mask);
    uint32_t group = 0;
    for (const uint32_t lane : Lanes(mask)) group |= uint32_t{alike(first, lane)} << lane;
    visit(first, group);
    mask &= ~group;
  }
}

// Joins `clock` into each lane's `clock_of(lane)`, once for all that share theirs.
template <class ClockOf>
void join_each(uint32_t mask, const VectorClock& clock, ClockOf clock_of) {
  const auto alike = [&](uint32_t a, uint32_t b) { return clock_of(a).is_copy_of(clock_of(b)); };
  for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
    VectorClock joined = clock_of(first);
    joined.join(clock);
    if (joined.is_copy_of(clock_of(first))) return;
    for (const uint32_t lane : Lanes(group)) clock_of(lane) = joined;
  });
}

// Charges a launch with the joins that are done while it lives.
class Meter {
 public:
  explicit Meter(LaunchOrder* launch) : launch_(launch) {}
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() {
    if (launch_ != nullptr) launch_->spend(VectorClock::work() - start_);
  }

 private:
  LaunchOrder* const launch_;
  const uint64_t start_ = VectorClock::work();
};

void close_group(std::vector<uint32_t>& ends, uint32_t time) {
  // No program waits for a group with so many newer ones pending.
  constexpr size_t kMostGroups = 64;
  if (ends.size() == kMostGroups) ends.erase(ends.begin());
  ends.push_back(time);
}

// Of the newest group that a wait covers, or 0.
uint32_t end_of_group(const std::vector<uint32_t>& ends, uint32_t pending) {
  return pending < ends.size() ? ends[ends.size() - 1 - pending] : 0;
}

}  // namespace

bool BlockOrder::Event::is_in(const VectorClock& clock) const {
  return time < clock.time_of(agent_of(block, actor, thread));
}

Phase phase_of(const LaunchOrder& launch, const BlockOrder::Event& event) {
  const uint32_t first = event.thread / ir::kWarpSize * ir::kWarpSize;
  return launch.phase_of(agent_of(event.block, Actor::Thread, first),
                         agent_of(event.block, event.actor, first), event.time);
}

BlockOrder::BlockOrder(uint32_t block, uint32_t threads, Releases* cluster, LaunchOrder* launch)
    : block_(block),
      releases_{&own_releases_, cluster, launch != nullptr ? &launch->by_location : nullptr},
      launch_(launch) {
  for (uint32_t first = 0; first < threads; first += ir::kWarpSize) {
    warps_.push_back({.lanes = low_bits(threads - first)});
  }
}

bool BlockOrder::holds(const VectorClock& clock, const Event& event) const {
  return event.is_in(clock) ||
         (launch_ != nullptr && launch_->is_coarse() &&
          clock.time_of(LaunchOrder::kEverythingAgent) != 0 && event.is_in(launch_->released()));
}

bool BlockOrder::knows(uint32_t thread, const Event& event) const {
  const Warp& warp = warps_[thread / ir::kWarpSize];
  if (event.block == block_) {
    if (event.actor == Actor::Thread && (event.thread == thread || event.time < floor_))
      return true;
    if (event.actor == Actor::Thread && event.thread / ir::kWarpSize == thread / ir::kWarpSize &&
        (event.time < warp.floor || (event.is_read && event.time < warp.read_floor))) {
      return true;
    }
  }
  if (known_to_all_.is_empty() && !warp.threads) return false;
  return holds(known_to_all_, event) ||
         (warp.threads && holds((*warp.threads)[thread % ir::kWarpSize].known, event));
}

bool BlockOrder::has_observed(uint32_t thread, const Event& event) const {
  const Warp& warp = warps_[thread / ir::kWarpSize];
  const auto any_holds = [&](const std::array<VectorClock, kScopes>& clocks) {
    return std::ranges::any_of(clocks,
                               [&](const VectorClock& clock) { return holds(clock, event); });
  };
  return any_holds(passed_.observed) || any_holds(warp.passed.observed) ||
         (warp.threads && any_holds((*warp.threads)[thread % ir::kWarpSize].observed));
}

std::array<BlockOrder::Thread, ir::kWarpSize>& BlockOrder::threads_of(uint32_t warp) {
  auto& threads = warps_[warp].threads;
  if (!threads) threads = std::make_unique<std::array<Thread, ir::kWarpSize>>();
  return *threads;
}

VectorClock BlockOrder::known_to_all_of(uint32_t warp) const {
  VectorClock clock = known_to_all_;
  clock.raise(agent_of(block_, Actor::Thread, 0), floor_, kBlockLevel);
  if (warps_[warp].floor > floor_) {
    clock.raise(agent_of(block_, Actor::Thread, warp * ir::kWarpSize), warps_[warp].floor,
                kWarpLevel);
  }
  return clock;
}

void BlockOrder::add_learnt(VectorClock& to, uint32_t warp, uint32_t mask) const {
  if (!warps_[warp].threads) return;
  const auto& threads = *warps_[warp].threads;
  const VectorClock* last = nullptr;
  for (const uint32_t lane : Lanes(mask)) {
    if (last == nullptr || !last->is_copy_of(threads[lane].known)) to.join(threads[lane].known);
    last = &threads[lane].known;
  }
}

VectorClock BlockOrder::publish(uint32_t warp, uint32_t mask) {
  VectorClock clock = known_to_all_of(warp);
  add_learnt(clock, warp, mask);
  clock.raise_each(agent_of(block_, Actor::Thread, warp * ir::kWarpSize), mask, ++now_);
  return clock;
}

void BlockOrder::learn(uint32_t warp, uint32_t mask, const VectorClock& clock) {
  if (clock.is_empty()) return;
  auto& threads = threads_of(warp);
  join_each(mask, clock, [&](uint32_t lane) -> VectorClock& { return threads[lane].known; });
  reach_epoch(warp, clock);
}

void BlockOrder::reach_epoch(uint32_t warp, const VectorClock& clock) {
  if (launch_ == nullptr || !launch_->has_heard()) return;
  const uint32_t epoch = clock.time_of(LaunchOrder::kEpochAgent);
  if (epoch <= warps_[warp].epoch) return;
  warps_[warp].epoch = epoch;
  launch_->note_epoch(agent_of(block_, Actor::Thread, warp * ir::kWarpSize), ++now_, epoch);
}

void BlockOrder::pass_fences(uint32_t warp, uint32_t mask) {
  mask &= warps_[warp].unpassed;
  if (mask == 0) return;
  warps_[warp].unpassed &= ~mask;
  PassedFences& passed = warps_[warp].passed;
  for (uint32_t scope = 0; scope < kScopes; ++scope) {
    add_fenced(passed.released[scope], warp, mask, scope);
    for (const uint32_t lane : Lanes(mask)) {
      passed.observed[scope].join(std::exchange(threads_of(warp)[lane].observed[scope], {}));
    }
  }
}

void BlockOrder::pass_fences_to_block(uint32_t warp) {
  pass_fences(warp, ir::kAllLanes);
  PassedFences& passed = warps_[warp].passed;
  for (uint32_t scope = 0; scope < kScopes; ++scope) {
    passed_.released[scope].join(std::exchange(passed.released[scope], {}));
    passed_.observed[scope].join(std::exchange(passed.observed[scope], {}));
  }
}

void BlockOrder::exchange(uint32_t warp, uint32_t mask) {
  if ((warps_[warp].lanes & ~mask) == 0) warps_[warp].read_floor = ++now_;
  VectorClock clock;
  add_learnt(clock, warp, mask);
  if (clock.is_empty()) return;
  for (const uint32_t lane : Lanes(mask)) threads_of(warp)[lane].known = clock;
}

void BlockOrder::sync_block() {
  floor_ = ++now_;
  for (uint32_t warp = 0; warp < warps_.size(); ++warp) {
    if (!warps_[warp].threads) continue;
    pass_fences_to_block(warp);
    add_learnt(known_to_all_, warp, ir::kAllLanes);
    for (Thread& thread : *warps_[warp].threads) thread.known = {};
  }
  for (uint32_t warp = 0; warp < warps_.size(); ++warp) reach_epoch(warp, known_to_all_);
}

void BlockOrder::sync_lanes(uint32_t warp, uint32_t mask) {
  pass_fences(warp, mask);
  VectorClock clock;
  add_learnt(clock, warp, mask);
  if ((warps_[warp].lanes & ~mask) == 0) {
    warps_[warp].floor = ++now_;
  } else {
    clock.raise_each(agent_of(block_, Actor::Thread, warp * ir::kWarpSize), mask, ++now_);
  }
  if (clock.is_empty()) return;
  for (const uint32_t lane : Lanes(mask)) threads_of(warp)[lane].known = clock;
}

// Skips a scope that has no releases of its own, as a cluster of one block.
template <class Visit>
void BlockOrder::for_each_scope(ir::Scope widest, Visit visit) {
  for (uint32_t scope = 0; scope < kScopes && scope <= static_cast<uint32_t>(widest); ++scope) {
    if (releases_[scope] != nullptr) visit(scope);
  }
}

void BlockOrder::fence(uint32_t warp, uint32_t mask, ir::Order order, ir::Scope scope) {
  auto& threads = threads_of(warp);
  warps_[warp].unpassed |= mask;
  if (order != ir::Order::Release) {
    for_each_scope(scope, [&](uint32_t level) {
      learn(warp, mask, passed_.observed[level]);
      learn(warp, mask, warps_[warp].passed.observed[level]);
      const auto alike = [&](uint32_t a, uint32_t b) {
        return threads[a].observed[level].is_copy_of(threads[b].observed[level]);
      };
      for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
        learn(warp, group, threads[first].observed[level]);
        for (const uint32_t lane : Lanes(group)) threads[lane].observed[level] = {};
      });
    });
  }
  if (order == ir::Order::Acquire) return;
  has_fenced_ = true;
  const VectorClock common = known_to_all_of(warp);
  ++now_;
  const auto alike = [&](uint32_t a, uint32_t b) {
    return threads[a].known.is_copy_of(threads[b].known);
  };
  for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
    Fence fence{common, now_};
    fence.known.join(threads[first].known);
    for (const uint32_t lane : Lanes(group)) {
      for_each_scope(scope, [&](uint32_t level) { threads[lane].fences[level] = fence; });
    }
  });
}

void BlockOrder::add_fenced(VectorClock& to, uint32_t warp, uint32_t mask, uint32_t scope) {
  to.join(passed_.released[scope]);
  to.join(warps_[warp].passed.released[scope]);
  if (!warps_[warp].threads) return;
  const auto& threads = *warps_[warp].threads;
  const auto alike = [&](uint32_t a, uint32_t b) {
    const Fence& left = threads[a].fences[scope];
    const Fence& right = threads[b].fences[scope];
    return left.time == right.time && left.known.is_copy_of(right.known);
  };
  for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
    const Fence& fence = threads[first].fences[scope];
    if (fence.time == 0) return;
    to.join(fence.known);
    to.raise_each(agent_of(block_, Actor::Thread, warp * ir::kWarpSize), group, fence.time);
  });
}

VectorClock BlockOrder::fenced(uint32_t warp, uint32_t mask) {
  VectorClock clock;
  add_fenced(clock, warp, mask, 0);
  return clock;
}

void BlockOrder::receive(uint32_t warp, uint32_t mask, const VectorClock& clock, bool is_acquire,
                         uint32_t scope) {
  if (is_acquire) return learn(warp, mask, clock);
  auto& threads = threads_of(warp);
  warps_[warp].unpassed |= mask;
  join_each(mask, clock,
            [&](uint32_t lane) -> VectorClock& { return threads[lane].observed[scope]; });
}

void BlockOrder::hear(uint32_t warp, uint32_t mask, uint32_t epoch, bool is_acquire) {
  receive(warp, mask, launch_->hear(epoch), is_acquire, kScopes - 1);
}

void BlockOrder::read_strongly(uint32_t warp, uint32_t mask, const uint64_t* locations,
                               bool is_acquire, ir::Scope scope) {
  const Meter meter(launch_);
  if (launch_ != nullptr && launch_->is_coarse())
    receive(warp, mask, launch_->everything(), is_acquire, 0);
  const auto alike = [&](uint32_t a, uint32_t b) { return locations[a] == locations[b]; };
  for_each_scope(scope, [&](uint32_t level) {
    if (releases_[level]->empty()) return;
    for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
      const auto released = releases_[level]->find(locations[first]);
      if (released != releases_[level]->end())
        receive(warp, group, released->second.now(), is_acquire, level);
    });
  });
}

// True if no location needs to keep it.
bool BlockOrder::release_to_launch(uint32_t warp, uint32_t mask, const uint64_t* locations,
                                   uint32_t size, bool is_release) {
  VectorClock clock = is_release ? publish(warp, mask) : VectorClock();
  if (!is_release) add_fenced(clock, warp, mask, launch_->is_coarse() ? 0 : kScopes - 1);
  if (clock.is_empty()) return false;
  const uint32_t number = launch_->add_release(clock);
  uint64_t last = 0;
  for (const uint32_t lane : Lanes(mask)) {
    const bool is_global = locations[lane] >> 63 == 0;
    if (is_global && locations[lane] != last) launch_->outbox->post(locations[lane], size, number);
    last = locations[lane];
  }
  return launch_->is_coarse();
}

// A location keeps all that was ever released there, which is exact for read-modify-writes. After
// a store it can hide a race, and never invents one.
bool BlockOrder::write_strongly(uint32_t warp, uint32_t mask, const uint64_t* locations,
                                uint32_t size, bool is_release, ir::Scope scope) {
  if (!is_release && !has_fenced_) return false;
  const Meter meter(launch_);
  if (launch_ != nullptr && scope >= ir::Scope::Device &&
      release_to_launch(warp, mask, locations, size, is_release)) {
    return false;
  }
  bool is_news = false;
  const auto alike = [&](uint32_t a, uint32_t b) { return locations[a] == locations[b]; };
  for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
    const VectorClock published = is_release ? publish(warp, group) : VectorClock();
    for_each_scope(scope, [&](uint32_t level) {
      VectorClock clock = published;
      if (!is_release) add_fenced(clock, warp, group, level);
      if (clock.is_empty()) return;
      is_news |= (*releases_[level])[locations[first]].add(clock);
    });
  });
  return is_news;
}

VectorClock BlockOrder::copies_so_far(Actor actor, uint32_t warp, uint32_t mask) {
  VectorClock clock;
  clock.raise_each(agent_of(block_, actor, warp * ir::kWarpSize), mask, ++now_);
  return clock;
}

void BlockOrder::commit_copies(bool is_bulk, uint32_t warp, uint32_t mask) {
  ++now_;
  for (const uint32_t lane : Lanes(mask))
    close_group(threads_of(warp)[lane].group_ends[is_bulk], now_);
}

void BlockOrder::wait_for_copies(Actor actor, uint32_t warp, uint32_t mask, uint32_t pending) {
  const auto& threads = threads_of(warp);
  const auto end_of = [&](uint32_t lane) {
    return end_of_group(threads[lane].group_ends[actor != Actor::Copy], pending);
  };
  const auto alike = [&](uint32_t a, uint32_t b) { return end_of(a) == end_of(b); };
  for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
    if (end_of(first) == 0) return;
    VectorClock clock;
    clock.raise_each(agent_of(block_, actor, warp * ir::kWarpSize), group, end_of(first));
    learn(warp, group, clock);
  });
}

void BlockOrder::commit_products(uint32_t warp) {
  close_group(warps_[warp].product_ends, products_issued_[warp / 4]);
}

void BlockOrder::wait_for_products(uint32_t warp, uint32_t pending) {
  VectorClock clock;
  clock.raise(agent_of(block_, Actor::Product, warp / 4 * 4 * ir::kWarpSize),
              end_of_group(warps_[warp].product_ends, pending));
  learn(warp, ir::kAllLanes, clock);
}

}  // namespace softwarp::check
