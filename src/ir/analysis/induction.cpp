#include "ir/analysis/induction.h"

#include "ir/fold.h"

namespace softwarp::ir {
namespace {

// The rounds are counted one by one, which is right however the counter wraps.
constexpr uint32_t kMostRoundsCounted = 1024;

struct Sum {
  Value base;
  uint64_t addend = 0;
};

// Takes the constants off a value, as far as they were added in the loop.
Sum split_sum(Value value, const Loop& loop, const DefUse& values) {
  Sum sum{value};
  while (const Instruction* in = values.producer(sum.base)) {
    if (!loop.contains(values.definition(sum.base.reg()).block)) break;
    const bool adds = in->op == Op::Add && !is_float(in->type) && in->operands[1].is_constant;
    if (!adds && in->op != Op::Move) break;
    sum = {in->operands[0], sum.addend + (adds ? in->operands[1].bits : 0)};
  }
  return sum;
}

std::optional<uint64_t> find_start(Value parameter, const Loop& loop, const DefUse& values) {
  std::optional<uint64_t> start;
  for (const Edge edge : values.incoming(loop.head)) {
    if (edge.from == loop.latch) continue;
    Value given = values.argument(parameter.reg(), edge);
    if (const Instruction* in = values.producer(given); in && in->op == Op::Move)
      given = in->operands[0];
    if (!given.is_constant || given.bits != start.value_or(given.bits)) return {};
    start = given.bits;
  }
  return start;
}

// The round in which a comparison of a counter with a constant first gives `wanted`.
std::optional<uint32_t> first_round(const Instruction& test, bool wanted, const Loop& loop,
                                    const Induction& found, const DefUse& values) {
  const size_t side = test.operands[0].is_constant ? 1 : 0;
  if (!test.operands[1 - side].is_constant) return {};
  const Sum tested = split_sum(test.operands[side], loop, values);
  const auto counter = std::ranges::find(found.variables, tested.base, &InductionVariable::value);
  if (counter == found.variables.end()) return {};
  const std::optional<uint64_t> start = counter->start;
  if (!start) return {};
  uint64_t operands[2] = {test.operands[0].bits, test.operands[1].bits};
  operands[side] = *start + tested.addend;
  for (uint32_t round = 1; round <= kMostRoundsCounted; ++round, operands[side] += counter->step)
    if (evaluate(test, operands) == (wanted ? 1 : 0)) return round;
  return {};
}

}  // namespace

Induction find_induction(const Loop& loop, const DefUse& values, const Dominators& dominators) {
  Induction found;
  if (!loop.is_reducible) return found;
  const Kernel& kernel = values.kernel();
  for (const Value parameter : kernel.blocks[loop.head].parameters) {
    const Sum next = split_sum(values.argument(parameter.reg(), {loop.latch, 0}), loop, values);
    if (next.base != parameter || parameter.width == Width::Pred) continue;
    found.variables.push_back(
        {parameter, as_signed(parameter.width, next.addend), find_start(parameter, loop, values)});
  }

  // Only a test that every round passes limits their number.
  for (uint32_t block = loop.latch; loop.contains(block) && !found.variables.empty();
       block = dominators.immediate(block)) {
    const Instruction& last = kernel.blocks[block].code.back();
    const Instruction* test = last.op == Op::Branch ? values.producer(last.operands[0]) : nullptr;
    if (!test || test->op != Op::Compare) continue;
    for (const size_t side : {0, 1})
      if (!loop.contains(last.targets[side]))
        if (const auto round = first_round(*test, side == 0, loop, found, values))
          found.most_rounds = std::min(*round, found.most_rounds.value_or(*round));
  }
  return found;
}

}  // namespace softwarp::ir
