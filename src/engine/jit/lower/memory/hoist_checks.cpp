// Facts cannot bound a loop whose limits were loaded, such as that over a sparse matrix's row. But
// an address that goes by equal steps stays in its span if its first and its last value do:
//
//   last = a guess at the number of the last round
//   if the loop's test fails in round `last`, and the addresses of rounds 0 and `last` are inside:
//     a copy of the loop, without those checks
//   else:
//     the loop as it was
//
// The guess need not be right, since it is tested. Nor need the loop get that far.
#include <map>
#include <ranges>

#include "engine/jit/lower/passes.h"
#include "ir/analysis/counters.h"
#include "ir/analysis/facts.h"
#include "ir/analysis/terms.h"
#include "ir/builder.h"
#include "ir/fold.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Comparison;
using ir::imm_like;
using ir::Op;
using ir::Type;
using ir::Width;

// The copy does not look whether the launch is to stop.
constexpr uint32_t kMostRounds = 1 << 22;
// Of a step of 64 bits, and of all steps of 32. So no address goes round to its span again.
constexpr uint64_t kFarthest = 1 << 30;
// In scalar instructions. A copy takes time to compile, so the checks must be a part of the loop.
constexpr size_t kCheckCost = 3, kVectorCost = 4, kLeastShare = 6, kLongestLoop = 400;

class Hoisting {
 public:
  Hoisting(Function& function, const Plan& plan, const ir::Loop& loop, std::vector<uint32_t> blocks)
      : function_(function),
        plan_(plan),
        loop_(loop),
        blocks_(std::move(blocks)),
        counters_(ir::find_counters(loop, plan.values, plan.dominators)),
        b_(function) {}

  // Gives the block that is to be entered in place of `start`, if the loop has a copy.
  std::optional<uint32_t> run(uint32_t start) {
    const auto exit = std::ranges::find_if(counters_.exits, [&](const ir::CountedExit& own) {
      return !ir::known_result(*own.test) && is_linear_scalar(own.tested) &&
             is_linear_scalar(own.limit);
    });
    if (exit == counters_.exits.end() || !is_worth_it()) return {};
    const uint32_t guard = b_.add_block(loop_.head, function_.blocks[start].part);
    b_.enter(guard);
    find_last_round(*exit);

    std::map<uint32_t, std::vector<Instruction>> copies;
    for (const uint32_t block : blocks_) {
      std::vector<Instruction>& code = copies[block] = function_.blocks[block].code;
      const std::vector<size_t> leaders = find_check_leaders(function_, code);
      for (size_t at = 0; at < code.size(); ++at) {
        if (!can_hoist(code[at])) continue;
        Instruction& leader = code[leaders[at]];
        if (leader.span.is_constant) check_ends(leader);
        code[at].span = leader.span;
      }
    }
    std::map<uint32_t, uint32_t> numbers;
    for (const uint32_t block : blocks_) {
      numbers[block] = function_.blocks.size();
      function_.blocks.push_back(function_.blocks[block]);
    }
    b_.branch(holds_, numbers[start], start, kLikely);
    for (auto& [block, code] : copies) {
      for (uint32_t& target : ir::targets_of(code.back()))
        if (numbers.contains(target)) target = numbers[target];
      for (Instruction& in : code)
        if (in.kind == Kind::IsStopped) in = {ir::move_to(in.results[0], kFalse, 0)};
      function_.blocks[numbers[block]].code = std::move(code);
    }
    return guard;
  }

 private:
  // A value is `first + round * step`, in its own width.
  struct Line {
    Value first, step;
  };

  bool is_scalar(Value value) const { return plan_.shape_of(value).is_uniform(); }
  bool is_invariant(Value value) const { return ir::is_invariant(value, loop_, plan_.values); }

  const ir::Counter* counter_of(Value value) const {
    const auto found = std::ranges::find(counters_.all, value, &ir::Counter::value);
    return found == counters_.all.end() ? nullptr : &*found;
  }

  bool is_linear(Value value) {
    const ir::Shape shape = plan_.shape_of(value);
    if (shape.is_vector() || shape.jump) return false;
    if (value.is_constant || !loop_.contains(plan_.values.definition(value.reg()).block))
      return true;
    if (const auto known = is_linear_.find(value.reg()); known != is_linear_.end())
      return known->second;
    return is_linear_[value.reg()] = is_made_linear(value);
  }

  bool is_linear_scalar(Value value) { return is_scalar(value) && is_linear(value); }

