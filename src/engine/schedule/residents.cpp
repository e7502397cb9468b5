#include "engine/schedule/residents.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "engine/schedule/grid.h"
#include "engine/services.h"
#include "engine/settings.h"
#include "support/message.h"

namespace softwarp::engine {
namespace {

// Where each block needs several turns after its predecessor's, only the oldest gets anywhere. At
// barriers over the grid it is no better off than the others, but there none ends.
constexpr uint64_t kTurnsPerTurnOfOldest = 4;
// Under a schedule seed so many run at once, and one more for so many turns without an end.
constexpr uint64_t kShuffledAtOnce = 8;
constexpr uint64_t kShuffledTurnsPerStart = 256;

}  // namespace

Residents::Residents(Grid& grid, uint32_t threads)
    : grid_(grid),
      count_(grid.cluster_count()),
      limit_(grid.resident_clusters()),
      // All the blocks of a cooperative launch are there from the start.
      first_wave_(grid.launch.grid_workspace != 0 ? count_ : std::min(limit_, (count_ + 1) / 2)),
      patience_(settings().patience),
      next_later_(first_wave_),
      allowed_(std::min<uint64_t>(threads, limit_)) {}

bool Residents::next(Turn& turn) {
  // Mostly nobody waits, and a new cluster just takes the place of the last.
  if (turn.has_ended && !has_slots_.load(std::memory_order_relaxed) && !grid_.random && claim(turn))
    return true;

  std::unique_lock lock(mutex_);
  if (turn.has_ended)
    note_end(turn);
  else if (turn.kind != Turn::Kind::None)
    park(turn);
  if (grid_.random) {
    if (turns_ % kShuffledTurnsPerStart == kShuffledTurnsPerStart - 1) give_way(lock);
    return next_at_random(turn);
  }

  if (turn.has_ended && resume(turn, first_parked(turn.number))) return true;
  if (living_ < allowed_ && start(turn)) return true;
  if (ends_ > 0 && turns_ % kTurnsPerTurnOfOldest == kTurnsPerTurnOfOldest - 1 &&
      slots_.size() > 1 && slots_.front().cluster)
    return resume(turn, slots_.begin());
  if (first_parked(sweep_) == slots_.end()) {
    sweep_ = 0;
    if (std::exchange(ends_before_sweep_, ends_) == ends_) give_way(lock);
  }
  if (!resume(turn, first_parked(sweep_)) && !resume(turn, first_parked(0))) return start(turn);
  sweep_ = turn.number + 1;
  return true;
}

// Whoever the clusters wait for may need this CPU, or may not have been started yet.
void Residents::give_way(std::unique_lock<std::mutex>& lock) {
  const bool waits_for_outside = stalled_ == living_ && !can_start();
  lock.unlock();
  if (waits_for_outside && grid_.launch.services) grid_.launch.services->stalled();
  std::this_thread::yield();
  lock.lock();
}

bool Residents::next_at_random(Turn& turn) {
  if (living_ < kShuffledAtOnce + turns_ / kShuffledTurnsPerStart && start(turn)) return true;
  if (slots_.empty()) return false;
  return resume(turn, slots_.begin() + static_cast<ptrdiff_t>((*grid_.random)() % slots_.size()));
}

uint64_t Residents::unstarted() const {
  return first_wave_ - std::min(claimed_.load(), first_wave_) + count_ -
         std::min(next_later_.load(), count_);
}

std::optional<uint64_t> Residents::cancel(uint64_t before) {
  if (before >= (count_ - 1) / first_wave_) return std::nullopt;
  const uint64_t number = next_later_.fetch_add(1, std::memory_order_relaxed);
  return number < count_ ? std::optional(number) : std::nullopt;
}

bool Residents::claim(Turn& turn) {
  uint64_t number = claimed_.load(std::memory_order_relaxed);
  if (number < first_wave_) number = claimed_.fetch_add(1, std::memory_order_relaxed);
  if (number >= first_wave_) number = next_later_.fetch_add(1, std::memory_order_relaxed);
  if (number >= count_) return false;
  turn.kind = Turn::Kind::First;
  turn.number = number;
  return true;
}

bool Residents::start(Turn& turn) {
  if (living_ >= limit_ || !claim(turn)) return false;
  ++living_;
  if (!turn.cluster && !spare_.empty()) {
    turn.cluster = std::move(spare_.back());
    spare_.pop_back();
  }
  return true;
}

bool Residents::resume(Turn& turn, Place slot) {
  if (slot == slots_.end()) return false;
  if (turn.cluster) spare_.push_back(std::move(turn.cluster));
  turn.kind = Turn::Kind::Later;
  turn.number = slot->number;
  turn.ends_before = ends_;
  turn.cluster = std::move(slot->cluster);
  if (is_probing_)
    turn.watch = slot->watch ? std::move(slot->watch) : std::make_unique<PollWatch>();
  return true;
}

Residents::Place Residents::find(uint64_t number) {
  return std::ranges::lower_bound(slots_, number, {}, &Slot::number);
}

Residents::Place Residents::first_parked(uint64_t number) {
  return std::find_if(find(number), slots_.end(), [](const Slot& slot) { return !!slot.cluster; });
}

void Residents::note_end(Turn& turn) {
  if (turn.kind == Turn::Kind::Later) slots_.erase(find(turn.number));
  has_slots_.store(!slots_.empty(), std::memory_order_relaxed);
  turn.watch.reset();
  --living_;
  ++ends_;
  turns_ = stalled_ = idle_ = 0;
  is_probing_ = false;
}

void Residents::park(Turn& turn) {
  auto slot = find(turn.number);
  if (turn.kind == Turn::Kind::First) {
    slot = slots_.insert(slot, {turn.number});
    has_slots_.store(true, std::memory_order_relaxed);
  } else if (turn.ends_before == ends_ && std::exchange(slot->stalled_at, ends_) != ends_) {
    ++stalled_;
  }
  slot->cluster = std::move(turn.cluster);

  const Clock::time_point now = Clock::now();
  if (turns_++ == 0) first_turn_ = now;
  const bool is_slow = now - first_turn_ >= probe_interval();
  // After a while, the others no longer wait for one whose turn goes on and on.
  if (living_ >= allowed_ && (stalled_ == living_ || is_slow))
    allowed_ = std::min(2 * living_, limit_);
  is_probing_ = is_slow && !has_told_;
  if (turn.watch) {
    slot->watch = std::move(turn.watch);
    note_idleness(*slot, now - first_turn_);
  }
}

void Residents::note_idleness(Slot& slot, Clock::duration stall) {
  idle_ -= slot.idle_at == ends_;
  slot.idle_at = slot.watch->is_idle() ? ends_ : kNever;
  idle_ += slot.idle_at == ends_;
  // The oldest speaks for all, as the others may well be waiting for it.
  if (idle_ < living_ || can_start() || stall < patience_ || &slot != slots_.data() ||
      std::exchange(has_told_, true))
    return;
  const uint64_t size = grid_.launch.cluster.count();
  const std::string waiting =
      unstarted() == 0
          ? ""
          : fmt::format("; {} more blocks cannot start, as only {} fit on the GPU at once",
                        unstarted() * size, limit_ * size);
  say(
      fmt::format("nothing but polling of unchanged memory for {} s: {}{}. "
                  "If it never ends, --timeout makes the launch fail.",
                  std::chrono::duration_cast<std::chrono::seconds>(stall).count(),
                  slot.watch->description(), waiting));
}

}  // namespace softwarp::engine
