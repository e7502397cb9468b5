// Happens-before among the threads of a launch, as the PTX memory model defines it.
//
// Each block has a time, which ticks whenever its threads synchronise. What a thread knows is kept
// at the widest level that shares it: a barrier of the whole block or warp only moves a number, and
// vector clocks hold the rest.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "check/kernel/memory/shadow.h"
#include "check/kernel/order/agents.h"
#include "check/kernel/order/launch_order.h"
#include "check/vector_clock.h"
#include "engine/observer.h"

namespace softwarp::check {

class BlockOrder {
 public:
  // Either may be null, where nothing orders at that scope. Without `has_narrow_scopes`, the
  // kernel's fences and strong accesses all reach the whole launch.
  BlockOrder(uint32_t block, uint32_t threads, Releases* cluster, LaunchOrder* launch,
             bool has_narrow_scopes);

  uint32_t block() const { return block_; }
  uint32_t now() const { return now_; }
  // All that the block's threads did before this time happens before all that they do now.
  uint32_t floor() const { return floor_; }
  uint32_t warp_floor(uint32_t warp) const { return std::max(floor_, warps_[warp].floor); }
  bool knows_only_floors(uint32_t warp) const {
    return known_to_all_.is_empty() && !lanes_differ(warp);
  }
  // False if all lanes of the warp know the same.
  bool lanes_differ(uint32_t warp) const { return warps_[warp].threads != nullptr; }

  using Event = Action;
  bool knows(uint32_t thread, const Event& event, Effort effort = Effort::Exact) const;
  // Whether a fence of a wide enough scope would make it known.
  bool has_observed(uint32_t thread, const Event& event, Effort effort = Effort::Exact) const;
  // Whether any of these clocks, of the block's cluster, or a thread's notes hold the event.
  bool holds(std::initializer_list<const VectorClock*> clocks, const Event& event,
             Effort effort = Effort::Exact, uint32_t thread = 0, const Notes& notes = {}) const;
  // Whether Effort makes a difference.
  bool searches() const { return graph() != nullptr; }
  // A quick way to tell that `thread` knows nothing of another warp, beyond the floor.
  bool knows_nothing_of(uint32_t thread, uint32_t block, uint32_t other) const {
    const uint32_t warp = thread / ir::kWarpSize;
    return (block != block_ || other / ir::kWarpSize != warp) && knows_only_floors(warp);
  }

  void sync_block();
  void sync_lanes(uint32_t warp, uint32_t mask);
  // For a barrier that not all threads share. Use it beside `publish` and `learn`.
  void pass_fences_to_block(uint32_t warp);
  // The lanes have exchanged registers, so their loads are done, and what one has acquired holds
  // for all. Their stores may not be visible.
  void exchange(uint32_t warp, uint32_t mask);

  void fence(uint32_t warp, uint32_t mask, ir::Order order, ir::Scope scope);
  // For the strong accesses of a kernel. `locations` names each lane's, uniquely in the launch.
  void read_strongly(uint32_t warp, uint32_t mask, const uint64_t* locations, bool is_acquire,
                     ir::Scope scope);
  // Who reads a store, unlike an update, does not follow the earlier releases there. True if one of
  // the lanes has released anything new where another writes.
  bool write_strongly(uint32_t warp, uint32_t mask, const uint64_t* locations, uint32_t size,
                      bool is_store, bool is_release, ir::Scope scope);
  // The lanes have read a signal from outside the launch.
  void hear(uint32_t warp, uint32_t mask, uint32_t epoch, bool is_acquire);

  // All that the lanes have done and know, and the way for others to learn it.
  VectorClock publish(uint32_t warp, uint32_t mask);
  void learn(uint32_t warp, uint32_t mask, const VectorClock& clock);
  // What the lanes' last fences released.
  VectorClock fenced(uint32_t warp, uint32_t mask, uint32_t scope = 0);
  // Stands for the asynchronous copies that the lanes have started so far.
  VectorClock copies_so_far(Actor actor, uint32_t warp, uint32_t mask);
  // Closes a group of each lane's copies, and waits for all but the newest `pending` groups.
  void commit_copies(bool is_bulk, uint32_t warp, uint32_t mask);
  void wait_for_copies(Actor actor, uint32_t warp, uint32_t mask, uint32_t pending);
  // All four warps of a group have started a product. So whichever of them waits, waits for all.
  void issue_product(uint32_t warp) { products_issued_[warp / 4] = ++now_; }
  void commit_products(uint32_t warp);
  void wait_for_products(uint32_t warp, uint32_t pending);

