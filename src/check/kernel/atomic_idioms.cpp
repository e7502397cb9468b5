#include "check/kernel/atomic_idioms.h"

#include <algorithm>
#include <iterator>

namespace softwarp::check {
namespace {

using ir::Op;

template <class Test>
std::vector<const ir::Instruction*> instructions_where(const ir::Kernel& kernel, Test test) {
  std::vector<const ir::Instruction*> found;
  for (const ir::Block& block : kernel.blocks) {
    for (const ir::Instruction& instruction : block.code) {
      if (test(instruction)) found.push_back(&instruction);
    }
  }
  return found;
}

// Marks `pending`, and what reaches those through the operations in `passing`.
std::vector<bool> sources_of(const ir::Kernel& kernel, std::vector<ir::Value> pending,
                             std::initializer_list<Op> passing) {
  std::vector<bool> marked(kernel.registers.size());
  if (pending.empty()) return marked;
  std::vector<std::vector<ir::Value>> sources(marked.size());
  const auto passes = [&](auto& one) { return std::ranges::count(passing, one.op) != 0; };
  for (const ir::Instruction* step : instructions_where(kernel, passes)) {
    std::ranges::copy(step->operands, std::back_inserter(sources[step->results[0].reg()]));
  }
  while (!pending.empty()) {
    const ir::Value value = pending.back();
    pending.pop_back();
    if (value.is_constant || marked[value.reg()]) continue;
    marked[value.reg()] = true;
    std::ranges::copy(sources[value.reg()], std::back_inserter(pending));
  }
  return marked;
}

bool tests_equality(const ir::Instruction& instruction) {
  return instruction.op == Op::Compare && (instruction.comparison == ir::Comparison::Eq ||
                                           instruction.comparison == ir::Comparison::Ne);
}

bool fetches_with(const ir::Instruction& instruction, std::initializer_list<ir::Combine> ways) {
  return instruction.op == Op::Atomic && !instruction.results.empty() &&
         std::ranges::count(ways, instruction.combine) != 0;
}

}  // namespace

std::vector<bool> find_tickets(const ir::Kernel& kernel) {
  using enum ir::Combine;
  std::vector<bool> tickets(kernel.registers.size());
  const auto counters = instructions_where(
      kernel, [](auto& one) { return fetches_with(one, {Add, Increment, Decrement}); });
  if (counters.empty()) return tickets;
  std::vector<ir::Value> compared;
  for (const ir::Instruction* test : instructions_where(kernel, tests_equality)) {
    std::ranges::copy(test->operands, std::back_inserter(compared));
  }
  const std::vector<bool> tested =
      sources_of(kernel, std::move(compared), {Op::Move, Op::Convert, Op::Add, Op::Sub});
  for (const ir::Instruction* counter : counters) {
    tickets[counter->results[0].reg()] = tested[counter->results[0].reg()];
  }
  return tickets;
}

std::vector<bool> find_guesses(const ir::Kernel& kernel) {
  auto swaps =
      instructions_where(kernel, [](auto& one) { return fetches_with(one, {ir::Combine::Cas}); });
  const auto expected_by_swaps = [&] {
    std::vector<ir::Value> expected;
    expected.reserve(swaps.size());
    for (const ir::Instruction* swap : swaps) expected.push_back(swap->operands[1]);
    return sources_of(kernel, std::move(expected), {Op::Move, Op::Convert, Op::Select});
  };
  // In a loop, what one swap finds is what the next expects.
  const std::vector<bool> expected = expected_by_swaps();
  std::erase_if(swaps, [&](auto* swap) { return !expected[swap->results[0].reg()]; });
  return expected_by_swaps();
}

}  // namespace softwarp::check
