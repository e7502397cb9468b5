// A weak topological order: strongly connected components in order, each taken apart again
// without the edges into its header. It needs no reducibility.
#include <algorithm>
#include <functional>
#include <numeric>
#include <queue>

#include "ir/flow.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

constexpr uint32_t kNone = ~0U;

bool polls(const Instruction& in) {
  if (in.op == Op::Load) return in.order != Order::Weak;
  if (in.op == Op::Atomic) return !in.results.empty();
  return in.op == Op::Fence || (traits_of(in) & kPolls);
}

Instruction jump_to(uint32_t target, uint32_t origin) {
  return {.op = Op::Jump, .origin = origin, .targets = {target, 0}};
}

class Orderer {
 public:
  explicit Orderer(Kernel& kernel) : kernel_(kernel), nodes_(kernel.blocks.size()) {}

  void run() {
    std::vector<uint32_t> all(kernel_.blocks.size());
    std::iota(all.begin(), all.end(), 0);
    // Steps stand on a stack, so that deep nesting cannot exhaust the call stack.
    push_components(all, 0);
    while (!steps_.empty()) {
      Step step = std::move(steps_.back());
      steps_.pop_back();
      if (step.blocks.size() == 1 && !loops_on_itself(step.entry))
        order_.push_back(step.entry);
      else
        open_loop(step);
    }
    if (!predecessors(kernel_)[0].empty()) {
      order_.insert(order_.begin(), kernel_.blocks.size());
      kernel_.blocks.push_back({{jump_to(0, kernel_.blocks[0].code[0].origin)}});
    }
    reorder_blocks(kernel_, order_);
  }

 private:
  struct Node {
    uint32_t region = 0, index = kNone, low = 0, component = kNone;
  };
  struct Step {
    std::vector<uint32_t> blocks;
    uint32_t entry = kNone;
    uint32_t unplaced_predecessors = 0;
  };

  bool loops_on_itself(uint32_t block) const {
    return std::ranges::count(successors(kernel_.blocks[block]), block) > 0;
  }

  void open_loop(const Step& loop) {
    const auto latch = static_cast<uint32_t>(kernel_.blocks.size());
    uint32_t origin = 0;
    bool must_yield = false;
    for (const uint32_t block : loop.blocks) {
      auto& code = kernel_.blocks[block].code;
      must_yield = must_yield || std::ranges::any_of(code, polls);
      for (uint32_t& target : targets_of(code.back()))
        if (target == loop.entry) {
          target = latch;
          origin = code.back().origin;
        }
    }
    Block& end = kernel_.blocks.emplace_back();
    if (must_yield) end.code.push_back({.op = Op::Yield, .origin = origin});
    end.code.push_back(jump_to(loop.entry, origin));
    nodes_.emplace_back();
    steps_.push_back({{latch}, latch});
    push_components(loop.blocks, loop.entry);
  }

  // Tarjan's algorithm, over the blocks of the current region that `entry` reaches.
  std::vector<Step> find_components(uint32_t entry) {
    std::vector<Step> components;
    std::vector<uint32_t> open;
    std::vector<std::pair<uint32_t, size_t>> path;
    uint32_t visited = 0;
    const auto visit = [&](uint32_t block) {
      nodes_[block].index = nodes_[block].low = visited++;
      open.push_back(block);
      path.emplace_back(block, 0);
    };
    for (visit(entry); !path.empty();) {
      const auto [block, edge] = path.back();
      Node& node = nodes_[block];
      if (const auto next = successors(kernel_.blocks[block]); edge < next.size()) {
        ++path.back().second;
        const Node& other = nodes_[next[edge]];
        if (other.region != region_ || other.component != kNone) continue;
        if (other.index == kNone)
          visit(next[edge]);
        else
          node.low = std::min(node.low, other.index);
        continue;
      }
      path.pop_back();
      if (node.low != node.index) {
        Node& parent = nodes_[path.back().first];
        parent.low = std::min(parent.low, node.low);
        continue;
      }
      Step component{.entry = block};
      while (node.component == kNone) {
        nodes_[open.back()].component = components.size();
        component.blocks.push_back(open.back());
        open.pop_back();
      }
      components.push_back(std::move(component));
    }
    return components;
  }

  // Of the components that may come next, the one that was written first does.
  void push_components(const std::vector<uint32_t>& blocks, uint32_t entry) {
    ++region_;
    for (const uint32_t block : blocks) nodes_[block] = {.region = region_};
    std::vector<Step> components = find_components(entry);
    const auto for_each_edge = [&](uint32_t from, const auto& action) {
      for (const uint32_t block : components[from].blocks)
        for (const uint32_t next : successors(kernel_.blocks[block]))
          if (nodes_[next].region == region_ && nodes_[next].component != from)
            action(components[nodes_[next].component]);
    };
    for (uint32_t i = 0; i < components.size(); ++i)
      for_each_edge(i, [](Step& to) { ++to.unplaced_predecessors; });

    std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> ready;
    const size_t first = steps_.size();
    for (ready.push(entry); !ready.empty();) {
      const uint32_t next = nodes_[ready.top()].component;
      ready.pop();
      for_each_edge(next, [&](Step& to) {
        if (--to.unplaced_predecessors == 0) ready.push(to.entry);
      });
      steps_.push_back(std::move(components[next]));
    }
    std::reverse(steps_.begin() + static_cast<ptrdiff_t>(first), steps_.end());
  }

  Kernel& kernel_;
  std::vector<Node> nodes_;
  std::vector<Step> steps_;
  std::vector<uint32_t> order_;
  uint32_t region_ = 0;
};

}  // namespace

void order_blocks(Kernel& kernel) { Orderer(kernel).run(); }

}  // namespace softwarp::ir
