#include "profile/count/critical_path.h"

#include <algorithm>
#include <unordered_map>

#include "ir/op_table.h"

namespace softwarp::profile {
namespace {

using ir::CostClass;
using ir::Op;
using ir::Space;

Path later(Path a, Path b) { return {std::max(a.cycles, b.cycles), std::max(a.trips, b.trips)}; }

bool is_far(Space space) {
  return space == Space::Generic || space == Space::Global || space == Space::Local;
}

// Whether its results wait for global or local memory.
bool makes_trip(const ir::Instruction& instruction, CostClass kind) {
  const ir::OpInfo& row = info_of(instruction);
  if (row.cost != kind) return false;
  if (kind == CostClass::Texture) return true;
  // Only shared memory has the rows of a matrix, though their addresses may be generic.
  return kind == CostClass::Access && is_far(instruction.space) &&
         (row.traits & ir::kWholeWarp) == 0;
}

bool may_pass_stores(const ir::Instruction& load, CostClass kind) {
  return (load.flags & ir::kReadOnly) != 0 || load.space == Space::Const ||
         kind == CostClass::Parameter;
}

bool waits_for_all_copies(const ir::Instruction& instruction) {
  return info_of(instruction).role == ir::Role::WaitForCopies &&
         instruction.options.pending_groups == 0;
}

class Scheduler {
 public:
  Scheduler(const ir::Kernel& kernel, const Costs& costs)
      : costs_(costs), is_pending_(kernel.registers.size()) {}

  // Finds the path, and marks the registers that the block loads and leaves unused.
  void schedule(const ir::Block& block, BlockPlan& plan) {
    Times ready;
    plan.path = longest_path(block, ready);
    for (const auto& [reg, time] : ready) {
      if (time.trips > plan.path.trips) is_pending_[reg] = plan.leaves_load_pending = true;
    }
    uint64_t issue = 0;
    for (const LineCost& line : plan.lines) issue += line.per_warp[Counter::IssueSlots];
    plan.path.cycles = std::max(plan.path.cycles, issue);
  }

  // Once all blocks are scheduled.
  [[nodiscard]] uint64_t trips_after_load(const ir::Block& block) const {
    Times ready;
    for (const ir::Instruction& instruction : block.code) {
      for (const ir::Value operand : instruction.operands) {
        if (!operand.is_constant && is_pending_[operand.reg()]) ready[operand.reg()].trips = 1;
      }
    }
    return longest_path(block, ready).trips;
  }

 private:
  using Times = std::unordered_map<uint32_t, Path>;  // when each register is ready

  Path longest_path(const ir::Block& block, Times& ready) const {
    Path longest;
    Path barrier;
    std::array<Path, 2> stores;  // to shared memory, and to the rest
    for (size_t i = 0; i < block.code.size(); ++i) {
      const ir::Instruction& instruction = block.code[i];
      const CostClass kind = costs_.kind_of(instruction.origin);
      Path time;
      for (const ir::Value operand : instruction.operands) {
        if (!operand.is_constant) time = later(time, ready[operand.reg()]);
      }
      const bool has_effect = ir::traits_of(instruction) != ir::kPure;
      Path& store = stores[is_far(instruction.space) ? 1 : 0];
      if (has_effect) time = later(time, barrier);
      if (instruction.op == Op::Load && !may_pass_stores(instruction, kind))
        time = later(time, store);
      if (instruction.op == Op::Store || instruction.op == Op::Atomic) store = later(store, time);
      const bool waits_for_copy = waits_for_all_copies(instruction);
      const bool is_barrier = instruction.op == Op::Barrier || instruction.op == Op::Fence;
      if (is_barrier) time = later(time, later(stores[0], stores[1]));
      if (waits_for_copy) ++time.trips;

      const bool ends_origin =
          i + 1 == block.code.size() || block.code[i + 1].origin != instruction.origin;
      if (ends_origin) time.cycles += costs_.latency_of(instruction.origin);
      if (is_barrier || waits_for_copy) barrier = time;
      if (instruction.op != Op::Move) longest = later(longest, time);
      if (makes_trip(instruction, kind)) ++time.trips;
      for (const ir::Value result : instruction.results) ready[result.reg()] = time;
    }
    return longest;
  }

  const Costs& costs_;
  std::vector<bool> is_pending_;
};

}  // namespace

void find_critical_paths(const ir::Kernel& kernel, const Costs& costs,
                         std::span<BlockPlan> blocks) {
  Scheduler scheduler(kernel, costs);
  for (size_t i = 0; i < blocks.size(); ++i) scheduler.schedule(kernel.blocks[i], blocks[i]);
  for (size_t i = 0; i < blocks.size(); ++i) {
    blocks[i].trips_after_load = scheduler.trips_after_load(kernel.blocks[i]);
  }
}

}  // namespace softwarp::profile
