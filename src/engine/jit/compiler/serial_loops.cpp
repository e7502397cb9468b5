#include "engine/jit/compiler/serial_loops.h"

#include <algorithm>
#include <map>
#include <utility>

#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit {
namespace {

using ir::Op;

// With more instructions than this for each gather, the vector arithmetic wins.
constexpr size_t kInstructionsPerGather = 5;

struct Loop {
  uint32_t head = 0, latch = 0;
  size_t instructions = 0;
  size_t gathers = 0;
  std::vector<uint32_t> possible_runs;  // vector addresses that are no gathers
  bool diverges = false;
  bool is_plain = true;                 // one way in, and nothing that other lanes could notice
  std::map<uint32_t, bool> is_written;  // for each register that it names
  ir::SortedSet live_after;

  bool has(uint32_t block) const { return block >= head && block <= latch; }
};

// The registers that the loop gets its own copies of, with their step from lane to lane.
struct Classes {
  std::map<uint32_t, int64_t> strides;
  bool are_single_lanes = false;
};

void survey_instruction(const Plan& plan, const ir::Instruction& in, Loop& loop) {
  ++loop.instructions;
  loop.diverges = loop.diverges || plan.diverges(in);
  for (const ir::Value& operand : in.operands)
    if (!operand.is_constant) loop.is_written.try_emplace(operand.reg(), false);
  for (const ir::Value& result : in.results) loop.is_written[result.reg()] = true;
  for (const uint32_t target : ir::targets_of(in))
    if (!loop.has(target)) ir::unite(loop.live_after, plan.live[target]);
  if (in.op != Op::Load && in.op != Op::Store) {
    if (ir::info_of(in.op).traits != ir::kPure && ir::targets_of(in).empty()) loop.is_plain = false;
    return;
  }
  // Where lanes keep in step, they may count on each other's stores.
  if (in.order != ir::Order::Weak || (in.op == Op::Store && plan.kernel.lock_step))
    loop.is_plain = false;
  if (in.space != ir::Space::Global || !plan.shape_of(in.operands[0]).is_vector()) return;
  if (plan.may_be_run[in.operands[0].reg()])
    loop.possible_runs.push_back(in.operands[0].reg());
  else
    ++loop.gathers;
}

Loop survey(const Plan& plan, const std::vector<ir::SortedSet>& before, uint32_t head) {
  Loop loop{head, before[head].back()};
  for (uint32_t block = head; block <= loop.latch && loop.is_plain; ++block) {
    if (block != head && !(loop.has(before[block].front()) && loop.has(before[block].back())))
      loop.is_plain = false;
    for (const ir::Instruction& in : plan.kernel.blocks[block].code)
      survey_instruction(plan, in, loop);
  }
  return loop;
}

Classes lanes_in_step(const Plan& plan, const Plan& hopeful, const Loop& loop) {
  Classes classes;
  bool gains = false;
  for (const uint32_t address : loop.possible_runs)
    if (hopeful.shapes[address].is_vector()) return {};
  for (const auto& [reg, is_written] : loop.is_written) {
    const Shape& shape = hopeful.shapes[reg];
    const bool is_regained = plan.shapes[reg].is_vector() && shape.pattern[1] != 0;
    // What the loop changes needs a copy too, or the lanes that wait would make it a vector.
    const bool would_be_lost = !plan.shapes[reg].is_vector() && is_written;
    if (!(is_regained || would_be_lost) || !ir::contains(plan.live[loop.head], reg)) continue;
    // A copy that lanes take out of the loop at different times would be a vector again.
    if (shape.groups != 1 || (is_written && ir::contains(loop.live_after, reg))) return {};
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      if (shape.pattern[lane] != shape.pattern[1] * lane) return {};
    classes.strides[reg] = shape.pattern[1];
    gains = gains || is_regained;
  }
  return gains ? classes : Classes();
}

// Emits the choice of the next class, and the copies for it.
void enter_class(const Plan& plan, const Loop& loop, const Classes& classes,
                 const std::map<uint32_t, ir::Value>& copies, ir::Builder& b, uint32_t fetch,
                 uint32_t again) {
  const ir::Value lane = b.special(ir::Special::Lane);
  const ir::Value leader = b.op(Op::LeadingZeros, ir::Type::U32,
                                {b.op(Op::ReverseBits, ir::Type::U32, {b.active_mask()})});
  ir::Value is_member = classes.are_single_lanes ? b.eq(lane, leader) : ir::imm_pred(true);
  std::vector<std::pair<ir::Value, ir::Value>> starts;
  for (const auto& [reg, copy] : copies) {
    if (!ir::contains(plan.live[loop.head], reg)) continue;
    const bool is_predicate = copy.width == ir::Width::Pred;
    ir::Value own{reg, copy.width, false};
    if (is_predicate) own = b.select(own, ir::imm32(1), ir::imm32(0));
    const ir::Value steps = b.mul(own.width == ir::Width::B64 ? b.widen(lane) : lane,
                                  ir::imm_like(own, classes.strides.at(reg)));
    const ir::Value base =
        b.op(Op::Shuffle, ir::unsigned_type(own.width), {ir::imm32(0), b.sub(own, steps), leader});
    b.last().flags = ir::kActiveOnly;
    const ir::Value start = b.add(base, steps);
    if (!classes.are_single_lanes && plan.shapes[reg].is_vector())
      is_member = b.bit_and(is_member, b.eq(own, start));
    starts.emplace_back(copy, is_predicate ? b.ne(start, ir::imm32(0)) : start);
  }
  b.branch(is_member, fetch, again);
  b.enter(fetch);
  for (const auto& [copy, start] : starts) b.assign(copy, start);
  b.jump(loop.head);
}

// Adds the new blocks at the end, and gives the order in which they and the loop's must stand.
std::vector<uint32_t> wrap(const Plan& plan, const Loop& loop, const Classes& classes,
                           ir::Kernel& kernel) {
  std::map<uint32_t, ir::Value> copies;
  for (const auto& [reg, stride] : classes.strides)
    copies[reg] = kernel.add_register(kernel.registers[reg]);
  for (uint32_t block = loop.head; block <= loop.latch; ++block)
    for (ir::Instruction& in : kernel.blocks[block].code)
      for (auto* values : {&in.operands, &in.results})
        for (ir::Value& value : *values)
          if (!value.is_constant && copies.contains(value.reg())) value = copies[value.reg()];

  ir::Builder b(kernel);
  b.set_origin(kernel.blocks[loop.head].code[0].origin);
  const uint32_t choose = b.add_block();
  const uint32_t fetch = b.add_block();
  const uint32_t again = b.add_block();
  for (uint32_t block = 0; block < choose; ++block)
    for (uint32_t& target : ir::targets_of(kernel.blocks[block].code.back()))
      if (target == loop.head && !loop.has(block)) target = choose;
  b.enter(again);
  b.jump(choose);
  b.enter(choose);
  enter_class(plan, loop, classes, copies, b, fetch, again);

  std::vector<uint32_t> order{choose, fetch};
  for (uint32_t block = loop.head; block <= loop.latch; ++block) order.push_back(block);
  for (uint32_t block = loop.head; block <= loop.latch; ++block)
    for (size_t side = 0; side < ir::successors(kernel.blocks[block]).size(); ++side) {
      const uint32_t target = plan.kernel.blocks[block].code.back().targets[side];
      if (loop.has(target)) continue;
      b.enter(order.emplace_back(b.add_block()));
      for (const auto& [reg, copy] : copies)
        if (ir::contains(plan.live[target], reg) && loop.is_written.at(reg))
          b.assign({reg, copy.width, false}, copy);
      b.jump(std::exchange(kernel.blocks[block].code.back().targets[side], order.back()));
    }
  order.push_back(again);
  return order;
}

}  // namespace

