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

// Each edge has an argument for every register that differs on any of them. So that many ways out
// of a long stretch of code do not cost the square of their number, more than these meet in stages.
constexpr size_t kMostEdges = 32;
constexpr size_t kJoinsInStage = 4;

// Leads edges to `target` through a new block, which passes their arguments on.
uint32_t add_join(Kernel& kernel, std::span<const Edge> edges, uint32_t target) {
  const auto number = static_cast<uint32_t>(kernel.blocks.size());
  Block join{{jump_to(target, kernel.blocks[edges.back().from].code.back().origin)}};
  for (const Value parameter : kernel.blocks[target].parameters)
    join.parameters.push_back(kernel.add_register(parameter.width));
  join.arguments[0] = join.parameters;
  kernel.blocks.push_back(std::move(join));
  for (const Edge edge : edges) kernel.blocks[edge.from].code.back().targets[edge.side] = number;
  return number;
}

// Adds the stages to an ordered kernel, each join after the last block that it serves, and says
// whether there were any.
bool stage_joins(Kernel& kernel) {
  const auto incoming = incoming_edges(kernel);
  std::vector<std::vector<uint32_t>> joins_after(incoming.size());
  for (uint32_t block = 0; block < incoming.size(); ++block) {
    if (incoming[block].size() <= kMostEdges || kernel.blocks[block].code[0].op == Op::Exit ||
        incoming[block].back().from >= block)
      continue;
    std::vector<Edge> edges = incoming[block];
    // For each edge, the last of the blocks whose lanes come along it.
    std::vector<uint32_t> lasts(edges.size());
    std::ranges::transform(edges, lasts.begin(), &Edge::from);
    for (size_t width = kMostEdges; edges.size() > width; width = kJoinsInStage) {
      size_t count = 0;
      for (size_t first = 0; first < edges.size(); first += width, ++count) {
        const size_t size = std::min(width, edges.size() - first);
        lasts[count] = lasts[first + size - 1];
        edges[count] = {add_join(kernel, std::span(edges).subspan(first, size), block), 0};
        joins_after[lasts[count]].push_back(edges[count].from);
      }
      edges.resize(count);
    }
  }
  if (kernel.blocks.size() == incoming.size()) return false;
  std::vector<uint32_t> order;
  for (uint32_t block = 0; block < incoming.size(); ++block) {
    order.push_back(block);
    order.insert(order.end(), joins_after[block].begin(), joins_after[block].end());
  }
  reorder_blocks(kernel, order);
  return true;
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
      if (step.blocks.size() == 1 && !branches_to_itself(step.entry))
        order_.push_back(step.entry);
      else
        open_loop(step);
    }
    const auto leads_to_first = [&](uint32_t block) {
      return std::ranges::count(successors(kernel_.blocks[block]), 0) > 0;
    };
    if (std::ranges::any_of(order_, leads_to_first)) {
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

  bool branches_to_itself(uint32_t block) const {
    const Instruction& last = kernel_.blocks[block].code.back();
    return last.op == Op::Branch && std::ranges::count(last.targets, block) > 0;
  }

  void open_loop(Step& loop) {
    std::vector<Edge> back_edges;
    for (const uint32_t block : loop.blocks) {
      const auto targets = successors(kernel_.blocks[block]);
      for (uint32_t side = 0; side < targets.size(); ++side)
        if (targets[side] == loop.entry) back_edges.push_back({block, side});
    }
    uint32_t latch = back_edges.back().from;
    const Instruction& last = kernel_.blocks[latch].code.back();
    if (back_edges.size() == 1 && last.op == Op::Jump) {
      std::erase(loop.blocks, latch);
    } else {
      latch = add_join(kernel_, back_edges, loop.entry);
      nodes_.emplace_back();
    }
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

void order_blocks(Kernel& kernel) {
  Orderer(kernel).run();
  if (stage_joins(kernel)) Orderer(kernel).run();
}

}  // namespace softwarp::ir