 private:
  // Block, cluster, and device or system.
  static constexpr uint32_t kScopes = 3;

  struct Fence {
    VectorClock known;
    uint32_t time = 0;  // 0 before the first
    Notes notes{};
  };
  struct Thread {
    VectorClock known;
    std::array<VectorClock, kScopes> observed;  // by relaxed reads; a fence makes it known
    std::array<Fence, kScopes> fences;
    std::array<std::vector<uint32_t>, 2> group_ends;  // of its latest copies and bulk copies
    // Its own notes in the ReleaseGraph stay out of its clocks until it synchronises with its
    // block, so that the lanes of a warp can share those.
    Notes known_notes{}, observed_notes{};
    Notes latest_notes{};
    std::array<uint32_t, 3> last_release{};  // 1 + its chain, the fence's time, and `passes_`
  };
  // A fence counts as if it stood on either side of a barrier. The memory model does not promise
  // that, but the GPU and much of NVIDIA's own code do.
  struct PassedFences {
    std::array<VectorClock, kScopes> released, observed;
  };
  struct Warp {
    PassedFences passed;
    uint32_t unpassed = 0;  // lanes that have fenced or observed since they last synchronised
    uint32_t noted = 0;     // lanes with notes that their clocks lack
    uint32_t lanes = 0;
    uint32_t floor = 0;
    uint32_t read_floor = 0;
    uint32_t epoch = 0;                  // the latest that any of its lanes follows
    std::vector<uint32_t> product_ends;  // of its latest groups
    std::unique_ptr<std::array<Thread, ir::kWarpSize>> threads;
  };

  std::array<Thread, ir::kWarpSize>& threads_of(uint32_t warp);
  VectorClock known_to_all_of(uint32_t warp) const;
  void add_learnt(VectorClock& to, uint32_t warp, uint32_t mask) const;
  void add_fenced_clocks(VectorClock& to, uint32_t warp, uint32_t mask, uint32_t scope);
  ReleaseGraph* graph() const { return launch_ != nullptr ? launch_->graph() : nullptr; }
  void receive(uint32_t warp, uint32_t mask, const VectorClock& clock, bool is_acquire,
               uint32_t scope);
  void reach_epoch(uint32_t warp, const VectorClock& clock);
  void overwrite(uint32_t warp, uint32_t mask, const uint64_t* locations);
  void post_release(uint32_t warp, uint32_t mask, const uint64_t* locations, uint32_t size,
                    bool is_release);
  void read_from_graph(uint32_t warp, uint32_t mask, const uint64_t* locations, bool is_acquire);
  void add_notes(VectorClock& to, uint32_t thread, const Notes& notes) const;
  void settle_notes(uint32_t warp, uint32_t mask);
  VectorClock publish_settled(uint32_t warp, uint32_t mask);
  uint32_t release_to_graph(uint32_t warp, uint32_t mask, const uint64_t* locations,
                            bool is_release);
  void pass_fences(uint32_t warp, uint32_t mask);
  template <class Visit>
  void for_each_scope(ir::Scope widest, Visit visit);
  template <class Visit>
  void for_each_releases(ir::Scope widest, Visit visit);

  const uint32_t block_;
  uint32_t now_ = 0;
  uint32_t floor_ = 0;
  VectorClock known_to_all_;
  PassedFences passed_;
  uint32_t passes_ = 0;  // counts the changes of all PassedFences
  bool has_fenced_ = false;
  const bool has_narrow_scopes_;
  std::vector<Warp> warps_;
  std::array<uint32_t, ir::kWarpSize / 4> products_issued_{};
  Releases own_releases_;
  std::array<Releases*, kScopes> releases_;
  LaunchOrder* const launch_;
  // By location, a bit for each warp that has released there or has read a release.
  std::unordered_map<uint64_t, uint32_t> takers_;
};

Phase phase_of(const LaunchOrder& launch, const BlockOrder::Event& event);

// By the thread of the record's first byte.
inline BlockOrder::Event event_of(const RecordFormat& format, Record record) {
  return {format.block(record), format.actor(record),
          RecordFormat::thread(record, std::countr_zero(record & RecordFormat::kBytes)),
          format.time(record)};
}

}  // namespace softwarp::check
