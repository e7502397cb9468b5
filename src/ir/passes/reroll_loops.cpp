// nvcc makes `for (j = first; j < n; j += step)` into a loop for the remainder and an unrolled one:
//
//   if (count % 4 != 0) do body; while (--remainder != 0);
//   if (count >= 4) do { body; body; body; body; } while (j < n);
//
// If lanes have different counts, the first loop puts them out of step for all of the second, and
// consecutive addresses become scattered. This pass proves, by running both on terms, that a round
// of the second is so many of the first, and that the counts are those of the single loop. That
// loop then runs instead, where a guard finds that no index can wrap.
#include <bit>
#include <set>
#include <unordered_map>
#include <utility>

#include "ir/analysis/divergence.h"
#include "ir/analysis/loops.h"
#include "ir/analysis/range.h"
#include "ir/analysis/terms.h"
#include "ir/builder.h"
#include "ir/fold.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

constexpr uint32_t kMostCopies = 16;
// Of an index's start, and of the way that it goes.
constexpr int64_t kFarthestStart = 1 << 30, kLongestWay = 1 << 28;

// A loop of one block and its latch, which a branch may skip.
struct SkippedLoop {
  uint32_t gate = 0, skip_side = 0;
  uint32_t setup = kNone;  // a block in between
  uint32_t body = 0, exit_side = 0;
  Edge entry;

  Edge skip() const { return {gate, skip_side}; }
  Edge exit() const { return {body, exit_side}; }
  Edge back() const { return {body + 1, 0}; }
};

uint32_t target_of(const Kernel& kernel, Edge edge) {
  return kernel.blocks[edge.from].code.back().targets[edge.side];
}

const std::vector<Value>& arguments_of(const Kernel& kernel, Edge edge) {
  return kernel.blocks[edge.from].arguments[edge.side];
}

std::optional<SkippedLoop> match_loop(const Loop& loop, const DefUse& values) {
  const Kernel& kernel = values.kernel();
  const Instruction& test = kernel.blocks[loop.head].code.back();
  if (loop.latch != loop.head + 1 || kernel.blocks[loop.latch].code.size() != 1 ||
      !kernel.blocks[loop.latch].parameters.empty() || test.op != Op::Branch ||
      values.incoming(loop.head).size() != 2 || values.incoming(loop.latch).size() != 1)
    return {};
  SkippedLoop found{.body = loop.head, .exit_side = test.targets[0] == loop.latch ? 1U : 0U};
  Edge in = found.entry = values.incoming(loop.head)[0];
  if (const Block& before = kernel.blocks[in.from]; before.code.back().op == Op::Jump) {
    if (values.incoming(in.from).size() != 1 || !before.parameters.empty()) return {};
    found.setup = in.from;
    in = values.incoming(in.from)[0];
  }
  found.gate = in.from;
  found.skip_side = 1 - in.side;
  if (kernel.blocks[found.gate].code.back().op != Op::Branch ||
      target_of(kernel, found.skip()) != target_of(kernel, found.exit()))
    return {};
  return found;
}

struct Test {
  Comparison comparison = Comparison::Eq;
  Type type = Type::U32;
  Term left, right;
  Value limit;  // the right one

  // That `term` is 0.
  bool says_zero(const Term& term) const {
    return comparison == Comparison::Eq && (left - right == term || right - left == term);
  }
  bool says_below(const Term& term, uint64_t bound) const {
    return type == Type::U32 && left == term && right.factors.empty() &&
           ((comparison == Comparison::Lt && right.addend == bound) ||
            (comparison == Comparison::Le && right.addend == bound - 1));
  }
};

class Rerolling {
 public:
  Rerolling(const DefUse& values, const SkippedLoop& remainder, const SkippedLoop& main)
      : values_(values),
        kernel_(values.kernel()),
        remainder_(remainder),
        main_(main),
        body_(kernel_.blocks[remainder.body]),
        terms_(values, remainder.gate + 1) {}

  bool prove() {
    terms_.records = true;
    if (!is_only_pure(remainder_.setup)) return false;
    terms_.records = false;
    skips_remainder_ = test_for(remainder_.skip());
    if (!stays_local() || !follow_remainder()) return false;
    for (copies_ = 2; copies_ <= kMostCopies; copies_ *= 2)
      if (compare_rounds()) return check_counts() && can_guard();
    return false;
  }

  void rewrite(Kernel& kernel) const;

