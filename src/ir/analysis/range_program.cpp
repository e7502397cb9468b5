// Writes a FactFinder's program, in one sweep through the kernel.
#include <map>
#include <ranges>
#include <unordered_map>

#include "ir/analysis/counters.h"
#include "ir/analysis/def_use.h"
#include "ir/analysis/divergence.h"
#include "ir/analysis/dominators.h"
#include "ir/analysis/facts.h"
#include "ir/analysis/loops.h"
#include "ir/analysis/pointer_origins.h"
#include "ir/op_table.h"

namespace softwarp::ir {
namespace {

// These keep the sweep linear.
constexpr size_t kMostConstraintsTried = 8;
constexpr int kDeepestLookahead = 6;

bool has_range(Special special) {
  return special <= Special::BlockZ ||
         (special >= Special::BlockSizeX && special <= Special::GridSizeZ);
}

}  // namespace

class FactFinder::Writer {
 public:
  explicit Writer(FactFinder& finder)
      : finder_(finder),
        kernel_(finder.kernel_),
        values_(kernel_),
        loops_(kernel_),
        dominators_(kernel_),
        origins_(values_),
        is_of_thread_(find_thread_dependents(values_)),
        steps_(finder.steps_),
        defined_(kernel_.registers.size(), kNone) {}

  // With a `counted` head, the only site is that loop's count of passes.
  void run(uint32_t counted = kNone) {
    for (const Type type : {Type::Pred, Type::S32, Type::S64})
      add({.type = type, .value = full_range(type)});
    for (block_ = 0; block_ < kernel_.blocks.size(); ++block_) {
      const std::vector<Edge>& edges = values_.incoming(block_);
      if (edges.size() == 1) follow_branch(edges[0]);
      if (loops_.is_head(block_))
        enter_loop(*loops_.innermost(block_));
      else
        for (const Value parameter : kernel_.blocks[block_].parameters)
          defined_[parameter.reg()] = entering(parameter, kNone);
      if (block_ == counted) {
        finder_.sites_ = {{.steps = {last_count_}}};
        break;
      }
      for (const Instruction& in : kernel_.blocks[block_].code) visit(in, finder_.length_++);
    }
    drop_unused_steps();
  }

 private:
  using Kind = Step::Kind;

  static uint32_t unknown(Width width) { return static_cast<uint32_t>(width); }
  static bool is_unknown(uint32_t step) { return step <= unknown(Width::B64); }

  uint32_t add(const Step& step) {
    steps_.push_back(step);
    return steps_.size() - 1;
  }

  uint32_t add(Kind kind, Width width, std::array<uint32_t, 3> operands) {
    return add({.kind = kind, .type = unsigned_type(width), .operands = operands});
  }

  uint32_t step_in(uint32_t block, Value value) {
    if (value.is_constant) {
      const auto [place, is_new] = constants_.try_emplace({value.bits, value.width}, steps_.size());
      return is_new ? add({.value = range_of(value)}) : place->second;
    }
    if (const auto found = constraints_.find(value.reg()); found != constraints_.end())
      for (const auto [start, step] :
           found->second | std::views::reverse | std::views::take(kMostConstraintsTried))
        if (dominators_.dominates(start, block)) return step;
    return defined_[value.reg()];
  }

  uint32_t add_result(const Instruction& in, uint8_t index, std::array<uint32_t, 3> operands) {
    const Width width = in.results[index].width;
    Step step{.type = unsigned_type(width), .index = index, .instruction = &in};
    if (in.op == Op::Move) return operands[0];
    if (in.op == Op::AddressOf ||
        (in.op == Op::Load && (in.space == Space::Param || in.space == Space::Const) &&
         in.operands[0].is_constant)) {
      step.kind = Kind::Input;
    } else if (in.op == Op::Load && in.size < 4) {
      const int64_t count = int64_t{1} << 8 * in.size;
      step.value = is_signed(in.type) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
    } else if (in.op == Op::ReadSpecial && has_range(in.special)) {
      step.kind = Kind::Special;
    } else if (has_range(in) && !std::ranges::all_of(operands, is_unknown)) {
      step.kind = Kind::Operation;
      step.operands = operands;
    } else {
      return unknown(width);
    }
    return add(step);
  }

  // An address is often made before the test that narrows its index.
  uint32_t narrowed(Value value, int depth = 0) {
    const uint32_t known = step_in(block_, value);
    const Instruction* in = values_.producer(value);
    if (!in || depth == kDeepestLookahead || steps_[known].instruction != in ||
        steps_[known].kind != Kind::Operation || constraints_.empty())
      return known;
    Step step = steps_[known];
    for (size_t i = 0; i < in->operands.size(); ++i)
      step.operands[i] = narrowed(in->operands[i], depth + 1);
    return step.operands == steps_[known].operands ? known : add(step);
  }

