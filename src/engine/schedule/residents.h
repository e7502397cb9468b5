// The living clusters of a launch whose blocks may wait for each other.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "engine/schedule/cluster.h"
#include "engine/schedule/poll_watch.h"

namespace softwarp::engine {

// Clusters start in order, and no more are alive than the GPU would hold. One that does not end in
// its turn is parked here, and any thread may give it the next, so a thread that the system puts
// aside holds up only the cluster in its hands.
//
// At first there is one living cluster for each thread. That is enough for blocks that wait for
// earlier ones. Only when all have had a turn in vain, as at a barrier over the grid, may twice as
// many live. Under a schedule seed, the turns go to random clusters.
//
// A cluster may cancel others and do their work. The first wave always starts, as on the GPU, and
// each of its clusters gets an equal share of the rest. The wave is at most half of the grid, so
// that a small test takes a persistent kernel round its loop too.
class Residents {
 public:
  // A cluster in a thread's hands.
  struct Turn {
    enum class Kind : uint8_t { None, First, Later };

    Kind kind = Kind::None;
    bool has_ended = false;  // set by the thread
    uint64_t number = 0;
    uint64_t ends_before = 0;
    std::unique_ptr<Cluster> cluster;  // for a first turn, an object to use again, or none
    std::unique_ptr<PollWatch> watch;  // if no cluster has ended for a while
  };

  Residents(Grid& grid, uint32_t threads);

  // Takes a thread's last turn back, and gives it the next. False if nothing is left for it.
  bool next(Turn& turn);
  // The number of a cluster that now will never start, for one that has asked so often `before`.
  std::optional<uint64_t> cancel(uint64_t before);
  Clock::duration probe_interval() const { return patience_ / 8; }

 private:
  static constexpr uint64_t kNever = ~uint64_t{0};

  // A cluster that has not ended in its first turn.
  struct Slot {
    uint64_t number;
    std::unique_ptr<Cluster> cluster;  // null during its turn
    std::unique_ptr<PollWatch> watch;
    // The value of `ends_` when it last had a turn in vain, and when it was last found idle.
    uint64_t stalled_at = kNever, idle_at = kNever;
  };
  using Place = std::vector<Slot>::iterator;

  uint64_t unstarted() const;
  bool can_start() const { return unstarted() != 0 && living_ < limit_; }
  bool claim(Turn& turn);
  bool start(Turn& turn);
  bool resume(Turn& turn, Place slot);
  Place find(uint64_t number);
  Place first_parked(uint64_t number);
  void note_end(Turn& turn);
  void park(Turn& turn);
  void note_idleness(Slot& slot, Clock::duration stall);
  void give_way(std::unique_lock<std::mutex>& lock);
  bool next_at_random(Turn& turn);

  Grid& grid_;
  const uint64_t count_, limit_, first_wave_;
  const Clock::duration patience_;
  std::atomic<uint64_t> claimed_ = 0;  // of the first wave
  std::atomic<uint64_t> next_later_;   // of the others, to start or to be cancelled
  std::atomic<bool> has_slots_ = false;

  alignas(64) std::mutex mutex_;
  std::vector<Slot> slots_;  // by number
  std::vector<std::unique_ptr<Cluster>> spare_;
  uint64_t living_ = 0, allowed_;
  uint64_t ends_ = 0;
  uint64_t turns_ = 0, stalled_ = 0, idle_ = 0;  // since the last end
  Clock::time_point first_turn_;                 // the same
  bool is_probing_ = false;
  bool has_told_ = false;
  uint64_t sweep_ = 0;  // the number from which the sweep over the parked clusters goes on
  uint64_t ends_before_sweep_ = kNever;
};

}  // namespace softwarp::engine