 private:
  using State = std::vector<Term>;                     // of a loop's parameters
  using Steps = std::vector<std::optional<uint64_t>>;  // for those that count

  State terms_of(const std::vector<Value>& values) {
    State terms;
    for (const Value value : values) terms.push_back(terms_.of(value));
    return terms;
  }

  void bind(uint32_t block, const State& state) {
    for (size_t i = 0; i < state.size(); ++i)
      terms_.bind(kernel_.blocks[block].parameters[i], state[i]);
  }

  bool is_only_pure(uint32_t block) {
    return block == kNone || terms_.run(kernel_.blocks[block], {}) == Term();
  }

  // What holds when a branch takes the edge.
  std::optional<Test> test_for(Edge edge) {
    const Instruction* in = values_.producer(kernel_.blocks[edge.from].code.back().operands[0]);
    if (!in || in->op != Op::Compare || is_float(in->type) || width_of(in->type) != Width::B32)
      return {};
    return Test{edge.side == 0 ? in->comparison : opposite(in->comparison), in->type,
                terms_.of(in->operands[0]), terms_.of(in->operands[1]), in->operands[1]};
  }

  // The new loop will not pass the block between the two.
  bool stays_local() const {
    bool stays = values_.incoming(main_.gate).size() == 2;
    for_each_register(
        kernel_.blocks[main_.gate], [](Value, uint32_t) {},
        [&](Value value, uint32_t) {
          for (const Use& use : values_.uses(value.reg()))
            stays = stays && (use.block == main_.gate || use.block == main_.setup ||
                              use.block == main_.body || use.block == main_.body + 1);
        });
    return stays;
  }

  std::optional<Steps> find_steps(const SkippedLoop& loop) {
    State now;
    for (const Value parameter : kernel_.blocks[loop.body].parameters)
      now.push_back(terms_.unknown(parameter.width));
    bind(loop.body, now);
    if (!terms_.run(kernel_.blocks[loop.body], {})) return {};
    Steps steps(now.size());
    for (size_t i = 0; i < now.size(); ++i)
      if (const Term step = terms_.of(arguments_of(kernel_, loop.back())[i]) - now[i];
          step.factors.empty() && step.width != Width::Pred)
        steps[i] = step.addend;
    return steps;
  }

  // After so many times the rounds that the atom counts. Of the other values nothing is known.
  State advance(State state, const Steps& steps, uint32_t round, uint32_t times = 1) {
    for (size_t i = 0; i < state.size(); ++i)
      state[i] = steps[i] ? state[i] + Term{state[i].width, 0, {{round, times}}} *
                                           static_cast<int64_t>(steps[i].value_or(0))
                          : terms_.unknown(state[i].width);
    return state;
  }

  // Finds the first loop's counters and its test, and what it passes on.
  bool follow_remainder() {
    first_ = terms_of(arguments_of(kernel_, remainder_.entry));
    const std::optional<Steps> steps = find_steps(remainder_);
    if (!steps) return false;
    steps_ = *steps;
    bind(remainder_.body, advance(first_, steps_, Terms::kRound));
    terms_.run(body_, {});
    ends_remainder_ = test_for(remainder_.exit());

    const std::vector<Value>& next = arguments_of(kernel_, remainder_.back());
    const State skipping = terms_of(arguments_of(kernel_, remainder_.skip()));
    for (const Value passed : arguments_of(kernel_, remainder_.exit())) {
      const size_t own = std::ranges::find(next, passed) - next.begin();
      if (own == next.size() || first_[own] != skipping[passed_.size()]) return false;
      passed_.push_back(own);
    }
    return true;
  }

  bool pass_on(const State& state) {
    State passed;
    for (const size_t own : passed_) passed.push_back(state[own]);
    bind(main_.gate, passed);
    return is_only_pure(main_.gate);
  }

