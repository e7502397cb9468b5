// Aggressive dead code elimination, with the events as its roots. A value is needed if something
// that is needed reads it. A branch is needed if it decides whether such a thing runs, or which
// argument a needed parameter gets. Any other branch takes the shortest way to the kernel's end.
#include "check/kernel/dry_run/slice.h"

#include <algorithm>
#include <span>
#include <utility>

#include "ir/analysis/def_use.h"
#include "ir/analysis/pointer_origins.h"
#include "ir/builder.h"
#include "ir/log_event.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::check {
namespace {

using ir::Instruction;
using ir::kNone;
using ir::Op;
using ir::Special;
using ir::Value;

// Threads that wait change the order of the log, or never end.
bool is_root(const Instruction& in) {
  if (ir::is_log_event(in)) return in.operands[ir::kLoggedLanes] != ir::imm_pred(false);
  return in.op == Op::Barrier ||
         ((ir::traits_of(in) & ir::kCollective) != 0 && (in.flags & ir::kActiveOnly) == 0);
}

bool follows_from_launch(const Instruction& in) {
  if (in.op == Op::Load) return in.space == ir::Space::Param || in.space == ir::Space::Const;
  if (in.op == Op::ReadSpecial) return in.special != Special::Sm && in.special < Special::GridId;
  if (in.op != Op::Call) return in.op != Op::Atomic;
  const ir::CostClass cost = info_of(in).cost;
  return ir::traits_of(in) == ir::kPure && cost != ir::CostClass::Texture &&
         cost != ir::CostClass::Access;
}

void take_side(ir::Block& block, uint32_t side) {
  Instruction& last = block.code.back();
  last = ir::jump_to(last.targets[side], last.origin);
  block.arguments = {std::vector(block.arguments[side]), {}};
}

// For each block, the fewest edges to one for which `is_goal` holds, or kNone.
template <class Test>
std::vector<uint32_t> distances_to(const ir::Kernel& kernel, Test is_goal) {
  const std::vector<std::vector<ir::Edge>> incoming = ir::incoming_edges(kernel);
  std::vector<uint32_t> distances(kernel.blocks.size(), kNone), queue;
  for (uint32_t block = 0; block < kernel.blocks.size(); ++block) {
    if (!is_goal(kernel.blocks[block])) continue;
    distances[block] = 0;
    queue.push_back(block);
  }
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const ir::Edge edge : incoming[queue[next]]) {
      if (distances[edge.from] != kNone) continue;
      distances[edge.from] = distances[queue[next]] + 1;
      queue.push_back(edge.from);
    }
  }
  return distances;
}

// A failed assertion only cuts the launch short, so the slice takes it to hold.
void avoid_traps(ir::Kernel& kernel) {
  const std::vector<uint32_t> distances = distances_to(kernel, [](const ir::Block& block) {
    return block.code.back().op == Op::Exit || std::ranges::any_of(block.code, is_root);
  });
  for (ir::Block& block : kernel.blocks) {
    const std::span<const uint32_t> targets = ir::successors(block);
    if (targets.size() == 2 && (distances[targets[0]] == kNone) != (distances[targets[1]] == kNone))
      take_side(block, distances[targets[0]] == kNone ? 1 : 0);
  }
}

// Each block's immediate post-dominator, by the iteration of Cooper, Harvey and Kennedy. The number
// after the last block stands for the kernel's end, to which all blocks must lead.
std::vector<uint32_t> find_joins(const ir::DefUse& values) {
  const std::vector<ir::Block>& blocks = values.kernel().blocks;
  const auto end = static_cast<uint32_t>(blocks.size());
  std::vector<uint32_t> postorder, ranks(end + 1, kNone);
  std::vector<std::pair<uint32_t, size_t>> path;
  for (uint32_t last = 0; last < end; ++last) {
    if (ir::successors(blocks[last]).empty()) path.emplace_back(last, 0);
    while (!path.empty()) {
      const auto [block, next] = path.back();
      ++path.back().second;
      if (next == values.incoming(block).size()) {
        ranks[block] = postorder.size();
        postorder.push_back(block);
        path.pop_back();
      } else if (const uint32_t from = values.incoming(block)[next].from; ranks[from] == kNone) {
        ranks[from] = 0;
        path.emplace_back(from, 0);
      }
    }
  }
  std::vector<uint32_t> joins(end + 1, kNone);
  joins[end] = end;
  const auto meet = [&](uint32_t a, uint32_t b) {
    while (a != b) {
      uint32_t& earlier = ranks[a] < ranks[b] ? a : b;
      earlier = joins[earlier];
    }
    return a;
  };
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (auto block = postorder.rbegin(); block != postorder.rend(); ++block) {
      const std::span<const uint32_t> targets = ir::successors(blocks[*block]);
      uint32_t join = targets.empty() ? end : kNone;
      for (const uint32_t target : targets)
        if (joins[target] != kNone) join = join == kNone ? target : meet(join, target);
      has_changed |= std::exchange(joins[*block], join) != join;
    }
  }
  return joins;
}