  bool is_made_linear(Value value) {
    if (const ir::Counter* counter = counter_of(value))
      return std::ranges::all_of(counter->steps,
                                 [&](Value step) { return is_linear_scalar(step); });
    const ir::Instruction* in = plan_.values.producer(value);
    if (!in) return false;
    if (const std::optional<Value> known = ir::known_result(*in)) return is_linear(*known);
    if (in->op == Op::Load)
      return ir::is_repeatable(*in) && in->operands[0].bits + in->offset + ir::access_size(*in) <=
                                           plan_.kernel.parameter_size;
    if (!std::ranges::all_of(in->operands, [&](Value operand) { return is_linear(operand); }))
      return false;
    if (is_invariant(value)) return true;
    if (ir::is_float(in->type) || value.width == Width::Pred) return false;
    switch (in->op) {
      case Op::Move:
      case Op::Add:
      case Op::Sub:
        return true;
      case Op::Convert:
        return !ir::is_float(in->source_type) && is_scalar(value);
      case Op::Mul:
        return std::ranges::any_of(
            in->operands, [&](Value factor) { return is_invariant(factor) && is_scalar(factor); });
      case Op::Shl:
        return in->operands[1].is_constant;
      default:
        return false;
    }
  }

  // An address with a range is left to prove_checks.
  bool can_hoist(const Instruction& in) {
    return in.kind == Kind::ByPattern && in.span.is_constant && in.space != ir::Space::Param &&
           in.operands[0].bits < plan_.kernel.registers.size() && !in.operands[0].is_constant &&
           !plan_.shape_of(in.operands[0]).range && is_linear(in.operands[0]);
  }

  bool is_worth_it() {
    size_t saved = 0, cost = 0, length = 0;
    for (const uint32_t block : blocks_)
      for (const Instruction& in : function_.blocks[block].code) {
        if (in.kind == Kind::Arrive || in.op == Op::Fence ||
            (in.kind == Kind::Return && function_.pauses[in.number].kind != PointKind::Abort) ||
            ++length > kLongestLoop)
          return false;
        if (in.op == Op::Move || in.op == Op::Jump) continue;
        const bool is_vector = !in.results.empty() && b_.shape_of(in.results[0]).is_vector();
        cost += is_vector ? kVectorCost : 1;
        if (can_hoist(in)) saved += kCheckCost * b_.shape_of(in.operands[0]).groups;
      }
    return saved * kLeastShare >= cost;
  }

  void require(Value condition) { holds_ = b_.both(holds_, condition); }

  Value at_last_round(const Line& line) {
    const Value last = line.first.width == Width::B32 ? last_ : wide_last_;
    return b_.op(Op::Add, {line.first, b_.op(Op::Mul, {line.step, last})});
  }

  // The line has both ends inside the narrow type, and so all that lies between.
  Line widen(const Line& narrow, Type from) {
    const Line wide{b_.convert(Type::U64, from, narrow.first),
                    b_.convert(Type::S64, Type::S32, narrow.step)};
    require(b_.compare(Comparison::Eq, b_.convert(Type::U64, from, at_last_round(narrow)),
                       at_last_round(wide)));
    return wide;
  }

  Value sum_of(const std::vector<Value>& invariants, Value like) {
    Value sum = imm_like(like, 0);
    for (const Value value : invariants) sum = b_.op(Op::Add, {sum, line_of(value).first});
    return sum;
  }

  Line line_of(Value value) {
    if (value.is_constant || !loop_.contains(plan_.values.definition(value.reg()).block))
      return {value, imm_like(value, 0)};
    if (const auto known = lines_.find(value.reg()); known != lines_.end()) return known->second;
    return lines_[value.reg()] = make_line(value);
  }

  Line make_line(Value value) {
    if (const ir::Counter* counter = counter_of(value))
      return {value, sum_of(counter->steps, value)};
    const ir::Instruction& in = *plan_.values.producer(value);
    if (const std::optional<Value> known = ir::known_result(in)) return line_of(*known);
    std::vector<Line> lines;
    Instruction first{in, in.op == Op::Load ? Kind::ByPattern : Kind::Plain};
    for (Value& operand : first.operands) operand = lines.emplace_back(line_of(operand)).first;
    // Without its range, which holds only where the loop comes to the instruction.
    for (Value& result : first.results) {
      ir::Shape shape = plan_.shape_of(result);
      shape.range.reset();
      result = b_.fresh(result.width, shape);
    }
    Line line{b_.emit(first).results[plan_.values.definition(value.reg()).index],
              imm_like(value, 0)};
    if (is_invariant(value)) return line;
    if (in.op == Op::Convert && value.width > in.operands[0].width)
      line.step = widen(lines[0], in.source_type).step;
    else if (in.op == Op::Convert || in.op == Op::Move)
      line.step = b_.convert(ir::unsigned_type(value.width), ir::unsigned_type(lines[0].step.width),
                             lines[0].step);
    else if (in.op == Op::Add || in.op == Op::Sub)
      line.step = b_.op(in.op, {lines[0].step, lines[1].step});
    else if (is_invariant(in.operands[1]))
      line.step = b_.op(in.op, ir::unsigned_type(value.width), {lines[0].step, lines[1].first});
    else
      line.step = b_.op(Op::Mul, {lines[0].first, lines[1].step});
    return line;
  }

