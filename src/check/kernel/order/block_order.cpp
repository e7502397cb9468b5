#include "check/kernel/order/block_order.h"

#include <algorithm>
#include <utility>

namespace softwarp::check {
namespace {

using engine::Lanes;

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

Phase phase_of(const LaunchOrder& launch, const BlockOrder::Event& event) {
  const uint32_t first = event.thread / ir::kWarpSize * ir::kWarpSize;
  return launch.phase_of(agent_of(event.block, Actor::Thread, first),
                         agent_of(event.block, event.actor, first), event.time);
}

BlockOrder::BlockOrder(uint32_t block, uint32_t threads, Releases* cluster, LaunchOrder* launch,
                       bool has_narrow_scopes)
    : block_(block),
      has_narrow_scopes_(has_narrow_scopes || launch == nullptr),
      releases_{&own_releases_, cluster, launch != nullptr ? &launch->by_location : nullptr},
      launch_(launch) {
  for (uint32_t first = 0; first < threads; first += ir::kWarpSize) {
    warps_.push_back({.lanes = low_bits(threads - first)});
  }
  if (searches()) graph()->begin_block(block);
}

bool BlockOrder::holds(std::initializer_list<const VectorClock*> clocks, const Event& event,
                       Effort effort, uint32_t thread, const Notes& notes) const {
  if (std::ranges::any_of(clocks, [&](const VectorClock* clock) { return event.is_in(*clock); }))
    return true;
  return searches() && effort != Effort::None && event.is_in(launch_->released()) &&
         graph()->leads_to(event, {block_, thread, notes, clocks}, effort);
}

bool BlockOrder::knows(uint32_t thread, const Event& event, Effort effort) const {
  const Warp& warp = warps_[thread / ir::kWarpSize];
  if (event.block == block_) {
    if (event.actor == Actor::Thread && (event.thread == thread || event.time < floor_))
      return true;
    if (event.actor == Actor::Thread && event.thread / ir::kWarpSize == thread / ir::kWarpSize &&
        (event.time < warp.floor || (event.is_read && event.time < warp.read_floor))) {
      return true;
    }
  }
  if (!warp.threads) return !known_to_all_.is_empty() && holds({&known_to_all_}, event, effort);
  const Thread& own = (*warp.threads)[thread % ir::kWarpSize];
  return holds({&own.known, &known_to_all_}, event, effort, thread, own.known_notes);
}

bool BlockOrder::has_observed(uint32_t thread, const Event& event, Effort effort) const {
  const Warp& warp = warps_[thread / ir::kWarpSize];
  const auto any_holds = [&](const std::array<VectorClock, kScopes>& clocks, const Notes& notes) {
    return holds({&clocks[2], &clocks[1], clocks.data()}, event, effort, thread, notes);
  };
  const Thread* own = warp.threads ? &(*warp.threads)[thread % ir::kWarpSize] : nullptr;
  return (own != nullptr && any_holds(own->observed, own->observed_notes)) ||
         any_holds(warp.passed.observed, {}) || any_holds(passed_.observed, {});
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
  settle_notes(warp, mask);
  return publish_settled(warp, mask);
}

VectorClock BlockOrder::publish_settled(uint32_t warp, uint32_t mask) {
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
  const uint32_t epoch = clock.time_of(kEpochAgent);
  if (epoch <= warps_[warp].epoch) return;
  warps_[warp].epoch = epoch;
  launch_->note_epoch(agent_of(block_, Actor::Thread, warp * ir::kWarpSize), ++now_, epoch);
}

void BlockOrder::pass_fences(uint32_t warp, uint32_t mask) {
  settle_notes(warp, mask);
  mask &= warps_[warp].unpassed;
  if (mask == 0) return;
  warps_[warp].unpassed &= ~mask;
  ++passes_;
  PassedFences& passed = warps_[warp].passed;
  for (uint32_t scope = 0; scope < kScopes; ++scope) {
    passed.released[scope].join(fenced(warp, mask, scope));
    for (const uint32_t lane : Lanes(mask)) {
      passed.observed[scope].join(std::exchange(threads_of(warp)[lane].observed[scope], {}));
    }
  }
}

void BlockOrder::pass_fences_to_block(uint32_t warp) {
  pass_fences(warp, ir::kAllLanes);
  ++passes_;
  PassedFences& passed = warps_[warp].passed;
  for (uint32_t scope = 0; scope < kScopes; ++scope) {
    passed_.released[scope].join(std::exchange(passed.released[scope], {}));
    passed_.observed[scope].join(std::exchange(passed.observed[scope], {}));
  }
}

void BlockOrder::exchange(uint32_t warp, uint32_t mask) {
  if ((warps_[warp].lanes & ~mask) == 0) warps_[warp].read_floor = ++now_;
  settle_notes(warp, mask);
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

// The scopes whose locations keep a clock. The launch's holds all that the narrower ones would.
template <class Visit>
void BlockOrder::for_each_releases(ir::Scope widest, Visit visit) {
  for_each_scope(widest, [&](uint32_t scope) {
    if (scope == kScopes - 1 ? !searches() : has_narrow_scopes_) visit(scope);
  });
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
    for (const uint32_t lane : Lanes(scope >= ir::Scope::Device ? mask & warps_[warp].noted : 0)) {
      if (const uint32_t note = std::exchange(threads[lane].observed_notes[0], 0))
        threads[lane].known_notes[0] = note;
    }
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
      fence.notes = threads[lane].known_notes;
      for_each_scope(scope, [&](uint32_t level) { threads[lane].fences[level] = fence; });
    }
  });
}

