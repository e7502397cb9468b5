// Goes through the blocks in order, and round each loop until nothing changes at its head.
#include "ir/analysis/divergence.h"

#include <iterator>
#include <unordered_map>
#include <utility>

#include "ir/analysis/induction.h"
#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

// A range that has grown this often on the way round a loop is taken to grow for ever.
constexpr uint8_t kChangesBeforeWidening = 2;

using Blocks = std::vector<uint32_t>;  // ascending

bool has_barrier(const Block& block) {
  return std::ranges::count(block.code, Op::Barrier, &Instruction::op) > 0;
}

// Even with equal operands. Another warp may have written to memory in between.
bool differs_between_warps(const Instruction& in) {
  if (in.op == Op::ReadSpecial) return in.special <= Special::Warp;
  if (in.op != Op::Load) return traits_of(in) != kPure;
  return in.space != Space::Param && in.space != Space::Const && !(in.flags & kReadOnly);
}

class Solver {
 public:
  Solver(const DefUse& values, const Loops& loops, const Dominators& dominators,
         const Geometry& geometry, Parting parting)
      : kernel_(values.kernel()),
        geometry_(geometry),
        parting_(parting),
        found_{std::vector<BlockLanes>(kernel_.blocks.size()),
               std::vector<Shape>(kernel_.registers.size())},
        changed_at_(kernel_.registers.size()),
        growths_(kernel_.registers.size()),
        visited_at_(kernel_.blocks.size()) {
    for (const Loop& loop : loops.all()) {
      const Induction induction = find_induction(loop, values, dominators);
      if (!induction.most_rounds) continue;
      for (const InductionVariable& variable : induction.variables)
        counters_[variable.value.reg()] = {variable.step, *induction.most_rounds - 1};
    }
  }

  Divergence run() {
    found_.blocks[0].is_reached = true;
    found_.blocks[0].may_lack_lanes = geometry_.threads() % kWarpSize != 0;
    for (uint32_t block = 0; block < kernel_.blocks.size(); block = next_) {
      next_ = block + 1;
      if (!found_.blocks[block].is_reached) continue;
      infer_shapes(block);
      follow_lanes(block);
    }
    return std::move(found_);
  }

 private:
  struct Counter {
    int64_t step;
    uint32_t steps;
  };

  void set_shape(uint32_t reg, const Shape& shape) {
    found_.shapes[reg] = shape;
    changed_at_[reg] = time_;
  }

  void infer_shapes(uint32_t block) {
    const uint32_t last_visit = std::exchange(visited_at_[block], ++time_);
    const auto has_changed = [&](Value value) {
      return !value.is_constant && changed_at_[value.reg()] > last_visit;
    };
    for (const Instruction& in : kernel_.blocks[block].code) {
      if (in.results.empty() || (last_visit && std::ranges::none_of(in.operands, has_changed)))
        continue;
      const Shape shape =
          parting_ == Parting::InBlock && differs_between_warps(in)
              ? Shape()
              : result_shape(in, geometry_, [&](Value value) { return found_.shape_of(value); });
      for (const Value result : in.results)
        if (shape != found_.shapes[result.reg()]) set_shape(result.reg(), shape);
    }
    ++time_;
  }