// What the roots depend on.
class Needs {
 public:
  explicit Needs(const ir::DefUse& values)
      : registers(values.kernel().registers.size()),
        branches(values.kernel().blocks.size()),
        values_(values),
        blocks_(values.kernel().blocks),
        deciders_(blocks_.size()) {
    find_deciders();
    for (uint32_t block = 0; block < blocks_.size(); ++block) {
      for (const Instruction& in : blocks_[block].code) {
        if (!is_root(in)) continue;
        need_arrival(block);
        for (const Value operand : std::span(in.operands).first(ir::is_log_event(in) ? 4 : 1))
          need(operand);
      }
    }
    while (!pending_.empty() || !pending_branches_.empty()) take_next();
  }

  bool has(Value value) const { return value.is_constant || registers[value.reg()]; }
  bool has(const Instruction& in) const {
    return is_root(in) || std::ranges::any_of(in.results, [&](Value value) { return has(value); });
  }

  std::vector<bool> registers;
  std::vector<bool> branches;  // by block

 private:
  void find_deciders() {
    const std::vector<uint32_t> joins = find_joins(values_);
    for (uint32_t block = 0; block < blocks_.size(); ++block) {
      if (blocks_[block].code.back().op != Op::Branch) continue;
      for (uint32_t between : ir::successors(blocks_[block])) {
        for (; between != joins[block]; between = joins[between]) {
          deciders_[between].push_back(block);
          // Lanes that go round a loop to the join do not meet the others there.
          if (between > joins[block]) pending_branches_.push_back(block);
        }
      }
    }
  }

  void need(Value value) {
    if (has(value)) return;
    registers[value.reg()] = true;
    pending_.push_back(value);
  }

  void need_arrival(uint32_t block) {
    for (const uint32_t decider : std::exchange(deciders_[block], {}))
      pending_branches_.push_back(decider);
  }

  void take_next() {
    if (!pending_branches_.empty()) {
      const uint32_t block = pending_branches_.back();
      pending_branches_.pop_back();
      branches[block] = true;
      need_arrival(block);
      for (const Value condition : blocks_[block].code.back().operands) need(condition);
      return;
    }
    const uint32_t reg = pending_.back().reg();
    pending_.pop_back();
    const ir::Definition& from = values_.definition(reg);
    need_arrival(from.block);
    if (from.instruction != nullptr) {
      for (const Value operand : from.instruction->operands) need(operand);
      return;
    }
    for (const ir::Edge edge : values_.incoming(from.block)) {
      need(values_.argument(reg, edge));
      pending_branches_.push_back(edge.from);
    }
  }

  const ir::DefUse& values_;
  const std::vector<ir::Block>& blocks_;
  std::vector<std::vector<uint32_t>>
      deciders_;  // by block: the branches that lead to it or past it
  std::vector<Value> pending_;
  std::vector<uint32_t> pending_branches_;
};

// Whether the result may be affine in the block's index, as long as the instruction's guard holds.
// Otherwise the guard makes it the same in all blocks.
bool passes_steps_on(const Instruction& in) {
  constexpr Op kAffine[] = {Op::Move, Op::Select, Op::Convert, Op::Add, Op::Sub, Op::Neg,
                            Op::Mul,  Op::Shl,    Op::Shr,     Op::Div, Op::Rem, Op::Min,
                            Op::Max,  Op::And,    Op::Or,      Op::Xor};
  return !ir::is_float(in.type) && !(in.op == Op::Convert && ir::is_float(in.source_type)) &&
         std::ranges::count(kAffine, in.op) != 0;
}

std::vector<bool> find_moving(const ir::DefUse& values) {
  std::vector<Value> indices;
  for (const ir::Block& block : values.kernel().blocks) {
    for (const Instruction& in : block.code) {
      if (in.op == Op::ReadSpecial && in.special >= Special::BlockX &&
          in.special <= Special::BlockZ)
        indices.push_back(in.results[0]);
    }
  }
  return values.dependents(std::move(indices),
                           [](const Instruction& in, Value) { return passes_steps_on(in); });
}

