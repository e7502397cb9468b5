// A vector clock over millions of agents.
#pragma once

#include <cstdint>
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
  bool is_empty() const { return root_ == nullptr; }
  // True only for copies of one clock.
  bool is_copy_of(const VectorClock& other) const { return root_ == other.root_; }

  // Raises the time of the 32^`level` agents that start at `first`.
  void raise(uint64_t first, uint32_t time, uint32_t level = 0);
  // Raises the time of `first` + i for each bit i of `mask`. `first` is a multiple of 32.
  void raise_each(uint64_t first, uint32_t mask, uint32_t time);
  void join(const VectorClock& other);

  struct Node;

 private:
  void join_at(uint64_t first, std::shared_ptr<const Node> node);

  std::shared_ptr<const Node> root_;
};

}  // namespace softwarp::check