  void pass_arguments(Edge edge, uint32_t target, bool do_others_wait) {
    const std::vector<Value>& parameters = kernel_.blocks[target].parameters;
    const bool is_back_edge = target <= edge.from;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const uint32_t reg = parameters[i].reg();
      const bool is_known = changed_at_[reg] != 0;
      if (is_known && found_.shapes[reg].is_vector()) continue;
      Shape shape = do_others_wait && parting_ != Parting::Ignored
                        ? Shape()
                        : found_.shape_of(kernel_.blocks[edge.from].arguments[edge.side][i]);
      if (const auto counter = counters_.find(reg); counter != counters_.end()) {
        if (is_back_edge && !shape.is_vector()) continue;
        shape = after_steps(shape, counter->second.step, counter->second.steps);
      }
      if (is_known) shape = join(found_.shapes[reg], shape);
      if (is_known && shape == found_.shapes[reg]) continue;
      if (is_back_edge && growths_[reg] == kChangesBeforeWidening)
        shape.range.reset();
      else if (is_back_edge)
        ++growths_[reg];
      set_shape(reg, shape);
      next_ = std::min(next_, target);
    }
  }

  // The earliest of the blocks at which lanes may be waiting comes next.
  void go_on(const Blocks& waiting, uint32_t certain, bool may_lack_lanes) {
    if (waiting.empty()) return;
    BlockLanes& next = found_.blocks[waiting[0]];
    const bool may_be_skipped = certain != waiting[0] && (waiting.size() > 1 || may_lack_lanes);
    const std::span others = std::span(waiting).subspan(1);
    if (next.is_reached && std::ranges::includes(next.frontier, others) &&
        may_be_skipped <= next.may_be_skipped && may_lack_lanes <= next.may_lack_lanes)
      return;
    Blocks frontier;
    std::ranges::set_union(next.frontier, others, std::back_inserter(frontier));
    next = {std::move(frontier), true, next.may_be_skipped || may_be_skipped,
            next.may_lack_lanes || may_lack_lanes};
    next_ = std::min(next_, waiting[0]);
  }

  void follow_lanes(uint32_t block) {
    const Instruction& last = kernel_.blocks[block].code.back();
    const bool lacks = found_.blocks[block].may_lack_lanes;
    Blocks waiting = found_.blocks[block].frontier;
    if (found_.blocks[block].may_be_skipped) go_on(waiting, kNone, lacks);
    if (has_barrier(kernel_.blocks[block])) waiting.clear();
    if (last.op == Op::Exit) return go_on(waiting, kNone, true);

    const bool is_divergent = found_.diverges(last);
    const auto targets = targets_of(last);
    bool some_exit = false;
    for (uint32_t side = 0; side < targets.size(); ++side) {
      if (found_.avoids(last, side)) continue;
      const bool exits = leads_to_exit(kernel_, {block, side});
      some_exit = some_exit || exits;
      Blocks with_target = waiting;
      if (!exits) {
        const auto place = std::ranges::lower_bound(with_target, targets[side]);
        const bool do_others_wait = place != with_target.end() && *place == targets[side];
        if (!do_others_wait) with_target.insert(place, targets[side]);
        pass_arguments({block, side}, targets[side], do_others_wait);
      }
      if (is_divergent)
        waiting = std::move(with_target);
      else
        go_on(with_target, exits ? kNone : targets[side], lacks || exits);
    }
    if (is_divergent) go_on(waiting, kNone, lacks || some_exit);
  }

  const Kernel& kernel_;
  const Geometry& geometry_;
  const Parting parting_;
  Divergence found_;
  std::unordered_map<uint32_t, Counter> counters_;  // those whose steps are limited
  std::vector<uint32_t> changed_at_;                // 0 until a parameter has a shape
  std::vector<uint8_t> growths_;
  std::vector<uint32_t> visited_at_;
  uint32_t time_ = 0;
  uint32_t next_ = 0;
};

}  // namespace

Divergence find_divergence(const DefUse& values, const Loops& loops, const Dominators& dominators,
                           const Geometry& geometry, Parting parting) {
  return Solver(values, loops, dominators, geometry, parting).run();
}

std::vector<bool> find_thread_dependents(const DefUse& values) {
  std::vector<Value> indices;
  for (const Block& block : values.kernel().blocks)
    for (const Instruction& in : block.code)
      if (in.op == Op::ReadSpecial && in.special <= Special::Warp) indices.push_back(in.results[0]);
  return values.dependents(std::move(indices), [](const Instruction&, Value) { return true; });
}

bool leads_to_exit(const Kernel& kernel, Edge edge) {
  const Block& from = kernel.blocks[edge.from];
  const Block& to = kernel.blocks[from.code.back().targets[edge.side]];
  // After a barrier or a yield there must be a block for the warp to go on at.
  return to.code[0].op == Op::Exit && !has_barrier(from) &&
         std::ranges::count(from.code, Op::Yield, &Instruction::op) == 0;
}

}  // namespace softwarp::ir
