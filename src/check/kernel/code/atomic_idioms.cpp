#include "check/kernel/code/atomic_idioms.h"

#include <algorithm>
#include <initializer_list>

#include "ir/analysis/pointer_origins.h"
#include "ir/op_table.h"

namespace softwarp::check {
namespace {

using ir::Combine;
using ir::Instruction;
using ir::Op;
using ir::Value;

template <class T>
bool is_one_of(T value, std::initializer_list<T> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

bool fetches_with(const Instruction& instruction, std::initializer_list<Combine> ways) {
  return (instruction.op == Op::Atomic || instruction.op == Op::Call) &&
         !instruction.results.empty() &&
         info_of(instruction).options.contains(ir::Option::combine) &&
         is_one_of(instruction.combine, ways);
}

bool tests_equality(const Instruction& instruction) {
  return instruction.op == Op::Compare &&
         is_one_of(instruction.comparison, {ir::Comparison::Eq, ir::Comparison::Ne});
}

// Marks `seeds`, and what they are computed from without a trip through memory.
std::vector<bool> sources_of(const SsaCode& code, std::vector<Value> seeds) {
  return code.values.sources(std::move(seeds), [](const Instruction& instruction) {
    return info_of(instruction).cost != ir::CostClass::Access;
  });
}

bool is_invariant(const SsaCode& code, const ir::Loop& loop, Value value, int depth = 6) {
  if (value.is_constant || !loop.contains(code.values.definition(value.reg()).block)) return true;
  const Instruction* producer = code.values.producer(value);
  if (producer == nullptr || depth == 0) return false;
  if (producer->op == Op::Load) return producer->space == ir::Space::Param;
  bool is_fixed = ir::traits_of(*producer) == ir::kPure;
  for (const Value operand : producer->operands)
    is_fixed = is_fixed && is_invariant(code, loop, operand, depth - 1);
  return is_fixed;
}

ir::Space space_of(const ir::PointerOrigins& origins, const Instruction& access) {
  if (access.space != ir::Space::Generic) return access.space;
  return origins.window(access.operands[0]).value_or(ir::Space::Global);
}

Value copied(const SsaCode& code, Value value) {
  for (const Instruction* from; (from = code.values.producer(value)) && from->op == Op::Move;)
    value = from->operands[0];
  return value;
}

// It leaves by one branch that every round comes to, on a count of its rounds alone.
bool is_counted(const SsaCode& code, const ir::Loop& loop) {
  std::vector<Value> exits;
  uint32_t farthest = 0;  // that the blocks so far jump to
  for (const auto [branch, block] : code.places) {
    if (!loop.contains(block) || (branch->op != Op::Branch && branch->op != Op::Jump)) continue;
    const bool stays = branch->op == Op::Jump ||
                       (loop.contains(branch->targets[0]) && loop.contains(branch->targets[1]));
    if (!stays && farthest > block) return false;
    if (!stays) exits.push_back(branch->operands[0]);
    for (uint32_t way = 0; stays && way < (branch->op == Op::Jump ? 1 : 2); ++way)
      farthest = std::max(farthest, branch->targets[way]);
  }
  if (exits.size() != 1) return false;
  const std::vector<bool> sources = sources_of(code, std::move(exits));
  for (uint32_t value = 0; value < sources.size(); ++value) {
    if (!sources[value]) continue;
    const ir::Definition& from = code.values.definition(value);
    if (!loop.contains(from.block)) continue;
    if (from.instruction == nullptr
            ? from.block != loop.head
            : ir::traits_of(*from.instruction) != ir::kPure || from.instruction->op == Op::Load) {
      return false;
    }
  }
  return true;
}

// As in `for (...) if (x > *best) *best = x`, which waits for nothing.
bool is_updated_in_passing(const SsaCode& code, const ir::Loop& loop, const Instruction& read) {
  const auto updates = [&](const auto& place) {
    const auto [store, block] = place;
    return store->op == Op::Store && loop.contains(block) &&
           copied(code, store->operands[0]) == copied(code, read.operands[0]) &&
           store->offset == read.offset && !store->operands[1].is_constant;
  };
  return read.op == Op::Load && std::ranges::any_of(code.places, updates) && is_counted(code, loop);
}

}  // namespace

std::vector<bool> find_tickets(const SsaCode& code) {
  using enum Combine;
  std::vector<Value> compared;
  for (const auto [test, block] : code.places) {
    if (tests_equality(*test))
      compared.insert(compared.end(), {test->operands[0], test->operands[1]});
  }
  const std::vector<bool> tested = code.values.sources(compared, [](const Instruction& step) {
    return is_one_of(step.op, {Op::Move, Op::Convert, Op::Add, Op::Sub});
  });
  std::vector<bool> tickets(tested.size());
  for (const auto [counter, block] : code.places) {
    if (counter->op == Op::Atomic && fetches_with(*counter, {Add, Increment, Decrement}))
      tickets[counter->results[0].reg()] = tested[counter->results[0].reg()];
  }
  return tickets;
}

std::vector<bool> find_guesses(const SsaCode& code) {
  // In a loop, what one swap finds is what the next expects, or each round reads the word anew.
  std::vector<bool> guesses(code.kernel.registers.size(), true);
  for (int round = 0; round < 2; ++round) {
    std::vector<Value> expected;
    for (const auto [swap, block] : code.places) {
      if (!fetches_with(*swap, {Combine::Cas})) continue;
      const ir::Loop* loop = code.loops.innermost(block);
      const bool reads_anew = loop != nullptr && is_invariant(code, *loop, swap->operands[0]) &&
                              !is_invariant(code, *loop, swap->operands[1]);
      if (reads_anew || guesses[swap->results[0].reg()]) expected.push_back(swap->operands[1]);
    }
    guesses = code.values.sources(std::move(expected), [](const Instruction& step) {
      return is_one_of(step.op, {Op::Move, Op::Convert, Op::Select});
    });
  }
  return guesses;
}

// The value of a poll most often decides a branch out of its loop. It may also set a variable that
// does, by another branch or through shared memory; then it takes the same address in every round
// to tell it from data. Unoptimised code keeps even addresses on the stack.
std::vector<bool> find_polls(const SsaCode& code) {
  const ir::PointerOrigins origins(code.values);
  std::vector<Value> surely, perhaps;
  for (const auto [instruction, block] : code.places) {
    const ir::Loop* loop = code.loops.innermost(block);
    if (loop == nullptr) continue;
    if (instruction->op == Op::Branch) {
      const bool stays =
          loop->contains(instruction->targets[0]) && loop->contains(instruction->targets[1]);
      (stays ? perhaps : surely).push_back(instruction->operands[0]);
    } else if (instruction->op == Op::Store && instruction->order == ir::Order::Weak) {
      const ir::Space space = space_of(origins, *instruction);
      if (space != ir::Space::Global)
        (space == ir::Space::Local ? surely : perhaps).push_back(instruction->operands[1]);
    }
  }
  const std::vector<bool> decides = sources_of(code, std::move(surely));
  const std::vector<bool> may_decide = sources_of(code, std::move(perhaps));
  std::vector<bool> polls(decides.size());
  for (const auto [read, block] : code.places) {
    const ir::Loop* loop = code.loops.innermost(block);
    if (loop == nullptr || read->order == ir::Order::Weak || read->operands.empty()) continue;
    for (const Value result : read->results) {
      polls[result.reg()] =
          decides[result.reg()] ||
          (may_decide[result.reg()] && is_invariant(code, *loop, read->operands[0]) &&
           !is_updated_in_passing(code, *loop, *read));
    }
  }
  return polls;
}

std::vector<bool> find_decisions(const SsaCode& code) {
  const ir::PointerOrigins origins(code.values);
  std::vector<Value> conditions;
  for (const auto [branch, block] : code.places) {
    if (branch->op == Op::Branch) conditions.push_back(branch->operands[0]);
    // Unoptimised code takes it through the stack.
    if (branch->op == Op::Store && space_of(origins, *branch) == ir::Space::Local)
      conditions.push_back(branch->operands[1]);
  }
  return sources_of(code, std::move(conditions));
}

bool is_claim(const Instruction& instruction) {
  return instruction.op == Op::Atomic &&
         fetches_with(instruction, {Combine::Cas, Combine::Exchange, Combine::Or});
}

}  // namespace softwarp::check
