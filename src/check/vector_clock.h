// A vector clock over millions of agents.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

namespace softwarp::check {

// For each agent, the time below which all its actions are known to have happened before.
//
// Agents are the leaves of a tree with 32 branches a node, and a node can speak for all agents
// under it, such as a warp or a block. Nodes never change and are shared, so a copy is free and a
// join costs only as much as the two clocks differ.
class VectorClock {
 public:
  static constexpr uint32_t kBitsPerLevel = 5;

  uint32_t time_of(uint64_t agent) const;
  // The latest time of any of the 32 agents that start at `first`, a multiple of 32.
  uint32_t latest_of_32(uint64_t first) const;
  // Calls `test(agent, time)` for those of the 32^`level` agents from `first` that have a time,
  // until it holds. Times of wider groups of agents do not count.
  bool any_in(uint64_t first, uint32_t level,
              const std::function<bool(uint64_t, uint32_t)>& test) const;
  bool is_empty() const { return root_ == nullptr; }
  // True only for copies of one clock.
  bool is_copy_of(const VectorClock& other) const { return root_ == other.root_; }

  // Raises the time of the 32^`level` agents that start at `first`.
  void raise(uint64_t first, uint32_t time, uint32_t level = 0);
  // Raises the time of `first` + i for each bit i of `mask`. `first` is a multiple of 32.
  void raise_each(uint64_t first, uint32_t mask, uint32_t time);
  void join(const VectorClock& other);

  // Counts the branches that this thread's joins have visited.
  static uint64_t work();

  struct Node;
  // Names one state of a GrowingClock.
  struct Stamp {
    uint64_t clock = 0;  // 0 for none
    uint64_t version = 0;
  };

 private:
  friend class GrowingClock;

  void join_at(uint64_t first, std::shared_ptr<const Node> node, Stamp stamp);

  std::shared_ptr<const Node> root_;
};

// A clock that many threads add to and learn from, such as what has been released at one address.
//
// It stamps the nodes that it makes. Of two nodes in one place with its stamp, the later holds all
// that the earlier does, so to join an old state with a new one costs nothing. Otherwise each
// thread that takes a lock would walk through all that has happened since the lock's last owner.
class GrowingClock {
 public:
  GrowingClock();
  GrowingClock(const GrowingClock&) = delete;
  GrowingClock& operator=(const GrowingClock&) = delete;

  const VectorClock& now() const { return clock_; }
  // True if that has changed it.
  bool add(const VectorClock& more);

 private:
  VectorClock clock_;
  VectorClock::Stamp stamp_;
};

}  // namespace softwarp::check
