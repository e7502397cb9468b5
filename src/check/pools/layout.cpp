#include "check/pools/layout.h"

#include <utility>

namespace softwarp::check {

struct BlockTree::Node {
  PoolBlockRef block;
  std::shared_ptr<const Node> left, right;
};

namespace {

using Node = BlockTree::Node;
using Link = std::shared_ptr<const Node>;

uint64_t priority_of(const Node& node) {
  const uint64_t mixed = node.block->begin * 0x9e3779b97f4a7c15;
  return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
}

Link with_children(const Node& node, Link left, Link right) {
  return std::make_shared<Node>(Node{node.block, std::move(left), std::move(right)});
}

// Those that begin before `address`, and the others.
std::pair<Link, Link> split(const Link& node, uint64_t address) {
  if (!node) return {};
  if (node->block->begin < address) {
    auto [low, high] = split(node->right, address);
    return {with_children(*node, node->left, std::move(low)), std::move(high)};
  }
  auto [low, high] = split(node->left, address);
  return {std::move(low), with_children(*node, std::move(high), node->right)};
}

Link concatenate(const Link& low, const Link& high) {
  if (!low || !high) return low ? low : high;
  if (priority_of(*low) > priority_of(*high))
    return with_children(*low, low->left, concatenate(low->right, high));
  return with_children(*high, concatenate(low, high->left), high->right);
}

void visit_all(const Link& node, const std::function<void(PoolBlock&)>& visit) {
  if (!node) return;
  visit_all(node->left, visit);
  visit(*node->block);
  visit_all(node->right, visit);
}

}  // namespace

PoolBlockRef BlockTree::before(uint64_t address) const {
  const Node* best = nullptr;
  for (const Node* node = root_.get(); node != nullptr;) {
    if (node->block->begin <= address) best = node;
    node = (best == node ? node->right : node->left).get();
  }
  return best != nullptr ? best->block : nullptr;
}

void BlockTree::for_each(const std::function<void(PoolBlock&)>& visit) const {
  visit_all(root_, visit);
}

void BlockTree::erase(uint64_t begin, uint64_t end) {
  const PoolBlockRef last = before(end - 1);
  if (!last || last->end() <= begin) return;
  if (const PoolBlockRef first = before(begin); first && first->end() > begin) begin = first->begin;
  root_ = concatenate(split(root_, begin).first, split(root_, end).second);
}

void BlockTree::insert(PoolBlockRef block) {
  erase(block->begin, block->end());
  const auto [low, high] = split(root_, block->begin);
  root_ = concatenate(concatenate(low, std::make_shared<Node>(Node{std::move(block)})), high);
}

}  // namespace softwarp::check