  // Whether any round of the second loop does what `copies_` more of the first would, and keeps the
  // values that do not count equal to the first's.
  bool compare_rounds() {
    const State between = advance(first_, steps_, Terms::kRound);
    if (!pass_on(between) || !is_only_pure(main_.setup)) return false;
    const State entering = terms_of(arguments_of(kernel_, main_.entry));
    const std::optional<Steps> steps = find_steps(main_);
    if (!steps) return false;
    State own = advance(entering, *steps, Terms::kLaterRound);
    last_ = advance(between, steps_, Terms::kLaterRound, copies_);
    std::map<size_t, size_t> twins;
    for (size_t i = 0; i < own.size(); ++i) {
      if ((*steps)[i]) continue;
      twins[i] = std::ranges::find(between, entering[i]) - between.begin();
      if (twins[i] == between.size()) return false;
      own[i] = last_[twins[i]];
    }
    bind(main_.body, own);
    const std::optional<Term> unrolled = terms_.run(kernel_.blocks[main_.body], {});
    own = terms_of(arguments_of(kernel_, main_.back()));
    const State leaving = terms_of(arguments_of(kernel_, main_.exit()));
    goes_on_ = test_for({main_.body, 1 - main_.exit_side});

    Term memory;
    for (uint32_t copy = 0; copy < copies_; ++copy) {
      bind(remainder_.body, last_);
      memory = terms_.run(body_, memory).value_or(Term());
      last_ = terms_of(arguments_of(kernel_, remainder_.back()));
    }
    const auto are_equal = [&](const auto& twin) { return own[twin.first] == last_[twin.second]; };
    return memory == unrolled && std::ranges::all_of(twins, are_equal) && pass_on(last_) &&
           leaving == terms_of(arguments_of(kernel_, main_.skip()));
  }

  Term with_number(Op op, const Term& term, uint64_t number) {
    return terms_.apply({.op = op, .results = {imm32(0)}}, {term, {Width::B32, number}});
  }

  bool is_before(Value value) const {
    return value.is_constant || values_.definition(value.reg()).block <= remainder_.gate;
  }

  bool check_counts() {
    const std::optional<Test> skips_main = test_for(main_.skip());
    if (!skips_remainder_ || !ends_remainder_ || !skips_main || !goes_on_ ||
        !is_before(goes_on_->limit))
      return false;
    counter_ = std::ranges::find(last_, goes_on_->left) - last_.begin();
    if (counter_ == last_.size() || !steps_[counter_]) return false;
    step_ = as_signed(Width::B32, steps_[counter_].value_or(0));
    const bool is_equality = goes_on_->comparison == Comparison::Ne && step_ == 1;
    if (step_ <= 0 || (goes_on_->comparison != Comparison::Lt && !is_equality)) return false;

    way_ = goes_on_->right - first_[counter_] + -1;
    const auto stride = static_cast<uint64_t>(step_);
    const Term further = step_ == 1 ? way_
                         : std::has_single_bit(stride)
                             ? with_number(Op::Shr, way_, std::countr_zero(stride))
                             : with_number(Op::Div, way_, stride);
    const Term remainder = with_number(Op::And, further + 1, copies_ - 1);
    return skips_remainder_->says_zero(remainder) &&
           ends_remainder_->says_zero(remainder - Term{Width::B32, 1, {{Terms::kRound, 1}}}) &&
           (skips_main->says_below(further, copies_ - 1) ||
            skips_main->says_below(way_, (copies_ - 1) * stride));
  }

  bool can_guard() {
    const auto is_at_hand = [&](const auto& entry) {
      return terms_.value_of(entry.first).has_value();
    };
    const auto is_passed_on = [&](Value value) {
      return is_before(value) || !values_.producer(value);
    };
    int64_t fastest = step_;
    for (const Terms::Widening& widening : terms_.widenings()) {
      if (std::abs(widening.offset) > kLongestWay / 2) return false;
      fastest = std::max(fastest, widening.step);
    }
    longest_way_ = (kLongestWay / fastest - 2) * step_;
    return longest_way_ > 0 && std::ranges::all_of(way_.factors, is_at_hand) &&
           std::ranges::all_of(arguments_of(kernel_, main_.skip()), is_passed_on);
  }

  const DefUse& values_;
  const Kernel& kernel_;
  const SkippedLoop remainder_, main_;
  const Block& body_;
  Terms terms_;

  State first_, last_;  // of the first loop: at its start, and after the rounds that were compared
  Steps steps_;
  std::vector<size_t> passed_;  // which of these each parameter of the block in between gets
  std::optional<Test> skips_remainder_, ends_remainder_, goes_on_;
  uint32_t copies_ = 0;
  size_t counter_ = 0;  // j's place in the state
  int64_t step_ = 0, longest_way_ = 0;
  Term way_;  // n - 1 - first
};