  void visit_access(const Instruction& in, uint32_t pc) {
    const Value address = in.operands[0];
    if (in.space == Space::Param && address.is_constant) {
      for (size_t i = 0; i < in.results.size(); ++i)
        if (in.size == sizeof(uint64_t))
          pointers_[address.bits + in.offset + i * in.size] = defined_[in.results[i].reg()];
      return;
    }
    Site site{&in, pc, {narrowed(address)}};
    if (const std::optional<uint32_t> parameter = origins_.parameter(address))
      site.pointer = pointers_[*parameter];
    if (!is_unknown(site.steps[0])) finder_.sites_.push_back(site);
  }

  void visit(const Instruction& in, uint32_t pc) {
    std::array<uint32_t, 3> operands{};
    for (size_t i = 0; i < std::min(in.operands.size(), operands.size()); ++i)
      operands[i] = step_in(block_, in.operands[i]);
    for (size_t i = 0; i < in.results.size(); ++i)
      defined_[in.results[i].reg()] = add_result(in, i, operands);

    if (is_access(in.op)) return visit_access(in, pc);
    if (!has_range(in)) return;
    // What is the same for all threads costs little, and would make code for each parameter.
    const Value subject = in.op == Op::Select ? in.operands[0] : in.results[0];
    const bool widens = in.op == Op::Convert && in.operands[0].width < in.results[0].width;
    const uint32_t result = defined_[in.results[0].reg()];
    if (!subject.is_constant && is_of_thread_[subject.reg()] &&
        (subject.width == Width::Pred || in.op == Op::Min || in.op == Op::Max || in.op == Op::Div ||
         in.op == Op::Rem || widens) &&
        !is_unknown(in.op == Op::Select ? operands[0] : result))
      finder_.sites_.push_back(
          {&in, pc, {operands[0], operands[1], in.op == Op::Select ? 0 : result}});
  }

  void constrain_operands(Value condition, bool holds, int depth) {
    const Instruction* in = values_.producer(condition);
    if (!in || depth == kDeepestLookahead) return;
    if (in->op == Op::Xor && in->operands[1].is_constant)
      return constrain_operands(in->operands[0], holds != (in->operands[1].bits != 0), depth + 1);
    if (in->op == (holds ? Op::And : Op::Or))
      for (const Value part : in->operands) constrain_operands(part, holds, depth + 1);
    if (in->op != Op::Compare || is_float(in->type)) return;
    const Comparison comparison = holds ? in->comparison : opposite(in->comparison);
    const uint32_t sides[] = {step_in(block_, in->operands[0]), step_in(block_, in->operands[1])};
    for (const int side : {0, 1})
      if (!in->operands[side].is_constant && !is_unknown(sides[1 - side]))
        constraints_[in->operands[side].reg()].emplace_back(
            block_, add({.kind = Kind::Constrained,
                         .type = in->type,
                         .comparison = side == 0 ? comparison : mirrored(comparison),
                         .operands = {sides[side], sides[1 - side]}}));
  }

  void follow_branch(Edge edge) {
    const Instruction& last = kernel_.blocks[edge.from].code.back();
    if (last.op == Op::Branch) constrain_operands(last.operands[0], edge.side == 0, 0);
  }

  // Of a parameter's arguments, but for those from `latch`.
  uint32_t entering(Value parameter, uint32_t latch) {
    uint32_t all = kNone;
    for (const Edge edge : values_.incoming(block_)) {
      if (edge.from == latch) continue;
      const uint32_t given = step_in(edge.from, values_.argument(parameter.reg(), edge));
      if (is_unknown(given)) return given;
      all = all == kNone || all == given ? given : add(Kind::Hull, parameter.width, {all, given});
    }
    return all == kNone ? unknown(parameter.width) : all;
  }

  // Of a value that is invariant in the loop that begins.
  uint32_t invariant(Value value) {
    if (const uint32_t known = step_in(block_, value); known != kNone) return known;
    const Instruction& in = *values_.producer(value);
    std::array<uint32_t, 3> operands{};
    for (size_t i = 0; i < in.operands.size(); ++i) operands[i] = invariant(in.operands[i]);
    return add_result(in, values_.definition(value.reg()).index, operands);
  }

