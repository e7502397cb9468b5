#include "engine/schedule/warp_scheduler.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"

namespace softwarp::engine {
namespace {

constexpr int kPollingRoundsPerTurn = 3;
// Lanes that stand by may hold a lock. To park their block would make others queue behind it.
constexpr int kRoundsForStandingBy = 256;
constexpr uint32_t kSpinsPerRound = 8;
// Letting a warp's other lanes go ahead costs convergence, so it comes only after a long spin.
constexpr uint32_t kSpinsBeforeParting = 64;
constexpr size_t kMostWaitsListed = 8;

// Of the `waiting` lanes, those whose members have all come with the same mask; if lenient, with
// any.
uint32_t ready_lanes(const uint32_t* named, uint32_t waiting, bool is_lenient) {
  uint32_t ready = 0;
  for (const uint32_t lane : Lanes(waiting)) {
    if ((ready >> lane & 1) || (named[lane] & ~waiting)) continue;
    bool agree = true;
    for (const uint32_t other : Lanes(named[lane])) agree = agree && named[other] == named[lane];
    if (agree || is_lenient) ready |= (agree ? named[lane] : 0) | 1U << lane;
  }
  return ready;
}

std::string describe_deadlock(const Block& block, std::span<const Step> steps) {
  struct Group {
    const Step* first;
    uint32_t threads;
  };
  std::vector<Group> groups;
  for (const Step& step : steps) {
    auto group = std::ranges::find(groups, step.pc, [](const Group& one) { return one.first->pc; });
    if (group == groups.end()) group = groups.insert(group, {&step, 0});
    group->threads += std::popcount(step.mask);
  }
  groups.resize(std::min(groups.size(), kMostWaitsListed));
  std::string text = "deadlock in " + block.describe();
  for (const auto& [first, threads] : groups)
    text += fmt::format("; {} threads, from number {} on, wait {} at {}", threads,
                        first->warp * ir::kWarpSize + *Lanes(first->mask),
                        first->instruction.op == ir::Op::Barrier ? "for a barrier"
                                                                 : "for other lanes of their warp",
                        ir::describe_origin(block.kernel(), first->instruction.origin));
  return text;
}

}  // namespace

void WarpScheduler::configure(Grid& grid, Executor& executor) {
  grid_ = &grid;
  executor_ = &executor;
  warp_count_ = grid.warps_per_block;
  last_warp_lanes_ = ir::kAllLanes >> (warp_count_ * ir::kWarpSize - grid.launch.block.count());
  is_lock_step_ = grid.kernel.lock_step;
}

void WarpScheduler::start_block() {
  WarpSlot* slots = block_.state().warps;
  std::fill_n(slots, warp_count_, WarpSlot{.live = ir::kAllLanes});
  slots[warp_count_ - 1].live = last_warp_lanes_;
  living_ = ~0U >> (kMaxWarps - warp_count_);
  has_paths_ = false;
}

void WarpScheduler::make_paths() {
  for (uint32_t number = 0; number < warp_count_; ++number) {
    warps_[number].number = number;
    warps_[number].paths.assign(1,
                                {0, number + 1 < warp_count_ ? ir::kAllLanes : last_warp_lanes_});
  }
  barriers_.start_block(warp_count_);
  has_paths_ = true;
}

bool WarpScheduler::take_turn() {
  if (living_ == 0) return true;
  if (grid_->is_stopped()) {
    const uint32_t warp = *Lanes(living_);
    check_in(warp, has_paths_ ? warps_[warp].paths[0] : Path{0, 1});
  }
  if (!has_paths_) {
    if (executor_->run_block(living_)) {
      living_ = 0;
      return true;
    }
    make_paths();
  }
  executor_->begin_turn();
  int grace = grid_->random || is_lock_step_ ? 0 : kRoundsForStandingBy;
  for (int left = grid_->random ? 1 : kPollingRoundsPerTurn; left > 0 && living_ != 0;) {
    if (!run_round() && living_ != 0) resolve_standstill();
    if (has_polled_) {
      if (grace == 0 || !has_lanes_standing_by())
        --left;
      else
        --grace;
    } else if (living_ != 0 && barriers_.are_idle() && executor_->run_block(living_)) {
      living_ = 0;
    }
  }
  executor_->end_turn(living_ == 0);
  return living_ == 0;
}

// Lanes that could run, and wait only to keep their warp together.
bool WarpScheduler::has_lanes_standing_by() const {
  for (const uint32_t warp : Lanes(living_))
    if (std::ranges::count(warps_[warp].paths, Wait::None, &Path::wait) > 1) return true;
  return false;
}

// Says whether any lane has moved.
bool WarpScheduler::run_round() {
  bool has_run = false;
  has_polled_ = false;
  const uint32_t first = grid_->random ? (*grid_->random)() % kMaxWarps : 0;
  for (const uint32_t turned : Lanes(std::rotr(living_, static_cast<int>(first)))) {
    const Turn turn = run_warp(warps_[(turned + first) % kMaxWarps]);
    has_run = has_run || turn != Turn::Idle;
    has_polled_ = has_polled_ || turn == Turn::Polled;
  }
  return has_run;
}

WarpScheduler::Turn WarpScheduler::run_warp(Warp& warp) {
  for (Path& path : warp.paths)
    if (path.wait == Wait::Yielded) path.wait = Wait::None;
  Turn turn = Turn::Idle;
  for (uint32_t limit = kNoLimit; Path* path = warp.next_path(limit);) {
    if (limit != kNoLimit && grid_->random && !is_lock_step_)
      if (Path& other = warp.paths[(*grid_->random)() % warp.paths.size()];
          other.wait == Wait::None)
        path = &other;
    Next next = Next::SamePath;
    do next = follow(warp, *path, executor_->run(warp, *path, limit));
    while (next == Next::SamePath && path->pc < limit);
    if (next == Next::OtherWarps) return Turn::Polled;
    turn = Turn::Ran;
    // Even if its own arrival has completed a barrier.
    if (next == Next::PathWaits && warp.paths.size() == 1) break;
  }
  return warp.has_lanes_that(Wait::Yielded) ? Turn::Polled : turn;
}

WarpScheduler::Next WarpScheduler::follow(Warp& warp, Path& path, Stop stop) {
  switch (stop) {
    case Stop::Moved:
      break;
    case Stop::Looped:
      check_in(warp.number, warp.paths[0]);
      break;
    case Stop::Accessed:
      return shuffle(warp, path);
    case Stop::Yielded:
      return pass_yield(warp, path);
    case Stop::Spun:
      return Next::OtherWarps;
    case Stop::Collective:
      path.wait = Wait::Collective;
      settle_collectives(warp, false);
      break;
    case Stop::Barrier:
      wait_at_barrier(warp, path);
      return Next::PathWaits;
    case Stop::Exit:
      exit(warp, path);
      break;
  }
  return Next::AnyPath;
}

WarpScheduler::Next WarpScheduler::pass_yield(Warp& warp, Path& path) {
  const bool is_due = ++block_.state().warps[warp.number].spins % kSpinsPerRound == 0;
  if (warp.paths.size() > 1 && !is_lock_step_ &&
      (++warp.parted_spins % kSpinsBeforeParting == 0 ||
       (is_due && warp.has_lanes_that(Wait::Yielded)))) {
    path.wait = Wait::Yielded;
    return Next::PathWaits;
  }
  return is_due ? Next::OtherWarps : Next::SamePath;
}

// After an access under a schedule seed: maybe other warps run, or the lanes part.
WarpScheduler::Next WarpScheduler::shuffle(Warp& warp, Path& path) {
  const uint64_t dice = (*grid_->random)();
  if (dice % 4 == 0) return Next::OtherWarps;
  const uint32_t parting = path.mask & dice >> 32;
  if (dice % 4 != 1 || is_lock_step_ || parting == 0 || parting == path.mask) return Next::SamePath;
  // The others stay behind until these have made their next access.
  path.mask ^= parting;
  warp.paths.push_back({path.pc, parting, Wait::Yielded});
  return Next::PathWaits;
}

void WarpScheduler::check_in(uint32_t warp, const Path& path) const {
  block_.check_in({path.pc, warp, *Lanes(path.mask)});
}

// Completes the collectives that can be, and says whether there were any.
bool WarpScheduler::settle_collectives(Warp& warp, bool is_lenient) {
  const uint32_t live = block_.state().warps[warp.number].live;
  uint32_t named[ir::kWarpSize];
  uint32_t waiting = 0;
  for (const Path& path : warp.paths) {
    if (path.wait != Wait::Collective) continue;
    const uint32_t* members = executor_->members(warp.number, path);
    for (const uint32_t lane : Lanes(path.mask)) named[lane] = members[lane] & live;
    waiting |= path.mask;
  }
  const uint32_t ready = ready_lanes(named, waiting, is_lenient);
  if (ready == 0) return false;
  std::vector<Path> meeting = warp.extract(ready);
  executor_->meet(warp.number, meeting);
  warp.paths.insert(warp.paths.end(), meeting.begin(), meeting.end());
  return true;
}

void WarpScheduler::wait_at_barrier(Warp& warp, Path& path) {
  const auto [instruction, named, threads, votes] = executor_->arrival(warp.number, path);
  if (named >= ir::kNamedBarriers || threads % ir::kWarpSize != 0)
    block_.fault(FaultKind::IllegalInstruction, {path.pc, warp.number, *Lanes(path.mask)},
                 fmt::format("barrier {} for {} threads (there are 16, for multiples of 32)", named,
                             threads));
  path.wait = Wait::Barrier;
  path.barrier = named + instruction.index;
  path.barrier_kind = instruction.barrier;
  barriers_.vote(path.barrier, threads, std::popcount(votes & path.mask));
  // Before Volta a warp arrives as a whole, with whichever lanes are active.
  if (is_lock_step_)
    for (Path& other : warp.paths)
      if (&other != &path) other.wait = Wait::Held;
  settle_arrival(warp);
}

// A warp arrives once all its living lanes have.
void WarpScheduler::settle_arrival(Warp& warp) {
  const auto first = std::ranges::find(warp.paths, Wait::Barrier, &Path::wait);
  if (first == warp.paths.end()) return;
  const uint32_t number = first->barrier;
  for (const Path& path : warp.paths)
    if (path.wait != Wait::Held && (path.wait != Wait::Barrier || path.barrier != number)) return;

  const bool waits = first->barrier_kind != ir::BarrierKind::Arrive;
  barriers_.arrive(number, warp.number, waits);
  if (block_.observer())
    for (const Path& path : warp.paths)
      if (path.wait == Wait::Barrier) barriers_.record(number, step_of(warp, path));
  if (!waits) release(warp, 0);
  settle_barrier(number);
}

void WarpScheduler::settle_barrier(uint32_t number) {
  const Barriers::Barrier* barrier = barriers_.complete(number, living_);
  if (!barrier) return;
  if (block_.observer()) block_.observer()->barrier_meeting(number, barrier->steps);
  for (const uint32_t warp : Lanes(barrier->waiting)) release(warps_[warp], barrier->votes);
  barriers_.reset(number);
}

void WarpScheduler::release(Warp& warp, uint32_t votes) {
  block_.state().warps[warp.number].result = votes;
  for (Path& path : warp.paths) {
    if (std::exchange(path.wait, Wait::None) != Wait::Barrier) continue;
    if (path.barrier_kind == ir::BarrierKind::Count || block_.observer())
      executor_->pass_barrier(warp.number, path, votes);
    ++path.pc;
  }
}

void WarpScheduler::exit(Warp& warp, Path& path) {
  const uint32_t live = block_.state().warps[warp.number].live &= ~path.mask;
  warp.paths.erase(warp.paths.begin() + (&path - warp.paths.data()));
  if (live != 0) {
    settle_collectives(warp, false);
    settle_arrival(warp);
    return;
  }
  living_ &= ~(1U << warp.number);
  for (const uint32_t number : Lanes(barriers_.used())) settle_barrier(number);
}

void WarpScheduler::resolve_standstill() {
  // Lanes that name each other with different masks are wrong, but a GPU may let them pass.
  for (const uint32_t warp : Lanes(living_))
    if (settle_collectives(warps_[warp], true)) return;
  std::vector<Step> steps;
  for (const uint32_t warp : Lanes(living_))
    for (const Path& path : warps_[warp].paths) steps.push_back(step_of(warps_[warp], path));
  if (block_.observer()) block_.observer()->deadlock(steps);
  throw Fault{FaultKind::Deadlock, describe_deadlock(block_, steps)};
}

Step WarpScheduler::step_of(const Warp& warp, const Path& path) const {
  return {executor_->instruction(path.pc), path.pc, warp.number, path.mask};
}

}  // namespace softwarp::engine
