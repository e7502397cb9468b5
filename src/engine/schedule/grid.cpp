#include "engine/schedule/grid.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/event_log.h"
#include "engine/observer.h"
#include "engine/schedule/residents.h"
#include "engine/schedule/worker.h"
#include "engine/settings.h"
#include "support/host/float_control.h"

namespace softwarp::engine {
namespace {

constexpr double kLongestTimeout = 1e9;  // seconds; more would overflow the clock
// Each round of a claim is started by itself.
constexpr uint64_t kLeastOfRound = 32;

uint64_t next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Grid::Grid(const Launch& launch, const ir::Kernel& kernel, const Engine& engine, bool polls,
           std::atomic<bool>& is_brief, const Portion* portion, const Launch* stated)
    : launch(launch),
      stated(stated ? *stated : launch),
      rounds(launch.grid.y / this->stated.grid.y),
      kernel(kernel),
      engine(engine),
      clusters{launch.grid.x / launch.cluster.x, launch.grid.y / launch.cluster.y,
               launch.grid.z / launch.cluster.z},
      warps_per_block((launch.block.count() + ir::kWarpSize - 1) / ir::kWarpSize),
      serial(next_serial()),
      is_brief(is_brief),
      portion_(portion),
      cluster_count_(portion ? 0 : clusters.count() / rounds) {
  if (portion) {
    for (const Portion::Run& run : portion->runs) {
      run_starts_.push_back(cluster_count_);
      cluster_count_ += run.count;
    }
  }
  const Settings& chosen = settings();
  if (chosen.schedule_seed)
    random = std::make_unique<std::mt19937_64>(*chosen.schedule_seed + (launch.grid_id << 32));
  const bool wants_one_thread = (launch.observer && launch.observer->wants_one_thread()) ||
                                (launch.log_readers && launch.log_readers->wants_one_thread());
  if (!random && !wants_one_thread) threads_ = std::min<uint64_t>(chosen.threads, cluster_count_);
  if (polls || random)
    residents_ = std::make_unique<Residents>(*this, threads_);
  else if (threads_ > 1 && !launch.observer)
    shares_ = many_shares_ = std::vector<Share>(threads_);
  const uint64_t each = cluster_count_ / shares_.size();
  for (size_t share = 0; share < shares_.size(); ++share) {
    shares_[share].next.store(share * each, std::memory_order_relaxed);
    shares_[share].end = share + 1 < shares_.size() ? (share + 1) * each : cluster_count_;
  }
  if (chosen.timeout_seconds > 0)
    deadline_ =
        Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(
                           std::min(chosen.timeout_seconds, kLongestTimeout)));
}

Grid::~Grid() = default;

std::optional<Fault> Grid::run() {
  std::optional<Alarm> alarm;
  if (deadline_) alarm.emplace(stop, *deadline_);
  if (threads_ > 1)
    share();
  else
    work(0);
  return std::move(fault_);
}

void Grid::work(uint32_t thread) noexcept {
  const host::DefaultFloatControl float_control(kernel.flushes_denormals);
  try {
    Worker(*this, thread).run();
  } catch (Fault& fault) {
    fail(std::move(fault));
  } catch (const std::bad_alloc&) {
    fail({FaultKind::OutOfHostMemory,
          fmt::format("the host ran out of memory in kernel {}", kernel.name)});
  } catch (const std::exception& error) {
    fail({FaultKind::Unsupported, fmt::format("kernel {} failed: {}", kernel.name, error.what())});
  }
}

void Grid::fail(Fault fault) {
  const std::lock_guard lock(fault_mutex_);
  if (!fault_) fault_ = std::move(fault);
  stop = true;
}

uint64_t Grid::in_portion(uint64_t count) const {
  const size_t run = std::ranges::upper_bound(run_starts_, count) - run_starts_.begin() - 1;
  return portion_->runs[run].first + (count - run_starts_[run]);
}

// Runs of neighbouring blocks suit the caches; they shrink so that the threads end together.
Grid::Range Grid::claim(uint32_t& share, uint64_t most) {
  for (size_t tried = 0; tried < shares_.size(); ++tried, ++share) {
    if (share >= shares_.size()) share %= shares_.size();
    auto& [next, end] = shares_[share];
    const uint64_t left = end - std::min(end, next.load(std::memory_order_relaxed));
    if (left == 0) continue;
    const uint64_t part = std::max(left / 3, rounds > 1 ? kLeastOfRound : 1);
    const uint64_t count = threads_ == 1 ? most : std::min(part, most);
    const uint64_t begin = next.fetch_add(count, std::memory_order_relaxed);
    if (begin < end) return {begin, std::min(begin + count, end)};
  }
  return {};
}

uint64_t Grid::resident_clusters() const {
  return std::max<uint64_t>(1, launch.resident_blocks / launch.cluster.count());
}

void Grid::wake_pool_once() {
  if (has_woken_pool()) return;
  has_woken_pool_ = true;
  wake_pool();
}

}  // namespace softwarp::engine
