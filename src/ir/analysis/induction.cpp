#include "ir/analysis/induction.h"

#include "ir/analysis/counters.h"
#include "ir/fold.h"

namespace softwarp::ir {
namespace {

// The rounds are counted one by one, which is right however the counter wraps.
constexpr uint32_t kMostRoundsCounted = 1024;

std::optional<uint64_t> constant_sum(const std::vector<Value>& values) {
  uint64_t sum = 0;
  for (const Value value : values) {
    if (!value.is_constant) return {};
    sum += value.bits;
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

// The round in which a test of a counter against a constant first ends the loop.
std::optional<uint32_t> last_round(const CountedExit& exit, const InductionVariable& counter) {
  const std::optional<uint64_t> offset = constant_sum(exit.offsets);
  if (!exit.limit.is_constant || !counter.start || !offset) return {};
  Instruction test = *exit.test;
  test.comparison = exit.goes_on;
  uint64_t operands[2] = {*counter.start + *offset, exit.limit.bits};
  for (uint32_t round = 1; round <= kMostRoundsCounted; ++round, operands[0] += counter.step)
    if (evaluate(test, operands) == 0) return round;
  return {};
}

}  // namespace

Induction find_induction(const Loop& loop, const DefUse& values, const Dominators& dominators) {
  Induction found;
  const Counters counters = find_counters(loop, values, dominators);
  for (const auto& [value, steps] : counters.all)
    if (const std::optional<uint64_t> step = constant_sum(steps))
      found.variables.push_back(
          {value, as_signed(value.width, *step), find_start(value, loop, values)});
  for (const CountedExit& exit : counters.exits) {
    const auto own = std::ranges::find(found.variables, counters.all[exit.counter].value,
                                       &InductionVariable::value);
    if (own == found.variables.end()) continue;
    if (const std::optional<uint32_t> round = last_round(exit, *own))
      found.most_rounds = std::min(*round, found.most_rounds.value_or(*round));
  }
  return found;
}

}  // namespace softwarp::ir
