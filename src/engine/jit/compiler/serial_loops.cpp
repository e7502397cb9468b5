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
  uint32_t head, latch;

  bool has(uint32_t block) const { return block >= head && block <= latch; }
};

bool is_worth_it(const Plan& plan, const std::vector<ir::SortedSet>& before, Loop loop) {
  size_t instructions = 0;
  size_t gathers = 0;
  bool diverges = false;
  for (uint32_t block = loop.head; block <= loop.latch; ++block) {
    if (block != loop.head && !(loop.has(before[block].front()) && loop.has(before[block].back())))
      return false;
    for (const ir::Instruction& in : plan.kernel.blocks[block].code) {
      ++instructions;
      diverges = diverges || plan.diverges(in);
      if (in.op == Op::Load || in.op == Op::Store) {
        const ir::Value address = in.operands[0];
        if (in.space != ir::Space::Global || in.order != ir::Order::Weak) return false;
        gathers += !address.is_constant && !plan.may_be_run[address.reg()] ? 1 : 0;
        // Lanes may depend on each other's stores only where they keep in step.
        if (in.op == Op::Store && plan.kernel.lock_step) return false;
      } else if (ir::info_of(in.op).traits != ir::kPure && ir::targets_of(in).empty()) {
        return false;
      }
    }
  }
  return diverges && instructions <= gathers * kInstructionsPerGather;
}

// Adds the new blocks at the end, and gives the order in which they and the loop's must stand.
std::vector<uint32_t> wrap(const Plan& plan, ir::Kernel& kernel, Loop loop) {
  std::map<uint32_t, ir::Value> own;
  for (uint32_t block = loop.head; block <= loop.latch; ++block)
    for (ir::Instruction& in : kernel.blocks[block].code)
      for (auto* values : {&in.operands, &in.results})
        for (ir::Value& value : *values) {
          if (value.is_constant) continue;
          const auto [entry, is_new] = own.try_emplace(value.reg());
          if (is_new) entry->second = kernel.add_register(value.width);
          value = entry->second;
        }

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
  const ir::Value lane = b.op(Op::LeadingZeros, ir::Type::U32,
                              {b.op(Op::ReverseBits, ir::Type::U32, {b.active_mask()})});
  b.branch(b.eq(b.special(ir::Special::Lane), lane), fetch, again);
  b.enter(fetch);
  for (const auto& [reg, copy] : own) {
    if (!ir::contains(plan.live[loop.head], reg)) continue;
    ir::Value value{reg, copy.width, false};
    if (copy.width == ir::Width::Pred) value = b.select(value, ir::imm32(1), ir::imm32(0));
    value = b.op(Op::Shuffle, ir::unsigned_type(value.width), {ir::imm32(0), value, lane});
    b.last().flags = ir::kActiveOnly;
    b.assign(copy, copy.width == ir::Width::Pred ? b.ne(value, ir::imm32(0)) : value);
  }
  b.jump(loop.head);

  std::vector<uint32_t> order{choose, fetch};
  for (uint32_t block = loop.head; block <= loop.latch; ++block) order.push_back(block);
  const ir::Usage usage = ir::count_usage(kernel);
  for (uint32_t block = loop.head; block <= loop.latch; ++block)
    for (size_t side = 0; side < ir::successors(kernel.blocks[block]).size(); ++side) {
      const uint32_t target = plan.kernel.blocks[block].code.back().targets[side];
      if (loop.has(target)) continue;
      b.enter(order.emplace_back(b.add_block()));
      for (const auto& [reg, copy] : own) {
        const uint32_t fetches = ir::contains(plan.live[loop.head], reg) ? 1 : 0;
        if (ir::contains(plan.live[target], reg) && usage.writes[copy.reg()] > fetches)
          b.assign({reg, copy.width, false}, copy);
      }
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
  std::vector<uint32_t> order;
  for (uint32_t block = 0; block < plan.blocks.size(); ++block) {
    const Loop loop{block, plan.blocks[block].is_loop_head ? before[block].back() : block};
    if (loop.latch == block || !is_worth_it(plan, before, loop)) {
      order.push_back(block);
      continue;
    }
    if (!kernel) kernel = plan.kernel;
    std::ranges::copy(wrap(plan, *kernel, loop), std::back_inserter(order));
    block = loop.latch;
  }
  if (kernel) ir::reorder_blocks(*kernel, order);
  return kernel;
}

}  // namespace softwarp::engine::jit