class Slicer {
 public:
  Slicer(const ir::Kernel& source, uint32_t events)
      : source_(source), values_(source), kernel_(source), first_guard_(events) {
    slice_.parameter_bytes.resize(source.parameter_size);
  }

  std::optional<Slice> run(const std::vector<uint32_t>& distances) {
    for (uint32_t number = 0; number < source_.blocks.size(); ++number) {
      kernel_.blocks[number].code.clear();
      b_.enter(number);
      for (const Instruction& in : source_.blocks[number].code) {
        if ((ir::traits_of(in) & ir::kTerminator) == 0 && !needs_.has(in)) continue;
        if (!is_root(in) && !follows_from_launch(in)) return std::nullopt;
        add(in);
      }
      const std::span<const uint32_t> targets = ir::successors(source_.blocks[number]);
      if (targets.size() == 2 && !needs_.branches[number])
        take_side(kernel_.blocks[number], distances[targets[0]] <= distances[targets[1]] ? 0 : 1);
    }
    ir::keep_parameters(kernel_, needs_.registers);
    slice_.program = engine::make_program(std::move(kernel_));
    return std::move(slice_);
  }

 private:
  bool moves(Value value) const { return !value.is_constant && moving_[value.reg()]; }

  void add(Instruction in) {
    for (Value& operand : in.operands) {
      if (!needs_.has(operand)) operand = ir::imm_like(operand, 0);
    }
    b_.set_origin(in.origin);
    if (in.op == Op::Load) note_load(in);
    if (std::ranges::any_of(in.operands, [&](Value operand) { return moves(operand); }))
      add_guards(in);
    b_.emit(in.op, in.type, {}, {}) = std::move(in);
  }

  void note_load(const Instruction& load) {
    if (load.space == ir::Space::Const) {
      slice_.reads_constants = true;
      return;
    }
    const std::optional<uint64_t> base = ir::constant_address(values_, load.operands[0]);
    const uint64_t first = base ? static_cast<uint32_t>(*base + load.offset) : 0;
    const uint64_t end = base ? first + ir::access_size(load) : source_.parameter_size;
    for (uint64_t byte = first; byte < std::min<uint64_t>(end, source_.parameter_size); ++byte)
      slice_.parameter_bytes[byte] = true;
  }

  void add_guards(const Instruction& in) {
    const std::span<const Value> operands = in.operands;
    const auto hold_still = [&](std::span<const Value> values) {
      for (const Value value : values)
        if (moves(value)) add_guard({Op::Move, ir::unsigned_type(value.width)}, {value});
    };
    if (ir::is_log_event(in)) return hold_still(operands.subspan(ir::kLoggedAddress + 1));
    if (!passes_steps_on(in) && (in.op != Op::Compare || ir::is_float(in.type)))
      return hold_still(operands);
    switch (in.op) {
      case Op::Move:
      case Op::Select:
      case Op::Add:
      case Op::Sub:
      case Op::Neg:
        return;
      case Op::Shl:
        return hold_still(operands.subspan(1));
      case Op::Convert:
        if (operands[0].width < in.results[0].width)
          add_guard({Op::Convert, in.source_type}, {operands[0]});
        return;
      case Op::Mul:
        if (!moves(operands[0]) || !moves(operands[1])) return;
        [[fallthrough]];
      default:
        // The count of a shift may be narrower.
        add_guard({in.op, in.type, in.comparison},
                  {operands[0],
                   operands[0].width == ir::Width::B64 ? b_.widen(operands[1]) : operands[1]});
    }
  }

  void add_guard(Guard guard, std::initializer_list<Value> operands) {
    for (const Value operand : operands)
      emit_log_event(b_, first_guard_ + slice_.guards.size(), operand);
    slice_.guards.push_back(guard);
  }

  const ir::Kernel& source_;
  const ir::DefUse values_;
  const Needs needs_{values_};
  const std::vector<bool> moving_ = find_moving(values_);  // from block to block
  ir::Kernel kernel_;
  ir::Builder b_{kernel_};
  const uint32_t first_guard_;
  Slice slice_;
};

}  // namespace

std::optional<Slice> slice_of(const Instrumented& code) {
  ir::Kernel kernel = engine::kernel_of(*code.program);
  avoid_traps(kernel);
  ir::join_blocks(kernel);
  ir::order_blocks(kernel);
  ir::enter_ssa(kernel);
  ir::simplify(kernel);
  const std::vector<uint32_t> distances =
      distances_to(kernel, [](const ir::Block& block) { return ir::successors(block).empty(); });
  if (std::ranges::count(distances, kNone) != 0) return std::nullopt;
  return Slicer(kernel, code.events.size()).run(distances);
}

}  // namespace softwarp::check