  void find_last_round(const ir::CountedExit& exit) {
    const Line tested = line_of(exit.tested);
    const Value limit = line_of(exit.limit).first;
    const Value zero = imm_like(limit, 0);
    const Value one = imm_like(limit, 1);
    const auto goes_on = [&](Value value) {
      return b_.compare(exit.goes_on, value, limit, exit.test->type);
    };
    const bool falls =
        exit.goes_on == Comparison::Ne
            ? tested.step.is_constant && ir::as_signed(limit.width, tested.step.bits) < 0
            : exit.goes_on >= Comparison::Gt;
    const Value stride = falls ? b_.op(Op::Sub, {zero, tested.step}) : tested.step;
    Value way = b_.op(Op::Sub, {falls ? tested.first : limit, falls ? limit : tested.first});
    if (exit.goes_on != Comparison::Le && exit.goes_on != Comparison::Ge)
      way = b_.op(Op::Sub, {way, one});
    Value last = b_.op(Op::Add, {b_.op(Op::Div, {way, stride}), one});
    last = b_.op(Op::Select, {goes_on(tested.first), last, zero});
    require(b_.compare(Comparison::Lt, last, imm_like(limit, kMostRounds)));
    last_ = b_.convert(Type::U32, ir::unsigned_type(last.width), last);
    wide_last_ = b_.convert(Type::U64, Type::U32, last_);
    require(b_.opposite(goes_on(at_last_round(tested))));
  }

  // Gives the access a span that was read before the loop, and no guard.
  void check_ends(Instruction& access) {
    const Line line = line_of(access.operands[0]);
    const Value step = line.step;
    read_span(b_, access);
    const Value way = step.width == Width::B64
                          ? step
                          : b_.op(Op::Mul, {b_.convert(Type::S64, Type::S32, step), wide_last_});
    require(b_.compare(Comparison::Lt, b_.op(Op::Add, {way, ir::imm64(kFarthest)}),
                       ir::imm64(2 * kFarthest)));
    const Value odd = b_.op(Op::And, {step, imm_like(step, ir::access_size(access) - 1)});
    require(b_.compare(Comparison::Eq, odd, imm_like(step, 0)));
    for (const Value address : {line.first, at_last_round(line)}) {
      Instruction end = access;
      end.operands[0] = address;
      require(check(b_, Kind::CheckBases, end));
    }
  }

  Function& function_;
  const Plan& plan_;
  const ir::Loop& loop_;
  const std::vector<uint32_t> blocks_;  // of the lower form
  const ir::Counters counters_;
  Builder b_;
  std::map<uint32_t, bool> is_linear_;
  std::map<uint32_t, Line> lines_;
  Value last_, wide_last_;
  Value holds_ = kTrue;
};

}  // namespace

void hoist_checks(Function& function, const Plan& plan) {
  if (plan.specialization.enters_loops || plan.is_tangled) return;
  // The blocks of each innermost loop, and the branches that lead into it.
  struct Members {
    std::vector<uint32_t> blocks;
    std::vector<ir::Edge> entries;
  };
  std::map<const ir::Loop*, Members> loops;
  for (const ir::Loop& loop : plan.loops.all()) {
    loops.erase(loop.parent);
    if (plan.parts[loop.head] == plan.parts[loop.latch]) loops[&loop];
  }
  const auto loop_of = [&](uint32_t block) {
    return loops.find(plan.loops.innermost(function.blocks[block].source));
  };
  const auto target_of = [&](ir::Edge edge) -> uint32_t& {
    return function.blocks[edge.from].code.back().targets[edge.side];
  };
  for (uint32_t block = 0; block < function.blocks.size(); ++block) {
    const auto own = loop_of(block);
    if (own != loops.end()) own->second.blocks.push_back(block);
    for (uint32_t side = 0; side < ir::targets_of(function.blocks[block].code.back()).size();
         ++side)
      if (const auto next = loop_of(target_of({block, side})); next != own && next != loops.end())
        next->second.entries.push_back({block, side});
  }

  // The last loop first, so that the copy of an earlier one leads to its guard too.
  const size_t count = function.blocks.size();
  for (const auto& [loop, members] : loops | std::views::reverse) {
    if (members.entries.empty()) continue;
    const uint32_t start = target_of(members.entries[0]);
    const auto leads_there = [&](ir::Edge edge) { return target_of(edge) == start; };
    if (!std::ranges::all_of(members.entries, leads_there)) continue;
    if (const auto guard = Hoisting(function, plan, *loop, members.blocks).run(start))
      for (const ir::Edge edge : members.entries) target_of(edge) = *guard;
  }
  if (function.blocks.size() != count) Builder(function).sort_blocks();
}

}  // namespace softwarp::engine::jit::lower
