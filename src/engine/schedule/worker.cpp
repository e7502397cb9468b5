#include "engine/schedule/worker.h"

#include <algorithm>
#include <numeric>
#include <thread>

#include "support/per_thread.h"

namespace softwarp::engine {
namespace {

using namespace std::chrono_literals;

// A batch should outlast the cost of claiming it, and no more.
constexpr auto kBatchTime = 50us;
constexpr auto kBriefLaunch = 10us;
constexpr size_t kKeptMemory = 4 << 20;
constexpr size_t kShuffledAtOnce = 8;

}  // namespace

// Blocks keep their buffers from one launch to the next.
std::vector<std::unique_ptr<Cluster>>& Worker::kept_clusters() {
  return per_thread<std::vector<std::unique_ptr<Cluster>>>();
}

Worker::~Worker() {
  for (size_t i = 0; i < living_; ++i) clusters_[i]->abandon();
  clusters_.resize(!clusters_.empty() && clusters_[0]->memory_size() < kKeptMemory ? 1 : 0);
}

void Worker::keep_time() {
  if (grid_.clusters.count() == 1) return;
  // These are claimed one by one, so the clock only tells when to wake the pool.
  if (grid_.executable.polls && grid_.has_woken_pool_.load(std::memory_order_relaxed)) return;
  const Clock::time_point now = Clock::now();
  if (started_ == Clock::time_point()) {
    started_ = now;
    if (grid_.variant && grid_.variant->is_brief.load(std::memory_order_relaxed)) batch_ = 4;
  } else {
    batch_ = now - claimed_at_ < kBatchTime ? batch_ * 4 : std::max<uint64_t>(batch_ / 2, 1);
    batch_ = std::min(batch_, grid_.clusters.count());
  }
  claimed_at_ = now;
  const bool is_brief = grid_.variant && grid_.variant->is_brief.load(std::memory_order_relaxed);
  if (grid_.threads_ > 1 && (!is_brief || now - started_ > kBriefLaunch) &&
      !grid_.has_woken_pool_.load(std::memory_order_relaxed)) {
    grid_.has_woken_pool_ = true;
    SharedJob::wake_pool();
  }
}

bool Worker::refill() {
  keep_time();
  // Blocks that poll tend to wait for their neighbours, so those must not lie unstarted in a batch.
  claimed_ = grid_.claim(share_, grid_.executable.polls ? 1 : batch_);
  return claimed_.begin != claimed_.end;
}

bool Worker::start_next() {
  if (claimed_.begin == claimed_.end && !refill()) return false;
  if (living_ == clusters_.size()) clusters_.push_back(std::make_unique<Cluster>());
  clusters_[living_++]->start(grid_, claimed_.begin++);
  return true;
}

void Worker::take_turn(size_t position) {
  if (!clusters_[position]->take_turn()) return;
  const auto first = clusters_.begin();
  if (position + 1 < living_--)
    std::rotate(first + static_cast<ptrdiff_t>(position),
                first + static_cast<ptrdiff_t>(position) + 1,
                first + static_cast<ptrdiff_t>(living_) + 1);
}

// A few blocks run at once, in random turns. More join when none has ended for a while.
void Worker::run_shuffled(size_t limit) {
  for (uint64_t fruitless = 0;; ++fruitless) {
    const size_t wanted = std::min<uint64_t>(limit, kShuffledAtOnce + fruitless / 256);
    while (living_ < wanted && start_next()) {
    }
    const size_t before = living_;
    if (before == 0) return;
    take_turn((*grid_.random)() % living_);
    if (living_ < before) fruitless = 0;
  }
}

void Worker::run() {
  const size_t limit =
      std::max<size_t>(1, grid_.launch.resident_blocks / grid_.launch.cluster.count());
  if (grid_.random) return run_shuffled(limit);

  for (;;) {
    // Each sweep over those that wait lets as many again start, so a full grid takes few sweeps.
    const size_t waiting = living_;
    bool has_started = false;
    while (living_ <= 2 * waiting && living_ < limit && start_next()) {
      has_started = true;
      take_turn(living_ - 1);
      if (waiting > 0 && living_ == waiting) break;
    }
    if (living_ == 0) break;
    if (!has_started) std::this_thread::yield();
    for (size_t position = 0; position < living_;) {
      const size_t before = living_;
      take_turn(position);
      position += living_ == before;
    }
  }
  if (is_owner_ && grid_.variant && grid_.threads_ > 1)
    if (const bool is_brief = claimed_at_ - started_ < kBriefLaunch;
        is_brief != grid_.variant->is_brief)
      grid_.variant->is_brief = is_brief;
}

}  // namespace softwarp::engine