// Adds the blocks at the end of a copy of the kernel.
void Rerolling::rewrite(Kernel& kernel) const {
  Builder b(kernel);
  std::unordered_map<uint32_t, Value> copies;
  const auto copy_of = [&](Value value) {
    return value.is_constant || !copies.contains(value.reg()) ? value : copies[value.reg()];
  };
  const auto copy_code = [&](const Block& block) {
    for (Instruction in : std::span(block.code).first(block.code.size() - 1)) {
      std::ranges::transform(in.operands, in.operands.begin(), copy_of);
      for (Value& result : in.results) result = copies[result.reg()] = b.fresh(result.width);
      kernel.blocks[b.block()].code.push_back(std::move(in));
    }
  };
  const auto copy_arguments = [&](Edge edge, uint32_t side) {
    for (const Value argument : arguments_of(kernel_, edge))
      kernel.blocks[b.block()].arguments[side].push_back(copy_of(argument));
  };
  const auto compute = [&](const Term& term) {
    Value sum = imm32(term.addend);
    for (const auto& [atom, factor] : term.factors)
      sum = b.add(sum, b.mul(copy_of(terms_.value_of(atom).value_or(Value())), imm32(factor)));
    return sum;
  };

  const uint32_t unrolled = b.add_block();
  const uint32_t head = b.add_block();
  const uint32_t latch = b.add_block();
  Block& gate = kernel.blocks[remainder_.gate];
  kernel.blocks[unrolled].code = {gate.code.back()};
  kernel.blocks[unrolled].arguments = std::exchange(gate.arguments, {});
  b.set_origin(gate.code.back().origin);
  gate.code.pop_back();

  b.enter(remainder_.gate);
  if (remainder_.setup != kNone) copy_code(kernel_.blocks[remainder_.setup]);
  const auto is_near = [&](Value start) {
    return b.below(b.add(start, imm32(kFarthestStart)), imm32(2 * kFarthestStart));
  };
  const Value first = copy_of(arguments_of(kernel_, remainder_.entry)[counter_]);
  Value is_safe =
      b.bit_and(b.below(compute(way_), imm32(longest_way_)),
                is_signed(goes_on_.value_or(Test()).type) ? is_near(first)
                                                          : b.below(first, imm32(kFarthestStart)));
  std::set<Term> starts{first_[counter_]};
  for (const Terms::Widening& widening : terms_.widenings())
    if (starts.insert(widening.start).second)
      is_safe = b.bit_and(is_safe, is_near(compute(widening.start)));
  b.branch(is_safe, head, unrolled);
  copy_arguments(remainder_.entry, 0);

  b.enter(head);
  for (const Value parameter : body_.parameters)
    copies[parameter.reg()] = kernel.blocks[head].parameters.emplace_back(b.fresh(parameter.width));
  copy_code(body_);
  const std::vector<Value>& next = arguments_of(kernel_, remainder_.back());
  for (size_t i = 0; i < passed_.size(); ++i)
    copies[kernel_.blocks[main_.gate].parameters[i].reg()] = copy_of(next[passed_[i]]);
  const Test test = goes_on_.value_or(Test());
  b.set_origin(body_.code.back().origin);
  b.branch(b.compare(Comparison::Lt, test.type, copy_of(next[counter_]), test.limit), latch,
           target_of(kernel_, main_.skip()));
  copy_arguments(main_.skip(), 1);
  b.enter(latch);
  b.jump(head);
  copy_arguments(remainder_.back(), 0);
}

}  // namespace

void reroll_loops(Kernel& kernel) {
  std::optional<Kernel> rolled;
  const DefUse values(kernel);
  const Loops loops(kernel);
  std::vector<bool> is_of_thread;
  std::optional<SkippedLoop> before;
  for (const Loop& loop : loops.all()) {
    const std::optional<SkippedLoop> main = match_loop(loop, values);
    const std::optional<SkippedLoop> remainder = std::exchange(before, main);
    if (!main || !remainder || target_of(kernel, remainder->skip()) != main->gate) continue;
    if (is_of_thread.empty()) is_of_thread = find_thread_dependents(values);
    const Value skips = kernel.blocks[remainder->gate].code.back().operands[0];
    if (Rerolling proof(values, *remainder, *main);
        !skips.is_constant && is_of_thread[skips.reg()] && proof.prove()) {
      if (!rolled) rolled = kernel;
      proof.rewrite(*rolled);
      before.reset();
    }
  }
  if (!rolled) return;
  kernel = std::move(*rolled);
  order_blocks(kernel);
  enter_ssa(kernel);
  simplify(kernel);
}

}  // namespace softwarp::ir
