// In `for (i = index; i < n; i += threads_in_grid)` each warp jumps through memory, where the grid
// as a whole goes straight along it. If the loop carries nothing but counters, a round needs only
// its number:
//
//   i = index + round * threads_in_grid
//   if (round == 0 || i < n) body
//
// What comes before the loop is done in each round, and so must have no effect. A thread that does
// not come to the loop goes its way in round 0.
#include <utility>

#include "ir/analysis/counters.h"
#include "ir/analysis/terms.h"
#include "ir/builder.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"
#include "ir/passes/reshape.h"

namespace softwarp::ir {
namespace {

std::vector<bool> leading_to(const Kernel& kernel, uint32_t head) {
  std::vector<bool> leads(kernel.blocks.size());
  leads[head] = true;
  for (uint32_t block = head; block-- > 0;)
    for (const uint32_t target : successors(kernel.blocks[block]))
      leads[block] = leads[block] || leads[target];
  return leads;
}

bool can_repeat_the_way(const Kernel& kernel, const Loops& loops, uint32_t head) {
  const std::vector<bool> leads = leading_to(kernel, head);
  for (uint32_t block = 0; block < head; ++block) {
    const std::vector<Instruction>& code = kernel.blocks[block].code;
    if (leads[block] &&
        (loops.depth(block) > 0 || !std::all_of(code.begin(), code.end() - 1, is_repeatable)))
      return false;
  }
  return true;
}

bool has_one_exit(const Kernel& kernel, const Loop& loop) {
  size_t exits = 0;
  for (uint32_t block = loop.head; block <= loop.latch; ++block)
    exits += successors(kernel.blocks[block]).empty() +
             std::ranges::count_if(successors(kernel.blocks[block]),
                                   [&](uint32_t target) { return !loop.contains(target); });
  return exits == 1;
}

// At the builder's place before the loop.
Value copy_invariant(Builder& b, const DefUse& values, const Loop& loop, Value value) {
  if (value.is_constant || !loop.contains(values.definition(value.reg()).block)) return value;
  Instruction in = *values.producer(value);
  for (Value& operand : in.operands) operand = copy_invariant(b, values, loop, operand);
  for (Value& result : in.results) result = b.fresh(result.width);
  return b.kernel()
      .blocks[b.block()]
      .code.emplace_back(std::move(in))
      .results[values.definition(value.reg()).index];
}

}  // namespace

std::optional<uint32_t> find_grid_loop(const Kernel& kernel) {
  std::vector<Value> sizes;
  for (const Block& block : kernel.blocks)
    for (const Instruction& in : block.code)
      if (in.op == Op::ReadSpecial && in.special == Special::GridSizeX)
        sizes.push_back(in.results[0]);
  if (sizes.empty() || kernel.local_size > 0 || kernel.has_dynamic_stack ||
      !has_lone_threads(kernel))
    return {};
  const DefUse values(kernel);
  const Loops loops(kernel);
  const Dominators dominators(kernel);
  const std::vector<bool> is_of_grid =
      values.dependents(std::move(sizes), [](const Instruction&, Value) { return true; });
  for (const Loop& loop : loops.all()) {
    if (loop.parent || !has_one_exit(kernel, loop)) continue;
    const Counters counters = find_counters(loop, values, dominators);
    if (counters.exits.empty() || counters.all.size() < kernel.blocks[loop.head].parameters.size())
      continue;
    const CountedExit& exit = counters.exits[0];
    const Counter& counter = counters.all[exit.counter];
    if ((exit.goes_on == Comparison::Lt || exit.goes_on == Comparison::Le) &&
        exit.tested == values.argument(counter.value.reg(), {loop.latch, 0}) &&
        std::ranges::any_of(
            counter.steps,
            [&](Value step) { return !step.is_constant && is_of_grid[step.reg()]; }) &&
        can_repeat_the_way(kernel, loops, loop.head))
      return loop.head;
  }
  return {};
}

Kernel split_rounds(const Kernel& kernel, uint32_t head) {
  const DefUse values(kernel);
  const Loops loops(kernel);
  const Loop& loop = *loops.innermost(head);
  const Counters counters = find_counters(loop, values, Dominators(kernel));
  const CountedExit& exit = counters.exits[0];

  Kernel split = kernel;
  Builder b(split);
  b.set_origin(exit.test->origin);
  const uint32_t end = b.add_block();
  const uint32_t gate = b.add_block();
  b.enter(end);
  b.emit(Op::Exit, Type::U32, {}, {});
  split.blocks[loop.latch].code.back().targets[0] = end;
  split.blocks[loop.latch].arguments = {};

  const Value round = b.fresh(Width::B32);
  b.enter(gate);
  std::vector<Value> now;
  for (const auto& [value, steps] : counters.all) {
    Value step = imm_like(value, 0);
    for (const Value part : steps) step = b.add(step, copy_invariant(b, values, loop, part));
    const Value start = split.blocks[gate].parameters.emplace_back(b.fresh(value.width));
    now.push_back(b.add(start, b.mul(step, value.width == Width::B64 ? b.widen(round) : round)));
  }
  const Value goes_on = b.compare(exit.goes_on, exit.test->type, now[exit.counter],
                                  copy_invariant(b, values, loop, exit.limit));
  b.branch(b.bit_or(b.eq(round, imm32(0)), goes_on), head, end);
  split.blocks[gate].arguments[0] = std::move(now);

  const std::vector<bool> leads = leading_to(kernel, head);
  for (uint32_t block = 0; block < head; ++block)
    for (size_t side = 0; leads[block] && side < successors(kernel.blocks[block]).size(); ++side) {
      uint32_t target = successors(kernel.blocks[block])[side];
      if (!leads[target] && kernel.blocks[target].code[0].op != Op::Exit) {
        b.enter(b.add_block());
        b.branch(b.eq(round, imm32(0)), std::exchange(target, b.block()), end);
        split.blocks[target].arguments[0] = std::exchange(split.blocks[block].arguments[side], {});
      }
      split.blocks[block].code.back().targets[side] = target == head ? gate : target;
    }

  replace_special(split, Special::BlockY, imm32(0));
  replace_special(split, Special::GridSizeY, imm32(1));
  std::vector<Instruction>& first = split.blocks[0].code;
  first.insert(first.begin(), {.op = Op::ReadSpecial,
                               .special = Special::BlockY,
                               .origin = first[0].origin,
                               .results = {round}});
  order_blocks(split);
  enter_ssa(split);
  simplify(split);
  return split;
}

}  // namespace softwarp::ir