void BlockOrder::add_fenced_clocks(VectorClock& to, uint32_t warp, uint32_t mask, uint32_t scope) {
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

VectorClock BlockOrder::fenced(uint32_t warp, uint32_t mask, uint32_t scope) {
  VectorClock clock;
  add_fenced_clocks(clock, warp, mask, scope);
  if (!searches() || !warps_[warp].threads) return clock;
  for (const uint32_t lane : Lanes(mask))
    add_notes(clock, warp * ir::kWarpSize + lane, threads_of(warp)[lane].fences[scope].notes);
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
  if (searches() && scope >= ir::Scope::Device) read_from_graph(warp, mask, locations, is_acquire);
  const auto alike = [&](uint32_t a, uint32_t b) { return locations[a] == locations[b]; };
  for_each_releases(scope, [&](uint32_t level) {
    if (releases_[level]->empty()) return;
    for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
      const auto released = releases_[level]->find(locations[first]);
      if (released == releases_[level]->end()) return;
      takers_[locations[first]] |= 1U << warp;
      receive(warp, group, released->second.now(), is_acquire, level);
    });
  });
}

void BlockOrder::read_from_graph(uint32_t warp, uint32_t mask, const uint64_t* locations,
                                 bool is_acquire) {
  for (const uint32_t lane : Lanes(mask)) {
    const uint32_t chain = graph()->chain_at(locations[lane]);
    if (chain == ReleaseGraph::kNone) continue;
    takers_[locations[lane]] |= 1U << warp;
    Thread& thread = threads_of(warp)[lane];
    const uint32_t note = graph()->read(chain, thread.latest_notes[is_acquire]);
    if (note == 0) continue;
    thread.latest_notes[is_acquire] = note;
    (is_acquire ? thread.known_notes : thread.observed_notes)[is_acquire] = note;
    warps_[warp].noted |= 1U << lane;
    if (!is_acquire) warps_[warp].unpassed |= 1U << lane;
    if (const uint32_t epoch = graph()->epoch_of(chain)) hear(warp, 1U << lane, epoch, is_acquire);
  }
}

void BlockOrder::add_notes(VectorClock& to, uint32_t thread, const Notes& notes) const {
  for (const bool is_acquire : {false, true})
    to.raise(reader_of(block_, is_acquire, thread), notes[is_acquire]);
}

void BlockOrder::settle_notes(uint32_t warp, uint32_t mask) {
  for (const uint32_t lane : Lanes(mask & warps_[warp].noted)) {
    Thread& thread = threads_of(warp)[lane];
    const uint32_t number = warp * ir::kWarpSize + lane;
    add_notes(thread.known, number, std::exchange(thread.known_notes, {}));
    add_notes(thread.observed.back(), number, std::exchange(thread.observed_notes, {}));
  }
  warps_[warp].noted &= ~mask;
}

