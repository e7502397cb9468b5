#include "ir/analysis/counters.h"

#include "ir/analysis/range.h"
#include "ir/analysis/terms.h"

namespace softwarp::ir {
namespace {

// Keeps the search short.
constexpr int kDeepestInvariant = 6;

bool is_in(const Loop& loop, Value value, const DefUse& values) {
  return !value.is_constant && loop.contains(values.definition(value.reg()).block);
}

bool is_invariant(Value value, const Loop& loop, const DefUse& values, int depth) {
  if (!is_in(loop, value, values)) return true;
  const Instruction* in = values.producer(value);
  return in && depth < kDeepestInvariant && is_repeatable(*in) &&
         std::ranges::all_of(
             in->operands,
             [&](Value operand) { return is_invariant(operand, loop, values, depth + 1); });
}

// Takes the invariants off a value, as far as they were added in the loop.
Counter split_sum(Value value, const Loop& loop, const DefUse& values) {
  Counter sum{value};
  while (const Instruction* in = values.producer(sum.value)) {
    if (!is_in(loop, sum.value, values)) break;
    if (in->op == Op::Move) {
      sum.value = in->operands[0];
      continue;
    }
    if (in->op != Op::Add || is_float(in->type)) break;
    const size_t side = is_invariant(in->operands[1], loop, values) ? 1 : 0;
    if (side == 0 && !is_invariant(in->operands[0], loop, values)) break;
    sum.steps.push_back(in->operands[side]);
    sum.value = in->operands[1 - side];
  }
  return sum;
}

void add_exit(const Instruction& branch, const Loop& loop, const DefUse& values, Counters& found) {
  const Instruction* test = values.producer(branch.operands[0]);
  bool stays_if = loop.contains(branch.targets[0]);
  if (stays_if == loop.contains(branch.targets[1])) return;
  if (test && test->op == Op::Xor && test->operands[1] == constant(Width::Pred, 1)) {
    test = values.producer(test->operands[0]);
    stays_if = !stays_if;
  }
  if (!test || test->op != Op::Compare || is_float(test->type)) return;
  const Comparison goes_on = stays_if ? test->comparison : opposite(test->comparison);
  for (const size_t side : {0, 1}) {
    if (!is_invariant(test->operands[1 - side], loop, values)) continue;
    Counter sum = split_sum(test->operands[side], loop, values);
    const size_t own = std::ranges::find(found.all, sum.value, &Counter::value) - found.all.begin();
    if (own < found.all.size())
      found.exits.push_back({test, own, test->operands[side], std::move(sum.steps),
                             side == 0 ? goes_on : mirrored(goes_on), test->operands[1 - side]});
  }
}

}  // namespace

bool is_invariant(Value value, const Loop& loop, const DefUse& values) {
  return is_invariant(value, loop, values, 0);
}

Counters find_counters(const Loop& loop, const DefUse& values, const Dominators& dominators) {
  Counters found;
  if (!loop.is_reducible) return found;
  const Kernel& kernel = values.kernel();
  for (const Value parameter : kernel.blocks[loop.head].parameters)
    if (Counter next = split_sum(values.argument(parameter.reg(), {loop.latch, 0}), loop, values);
        next.value == parameter && parameter.width != Width::Pred)
      found.all.push_back(std::move(next));
  for (uint32_t block = loop.latch; loop.contains(block) && !found.all.empty();
       block = dominators.immediate(block))
    if (const Instruction& last = kernel.blocks[block].code.back(); last.op == Op::Branch)
      add_exit(last, loop, values, found);
  return found;
}

}  // namespace softwarp::ir
