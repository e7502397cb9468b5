#include "check/vector_clock.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <vector>

namespace softwarp::check {

struct VectorClock::Node {
  uint32_t level = 0;    // it spans 32^level agents
  uint32_t time = 0;     // of all of them, at least
  uint32_t present = 0;  // which branches `children` holds
  std::vector<std::shared_ptr<const Node>> children;
  Stamp stamp;
};

namespace {

using Node = VectorClock::Node;
using Stamp = VectorClock::Stamp;
using Link = std::shared_ptr<const Node>;

constexpr uint32_t kBranches = 1U << VectorClock::kBitsPerLevel;

thread_local constinit uint64_t branches_visited = 0;

uint64_t index_at(uint64_t agent, uint32_t level) {
  const uint32_t shift = level * VectorClock::kBitsPerLevel;
  return shift < 64 ? agent >> shift : 0;
}

const Link& child_of(const Node& node, uint32_t branch) {
  static const Link& none = *new Link;  // outlives static objects, whose destructors may call CUDA
  if ((node.present >> branch & 1) == 0) return none;
  return node.children[std::popcount(node.present & ((1U << branch) - 1))];
}

Link parent_of(Link child, uint32_t branch) {
  auto parent = std::make_shared<Node>();
  parent->level = child->level + 1;
  parent->present = 1U << branch;
  parent->children.push_back(std::move(child));
  return parent;
}

// Gives `b` itself where the two are equal, so that clocks which meet come to share their nodes.
// With a stamp, `a` is that clock's own.
Link join_nodes(const Link& a, const Link& b, Stamp stamp) {
  if (!a || a == b) return b;
  if (!b) return a;
  if (a->stamp.clock != 0 && a->stamp.clock == b->stamp.clock)
    return a->stamp.version > b->stamp.version ? a : b;
  if (a->present == 0 && a->time <= b->time) return b;
  if (b->present == 0 && b->time <= a->time) return a;
  bool equals_a = a->time >= b->time;
  bool equals_b = b->time >= a->time;
  Node joined{a->level, std::max(a->time, b->time), a->present | b->present, {}, stamp};
  branches_visited += std::popcount(joined.present);
  joined.children.reserve(std::popcount(joined.present));
  for (uint32_t rest = joined.present; rest != 0; rest &= rest - 1) {
    const Link& left = child_of(*a, std::countr_zero(rest));
    const Link& right = child_of(*b, std::countr_zero(rest));
    const Link& child = joined.children.emplace_back(join_nodes(left, right, stamp));
    equals_a &= child == left;
    equals_b &= child == right;
  }
  if (equals_a && stamp.clock != 0) return a;
  // The stamp of the busier clock is worth more.
  if (equals_b && b->stamp.version >= stamp.version) return b;
  return equals_a ? a : std::make_shared<Node>(std::move(joined));
}

bool any_under(const Node& node, uint64_t first, uint32_t time,
               const std::function<bool(uint64_t, uint32_t)>& test) {
  time = std::max(time, node.time);
  if (node.level == 0) return test(first, time);
  const uint64_t span = uint64_t{1} << (node.level - 1) * VectorClock::kBitsPerLevel;
  const Node absent{node.level - 1};
  for (uint32_t rest = time != 0 ? ~0U : node.present; rest != 0; rest &= rest - 1) {
    const uint32_t branch = std::countr_zero(rest);
    const Link& child = child_of(node, branch);
    if (any_under(child ? *child : absent, first + branch * span, time, test)) return true;
  }
  return false;
}

}  // namespace

bool VectorClock::any_in(uint64_t first, uint32_t level,
                         const std::function<bool(uint64_t, uint32_t)>& test) const {
  if (!root_ || index_at(first, root_->level) != 0) return false;
  const Node* node = root_.get();
  while (node != nullptr && node->level > level)
    node = child_of(*node, index_at(first, node->level - 1) % kBranches).get();
  return node != nullptr && any_under(*node, first, 0, test);
}

uint32_t VectorClock::time_of(uint64_t agent) const {
  if (!root_ || index_at(agent, root_->level) != 0) return 0;
  uint32_t time = 0;
  for (const Node* node = root_.get(); node != nullptr;) {
    time = std::max(time, node->time);
    if (node->level == 0) break;
    node = child_of(*node, index_at(agent, node->level - 1) % kBranches).get();
  }
  return time;
}

uint32_t VectorClock::latest_of_32(uint64_t first) const {
  if (!root_ || index_at(first, root_->level) != 0) return 0;
  uint32_t time = 0;
  for (const Node* node = root_.get(); node != nullptr;) {
    time = std::max(time, node->time);
    if (node->level <= 1) {
      for (const Link& leaf : node->children) time = std::max(time, leaf->time);
      break;
    }
    node = child_of(*node, index_at(first, node->level - 1) % kBranches).get();
  }
  return time;
}

uint64_t VectorClock::work() { return branches_visited; }

void VectorClock::raise(uint64_t first, uint32_t time, uint32_t level) {
  if (time != 0) join_at(first, std::make_shared<Node>(Node{level, time, 0, {}}), {});
}

void VectorClock::raise_each(uint64_t first, uint32_t mask, uint32_t time) {
  if (mask == ~0U) return raise(first, time, 1);
  const Link leaf = std::make_shared<Node>(Node{0, time, 0, {}});
  join_at(first,
          std::make_shared<Node>(Node{1, 0, mask, std::vector<Link>(std::popcount(mask), leaf)}),
          {});
}

void VectorClock::join(const VectorClock& other) {
  if (other.root_ && other.root_ != root_) join_at(0, other.root_, {});
}

void VectorClock::join_at(uint64_t first, Link node, Stamp stamp) {
  while (index_at(first, node->level) != 0 || (root_ && node->level < root_->level)) {
    const uint32_t branch = index_at(first, node->level) % kBranches;
    node = parent_of(std::move(node), branch);
  }
  while (root_ && root_->level < node->level) root_ = parent_of(root_, 0);
  root_ = join_nodes(root_, node, stamp);
}

GrowingClock::GrowingClock() {
  static std::atomic<uint64_t> clocks{0};
  stamp_.clock = ++clocks;
}

bool GrowingClock::add(const VectorClock& more) {
  if (more.is_empty()) return false;
  const VectorClock before = clock_;
  ++stamp_.version;
  clock_.join_at(0, more.root_, stamp_);
  return !clock_.is_copy_of(before);
}

}  // namespace softwarp::check