// The launch's own clock has all earlier releases, so it needs no notes.
void BlockOrder::post_release(uint32_t warp, uint32_t mask, const uint64_t* locations,
                              uint32_t size, bool is_release) {
  VectorClock clock = is_release ? publish_settled(warp, mask) : VectorClock();
  if (!is_release) add_fenced_clocks(clock, warp, mask, kScopes - 1);
  if (clock.is_empty()) return;
  const uint32_t number = launch_->add_release(clock);
  uint64_t last = 0;
  for (const uint32_t lane : Lanes(mask)) {
    const bool is_global = locations[lane] >> 63 == 0;
    if (is_global && locations[lane] != last) launch_->outbox->post(locations[lane], size, number);
    last = locations[lane];
  }
}

// Gives the lanes that have released anything new.
uint32_t BlockOrder::release_to_graph(uint32_t warp, uint32_t mask, const uint64_t* locations,
                                      bool is_release) {
  auto& threads = threads_of(warp);
  if (is_release) ++now_;
  const auto fence_of = [&](uint32_t lane) {
    const Thread& thread = threads[lane];
    return is_release ? Fence{thread.known, now_, thread.known_notes} : thread.fences.back();
  };
  std::array<Fence, ir::kWarpSize> fences;
  for (const uint32_t lane : Lanes(mask)) {
    fences[lane] = fence_of(lane);
    // A thread that spins on a lock repeats itself.
    const std::array release{graph()->chain_at(locations[lane]) + 1, fences[lane].time, passes_};
    if (release[0] != 0 && release == threads[lane].last_release) mask &= ~(1U << lane);
  }
  if (mask == 0) return 0;
  VectorClock common = is_release ? known_to_all_of(warp) : passed_.released.back();
  if (!is_release) common.join(warps_[warp].passed.released.back());
  const auto alike = [&](uint32_t a, uint32_t b) {
    return fences[a].time == fences[b].time && fences[a].known.is_copy_of(fences[b].known);
  };
  uint32_t released = 0;
  for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
    const uint32_t time = fences[first].time;
    if (time == 0 && common.is_empty()) return;
    VectorClock known = common;
    known.join(fences[first].known);
    const uint32_t publication = graph()->publish({std::move(known), block_, time}, now_);
    for (const uint32_t lane : Lanes(group)) {
      const uint32_t chain = graph()->release(
          locations[lane], {publication, warp * ir::kWarpSize + lane, fences[lane].notes});
      threads[lane].last_release = {chain + 1, time, passes_};
    }
    released |= group;
  });
  return released;
}

// The store of a warp that has taken part, such as a lock's owner or the last to count, goes on
// with the releases before it.
void BlockOrder::overwrite(uint32_t warp, uint32_t mask, const uint64_t* locations) {
  for (const uint32_t lane : Lanes(mask)) {
    const uint64_t location = locations[lane];
    const auto takers = takers_.find(location);
    if (takers != takers_.end() && (takers->second >> warp & 1) != 0) continue;
    for (Releases* releases : releases_) {
      if (releases != nullptr) releases->erase(location);
    }
    if (searches()) graph()->end_chain(location);
  }
}

bool BlockOrder::write_strongly(uint32_t warp, uint32_t mask, const uint64_t* locations,
                                uint32_t size, bool is_store, bool is_release, ir::Scope scope) {
  if (is_store) overwrite(warp, mask, locations);
  if (!is_release && !has_fenced_) return false;
  const Meter meter(launch_);
  uint32_t news = 0;
  if (launch_ != nullptr && scope >= ir::Scope::Device) {
    post_release(warp, mask, locations, size, is_release);
    if (searches()) news = release_to_graph(warp, mask, locations, is_release);
  }
  bool is_shared_news = false;
  const auto alike = [&](uint32_t a, uint32_t b) { return locations[a] == locations[b]; };
  for_each_group(mask, alike, [&](uint32_t first, uint32_t group) {
    takers_[locations[first]] |= 1U << warp;
    VectorClock clock;
    for_each_releases(scope, [&](uint32_t level) {
      if (is_release && clock.is_empty()) clock = publish(warp, group);
      if (!is_release) clock = fenced(warp, group, level);
      if (!clock.is_empty() && (*releases_[level])[locations[first]].add(clock)) news |= group;
    });
    is_shared_news |= (news & group) != 0 && !std::has_single_bit(group);
  });
  return is_shared_news;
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
