#include "ptx/lower/call_plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "ptx/limits.h"
#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {
namespace {

// In PTX instructions: how much inlining may add to a kernel. Small functions, where a call would
// cost most, have a budget of their own. A shared copy makes a loop of all that lies between its
// calls, in which values lose their shapes. So the budget is to cover what the maths library leaves
// as calls, in a kernel with eighty `sin` or fifty `pow`.
constexpr uint64_t kGrowthBudget = 12000;
constexpr uint64_t kSmallFunction = 24;
constexpr uint64_t kSmallGrowthBudget = 30000;

// The registers, or moves of arguments, that weigh as much as one PTX instruction.
constexpr uint64_t kValuesPerInstruction = 4;
// The jumps there and back, and the choice of each.
constexpr uint64_t kOperationsPerCall = 4;

uint64_t count_cells(const Plan& plan, const Operand& operand) {
  return operand.is(OperandKind::Local) ? plan.parameter_extents[operand.index].size() : 1;
}

uint64_t count_cells(const Plan& plan) {
  uint64_t cells = 0;
  for (const std::vector<Extent>& extents : plan.parameter_extents) cells += extents.size();
  return cells;
}

// In PTX instructions: the most of anything that each copy of the function repeats.
uint64_t weigh(const Function& function, uint64_t values) {
  uint64_t targets = 0;
  for (const Label& label : function.labels) targets += label.targets.size();
  return 1 + std::max<uint64_t>({function.code.size(), function.labels.size(),
                                 function.locals.size(), targets, values / kValuesPerInstruction});
}

class Planner {
 public:
  Planner(const Linked& linked, const CallGraph& graph) : linked_(linked), graph_(graph) {}

  std::vector<Plan> run() {
    uint64_t cells = 0;
    for (const CallGraph::Node& node : graph_.nodes) {
      Plan& plan = plans_.emplace_back(Plan{node, parse(linked_.routines[node.routine])});
      const Function& function = *plan.function;
      plan.parameter_extents = cut_parameters(function);
      check_kernel_size(cells += count_cells(plan));
      uint64_t& moves = moves_into_.emplace_back(0);
      for (const Formal& formal : function.signature.parameters)
        moves += count_cells(plan, formal.operand);
    }
    calls_.resize(plans_.size());
    for (size_t node = 0; node < plans_.size(); ++node)
      decide(plans_[node], std::max<uint64_t>(calls_[node], 1));
    return std::move(plans_);
  }

 private:
  struct Calls {
    std::vector<uint32_t> callees;  // nodes, once for each call that can reach them
    uint64_t operations = 0;
  };

  std::unique_ptr<const Function> parse(const Routine& routine) {
    const bool is_junction = routine.name.empty();
    if (is_junction) return std::make_unique<const Function>();
    return parse_function(*linked_.modules[routine.module], *routine.function, reader_);
  }

  Calls find_calls(const Plan& plan) const {
    const Routine& routine = linked_.routines[plan.node.routine];
    Calls calls;
    for (const Instruction& instruction : plan.function->code) {
      if (!is_form_of(instruction.opcode, "call")) continue;
      const CallOperands call = split_call(instruction.operands);
      uint64_t operations = kOperationsPerCall;
      for (const Operand& result : call.results) operations += count_cells(plan, result);
      const std::span<const uint32_t> targets =
          call.callee->is(OperandKind::Global)
              ? std::span(&linked_.entities[routine.module][call.callee->index].index, 1)
              : linked_.targets_of(shape_of(*plan.function, call));
      for (const uint32_t target : targets) {
        calls.callees.push_back(graph_.node_of.at(target));
        calls.operations += operations + moves_into_[calls.callees.back()];
      }
      check_kernel_size(operations_ + calls.operations);
    }
    return calls;
  }

  void decide(Plan& plan, uint64_t times_called) {
    const Function& function = *plan.function;
    const Calls calls = find_calls(plan);
    const uint64_t weight =
        weigh(function,
              std::max<uint64_t>({function.registers.size(), count_cells(plan), calls.operations}));
    const uint64_t growth = (times_called - 1) * weight;
    const bool is_small = function.code.size() <= kSmallFunction;
    uint64_t& budget = is_small ? small_budget_ : budget_;
    plan.is_inlined = plan.node.cycle == kNone && growth <= budget;
    if (plan.is_inlined) budget -= growth;

    const uint64_t copies = plan.is_inlined ? times_called : 1;
    check_kernel_size(operations_ += copies * (function.code.size() + calls.operations));
    for (const uint32_t callee : calls.callees) calls_[callee] += copies;
  }

  const Linked& linked_;
  const CallGraph& graph_;
  TextReader reader_;
  std::vector<Plan> plans_;
  std::vector<uint64_t> moves_into_;  // by node: what passing its arguments takes
  std::vector<uint64_t> calls_;       // by node, from all copies of its callers
  uint64_t operations_ = 0;
  uint64_t budget_ = kGrowthBudget;
  uint64_t small_budget_ = kSmallGrowthBudget;
};

}  // namespace

std::vector<Plan> plan_calls(const Linked& linked, const CallGraph& graph) {
  return Planner(linked, graph).run();
}

void check_kernel_size(uint64_t operations) {
  if (operations <= kMaxKernelOperations) return;
  throw Refusal{true, fmt::format("a kernel of more than {} operations, with all that it can call",
                                  kMaxKernelOperations)};
}

}  // namespace softwarp::ptx::lower
