// The order that mbarriers, cluster barriers and waits for asynchronous copies make.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <utility>

#include "check/kernel/memory/visit.h"
#include "check/kernel/order/block_order.h"

namespace softwarp::check {

struct Mbarrier {
  struct Arrival {
    BlockOrder::Event event;
    uint32_t origin;
  };

  // A phase is seen to have ended when an instruction finds the other parity.
  void reach(uint32_t current_parity) {
    if (std::exchange(parity, current_parity) == current_parity) return;
    ended = arrived;
    last_of_ended = {std::exchange(last, {}), last_of_ended[0]};
  }

  uint32_t parity = 0;
  VectorClock arrived;
  VectorClock ended;  // what had arrived when the last phase ended
  // Of this phase: its last bulk copy, or else its last arrival with release order. Whoever knows
  // that the phase has ended knows of that.
  std::optional<Arrival> last;
  std::array<std::optional<Arrival>, 2> last_of_ended;  // the latest phase first
};

struct ClusterSignals {
  std::unordered_map<uint32_t, Mbarrier> mbarriers;  // by Cluster address, with its rank
  std::array<VectorClock, 2> arrivals;               // at the cluster's barrier, by parity
  std::array<VectorClock, 2> relaxed_arrivals;       // all that came before those that are relaxed
  VectorClock met;                                   // the same, once the barrier has opened
  VectorClock proxy_fenced;                          // all that came before a proxy fence
};

class AsynchronousOrder {
 public:
  AsynchronousOrder(BlockOrder& order, const engine::Registers& registers, ClusterSignals& signals,
                    uint32_t rank)
      : order_(order), registers_(registers), signals_(signals), rank_(rank) {}

  // Who makes an intrinsic's access. A copy's access to its mbarrier also ends the copy.
  Actor actor_of(const Visit& visit);
  void after(const engine::Step& step);
  // After a test of mbarriers: for each, its lanes and whether they pass.
  void for_each_test(const engine::Step& step,
                     const std::function<void(Mbarrier&, uint32_t, bool)>& visit);

 private:
  template <class T>
  const T* lanes(const engine::Step& step, ir::Value value) const {
    return static_cast<const T*>(registers_.lanes(step.warp, value));
  }
  Mbarrier& mbarrier_at(uint32_t address);
  VectorClock released_by(const engine::Step& step, uint32_t mask);
  template <class Key, class Visit>
  void for_each_mbarrier(const engine::Step& step, Key key, Visit visit);
  Mbarrier::Arrival just_now(Actor actor, const engine::Step& step, uint32_t mask) const;
  void use_mbarriers(const engine::Step& step);
  void use_cluster_barrier(const engine::Step& step);

  BlockOrder& order_;
  const engine::Registers& registers_;
  ClusterSignals& signals_;
  const uint32_t rank_;
  std::array<uint32_t, ir::kWarpSize> odd_arrivals_{};  // by warp: lanes, at the cluster's barrier
};

}  // namespace softwarp::check