std::optional<ir::Kernel> serialize_loops(const Plan& plan) {
  // A warp cannot enter or leave the new blocks, which the interpreter does not have.
  if (plan.specialization.enters_loops || plan.specialization.interruptible) return {};
  const auto before = ir::predecessors(plan.kernel);
  std::optional<ir::Kernel> kernel;
  std::optional<Plan> hopeful;
  std::vector<uint32_t> order;
  // After a loop whose length depends on data, every lane might be a class of its own.
  bool may_be_scattered = false;
  for (uint32_t block = 0; block < plan.blocks.size(); ++block) {
    const Loop loop = plan.blocks[block].is_loop_head ? survey(plan, before, block) : Loop();
    Classes classes;
    if (loop.is_plain && loop.diverges &&
        loop.instructions <= loop.gathers * kInstructionsPerGather) {
      classes.are_single_lanes = true;
      for (const auto& [reg, is_written] : loop.is_written) classes.strides[reg] = 0;
    } else if (loop.is_plain && !loop.possible_runs.empty() && !may_be_scattered) {
      if (!hopeful) hopeful.emplace(plan.kernel, plan.specialization, true);
      classes = lanes_in_step(plan, *hopeful, loop);
    }
    const uint32_t last = classes.strides.empty() ? block : loop.latch;
    for (uint32_t passed = block; passed <= last; ++passed) {
      const ir::Instruction& end = plan.kernel.blocks[passed].code.back();
      may_be_scattered =
          may_be_scattered || (plan.diverges(end) && !plan.may_be_run[end.operands[0].reg()]);
    }
    if (classes.strides.empty()) {
      order.push_back(block);
      continue;
    }
    if (!kernel) kernel = plan.kernel;
    std::ranges::copy(wrap(plan, loop, classes, *kernel), std::back_inserter(order));
    block = last;
  }
  if (kernel) ir::reorder_blocks(*kernel, order);
  return kernel;
}

}  // namespace softwarp::engine::jit
