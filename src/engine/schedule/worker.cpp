#include "engine/schedule/worker.h"

#include <algorithm>

#include "engine/memory_user.h"
#include "support/per_thread.h"

namespace softwarp::engine {
namespace {

using namespace std::chrono_literals;

// A batch should outlast the cost of claiming it, and no more.
constexpr auto kBatchTime = 50us;
constexpr auto kBriefLaunch = 10us;
// Nothing else is looked at meanwhile.
constexpr uint64_t kLongestRow = 1024;
// In blocks. It is what a round goes along in memory.
constexpr uint64_t kShortestRound = 64;
constexpr size_t kKeptMemory = 4 << 20;

// A thread's cluster keeps its buffers from one launch to the next.
std::unique_ptr<Cluster>& kept_cluster() { return per_thread<std::unique_ptr<Cluster>>(); }

}  // namespace

Worker::Worker(Grid& grid, uint32_t thread) : grid_(grid), thread_(thread) {
  turn_.cluster = std::move(kept_cluster());
}

Worker::~Worker() {
  if (!turn_.cluster || turn_.cluster->memory_size() >= kKeptMemory) return;
  turn_.cluster->abandon();
  kept_cluster() = std::move(turn_.cluster);
}

void Worker::run() {
  const MemoryUser user;
  if (Residents* residents = grid_.residents())
    run_in_turns(*residents);
  else
    run_batches();
  if (thread_ == 0 && grid_.threads() > 1)
    if (const bool is_brief = claimed_at_ - started_ < kBriefLaunch; is_brief != grid_.is_brief)
      grid_.is_brief = is_brief;
}

// No cluster waits for another.
void Worker::run_batches() {
  if (!turn_.cluster) turn_.cluster = std::make_unique<Cluster>();
  for (uint32_t share = thread_;;) {
    keep_time();
    const auto [begin, end] =
        grid_.claim(share, std::max(batch_, grid_.rounds > 1 ? kShortestRound : 1));
    if (begin == end) return;
    for (uint64_t round = 0; round < grid_.rounds; ++round)
      run_clusters(begin + round * grid_.cluster_count(), end + round * grid_.cluster_count());
  }
}

void Worker::run_clusters(uint64_t begin, uint64_t end) {
  for (uint64_t number = begin; number < end; ++number) {
    turn_.cluster->start(grid_, number);
    MemoryUser::pause_if_asked();
    // A row must not reach across a gap in a portion.
    uint64_t row = std::min(end - number, kLongestRow);
    while (grid_.cluster_number(number + row - 1) - grid_.cluster_number(number) != row - 1)
      row /= 2;
    if (const uint32_t count = turn_.cluster->run_row(row))
      number += count - 1;
    else
      while (!turn_.cluster->take_turn()) MemoryUser::pause_if_asked();
  }
}

void Worker::run_in_turns(Residents& residents) {
  while (residents.next(turn_)) {
    MemoryUser::pause_if_asked();
    // These are claimed one by one, so the clock only tells when to wake the pool.
    if (grid_.threads() > 1 && !grid_.has_woken_pool()) keep_time();
    if (turn_.kind == Residents::Turn::Kind::First) {
      if (!turn_.cluster) turn_.cluster = std::make_unique<Cluster>();
      turn_.cluster->start(grid_, turn_.number);
      // Under a seed, a cluster that starts earlier need not make its first access earlier.
      turn_.has_ended = false;
      if (grid_.random) continue;
    }
    turn_.has_ended = turn_.watch
                          ? turn_.watch->take_turn(*turn_.cluster, residents.probe_interval())
                          : turn_.cluster->take_turn();
  }
  if (grid_.threads() > 1) claimed_at_ = Clock::now();
}

// Sizes the next batch, and wakes the pool unless the launch looks too short for that to pay.
void Worker::keep_time() {
  if (grid_.cluster_count() == 1) return;
  const Clock::time_point now = Clock::now();
  const bool is_brief = grid_.is_brief.load(std::memory_order_relaxed);
  if (started_ == Clock::time_point()) {
    started_ = now;
    if (is_brief) batch_ = 4;
  } else {
    grid_.engine.note_time(now - claimed_at_);
    batch_ = now - claimed_at_ < kBatchTime ? batch_ * 4 : std::max<uint64_t>(batch_ / 2, 1);
    batch_ = std::min(batch_, grid_.cluster_count());
  }
  claimed_at_ = now;
  if (grid_.threads() > 1 && (!is_brief || now - started_ > kBriefLaunch)) grid_.wake_pool_once();
}

}  // namespace softwarp::engine