  uint32_t invariant_sum(const std::vector<Value>& addends, Width width) {
    uint32_t sum = step_in(block_, constant(width, 0));
    for (const Value addend : addends) sum = add(Kind::Sum, width, {sum, invariant(addend)});
    return sum;
  }

  // Such as the stride of a reduction.
  uint32_t shrinking(Value parameter, const Loop& loop) {
    const Instruction* next = values_.producer(values_.argument(parameter.reg(), {loop.latch, 0}));
    if (!loop.is_reducible || !next || next->op != Op::Shr || next->operands[0] != parameter)
      return unknown(parameter.width);
    return add(
        {.kind = Kind::Shrunk, .type = next->type, .operands = {entering(parameter, loop.latch)}});
  }

  void enter_loop(const Loop& loop) {
    struct Known {
      uint32_t start, step;
      std::vector<Step> limits;  // that the values after the first keep to
    };
    const Counters counters = find_counters(loop, values_, dominators_);
    std::vector<Known> known;
    for (const auto& [value, steps] : counters.all)
      known.push_back({entering(value, loop.latch), invariant_sum(steps, value.width)});

    uint32_t passes = add({.value = {-1}});
    for (const CountedExit& exit : counters.exits) {
      Known& own = known[exit.counter];
      const Value counter = counters.all[exit.counter].value;
      Step step{.kind = Kind::Constrained,
                .type = exit.test->type,
                .comparison = exit.goes_on,
                .operands = {0, invariant(exit.limit)}};
      if (exit.tested == values_.argument(counter.reg(), {loop.latch, 0}))
        own.limits.push_back(step);
      const uint32_t offset = invariant_sum(exit.offsets, counter.width);
      step.kind = Kind::Passes;
      step.operands = {add(Kind::Sum, counter.width, {own.start, offset}), own.step,
                       step.operands[1]};
      passes = add(Kind::Fewer, Width::B64, {passes, last_count_ = add(step)});
    }

    for (const Value parameter : kernel_.blocks[block_].parameters)
      defined_[parameter.reg()] = shrinking(parameter, loop);
    for (size_t i = 0; i < known.size(); ++i) {
      const Value counter = counters.all[i].value;
      uint32_t& own = defined_[counter.reg()];
      own = add(Kind::Stepped, counter.width, {known[i].start, known[i].step, passes});
      for (Step& limit : known[i].limits) {
        limit.operands[0] = own;
        own = add(Kind::Hull, counter.width, {known[i].start, add(limit)});
      }
    }
  }

  void drop_unused_steps() {
    std::vector<bool> is_used(steps_.size());
    is_used[0] = true;
    for (const Site& site : finder_.sites_) {
      for (const uint32_t step : site.steps) is_used[step] = true;
      is_used[site.pointer] = true;
    }
    for (size_t step = steps_.size(); step-- > 0;)
      for (const uint32_t operand : steps_[step].operands)
        is_used[operand] = is_used[operand] || is_used[step];
    std::vector<uint32_t> numbers(steps_.size());
    std::vector<Step> used;
    for (size_t step = 0; step < steps_.size(); ++step) {
      if (!is_used[step]) continue;
      numbers[step] = used.size();
      if (steps_[step].kind == Kind::Input) finder_.inputs_.push_back(used.size());
      for (uint32_t& operand : used.emplace_back(steps_[step]).operands) operand = numbers[operand];
    }
    for (Site& site : finder_.sites_) {
      for (uint32_t& step : site.steps) step = numbers[step];
      site.pointer = numbers[site.pointer];
    }
    steps_ = std::move(used);
  }

  FactFinder& finder_;
  const Kernel& kernel_;
  const DefUse values_;
  const Loops loops_;
  const Dominators dominators_;
  const PointerOrigins origins_;
  const std::vector<bool> is_of_thread_;
  std::vector<Step>& steps_;
  std::vector<uint32_t> defined_;  // each register's step, once the sweep has passed it
  // For a register: blocks from which on more is known of it, and the steps that say what.
  std::unordered_map<uint32_t, std::vector<std::pair<uint32_t, uint32_t>>> constraints_;
  std::map<std::pair<uint64_t, Width>, uint32_t> constants_;
  std::map<uint64_t, uint32_t> pointers_;  // the step of each 64-bit parameter, by its offset
  uint32_t block_ = 0;
  uint32_t last_count_ = 0;  // a step of Kind::Passes
};

FactFinder::FactFinder(const Kernel& kernel) : kernel_(kernel) { Writer(*this).run(); }

FactFinder::FactFinder(const Kernel& kernel, uint32_t head) : kernel_(kernel) {
  Writer(*this).run(head);
}

}  // namespace softwarp::ir
