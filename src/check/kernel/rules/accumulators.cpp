// The results of a wgmma are in flight until a wait covers its group. Until then only another wgmma
// may use them. Compilers copy and pack these registers freely and ptxas undoes that, so a copy is
// in flight too, and only a real use counts.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

using ir::Role;

bool only_copies(const ir::Kernel& kernel, const ir::Instruction& instruction) {
  return instruction.op == ir::Op::Move ||
         (ir::traits_of(instruction) == ir::kPure &&
          kernel.origins[instruction.origin].work.cost == ir::CostClass::Free);
}

class Accumulators final : public Rule {
 public:
  struct Common {
    explicit Common(const LaunchState& launch) : slots(launch.kernel.registers.size(), ir::kNone) {
      const SsaCode& code = launch.plan->code();
      std::vector<ir::Value> results;
      for (const auto [instruction, block] : code.places) {
        if (info_of(*instruction).role == Role::Product)
          results.insert(results.end(), instruction->results.begin(), instruction->results.end());
      }
      const std::vector<bool> may_fly = code.values.dependents(
          results,
          [&](const ir::Instruction& user, ir::Value) { return only_copies(code.kernel, user); });
      for (uint32_t value = 0; value < may_fly.size(); ++value) {
        if (may_fly[value] && slots[code.homes[value]] == ir::kNone)
          slots[code.homes[value]] = count++;
      }
    }

    bool holds(ir::Value value) const {
      return !value.is_constant && slots[value.reg()] != ir::kNone;
    }

    std::vector<uint32_t> slots;  // by register
    uint32_t count = 0;
  };

  Accumulators(BlockState& block, const Common& common)
      : Rule(block), common_(common), flights_(size_t{common.count} * launch_.warps_per_block()) {}

  static bool applies(const LaunchState& launch) { return launch.facts->has(Role::Product); }
  static bool watches(const Common& common, const ir::Instruction& instruction) {
    const auto holds = [&](ir::Value value) { return common.holds(value); };
    return std::any_of(instruction.operands.begin(), instruction.operands.end(), holds) ||
           std::any_of(instruction.results.begin(), instruction.results.end(), holds);
  }

  void before(const engine::Step& step) override {
    const ir::Instruction& instruction = step.instruction;
    const Role role = info_of(instruction).role;
    Groups& groups = groups_[step.warp];
    if (role == Role::CommitProducts) ++groups.committed;
    if (role == Role::WaitForProducts && groups.committed > instruction.options.pending_groups)
      groups.ended = std::max(groups.ended, groups.committed - instruction.options.pending_groups);

    Flight latest;
    if (role == Role::Product) {
      latest = {groups.committed + 1, instruction.origin};
    } else {
      for (const ir::Value operand : instruction.operands) {
        if (common_.holds(operand) && flight_of(step, operand).group > latest.group)
          latest = flight_of(step, operand);
      }
      if (latest.group > groups.ended && !only_copies(launch_.kernel, instruction))
        report(step, std::exchange(latest, {}).origin);
    }
    for (const ir::Value result : instruction.results) {
      if (common_.holds(result)) flight_of(step, result) = latest;
    }
  }

 private:
  struct Flight {
    uint32_t group = 0;  // counts from 1
    uint32_t origin = 0;
  };
  struct Groups {
    uint32_t committed = 0, ended = 0;
  };

  Flight& flight_of(const engine::Step& step, ir::Value value) {
    return flights_[size_t{step.warp} * common_.count + common_.slots[value.reg()]];
  }

  void report(const engine::Step& step, uint32_t product) const {
    launch_.note(Kind::Race, product, step.instruction.origin, [&](Finding& finding) {
      const std::string thread =
          block_.thread_name(step.warp * ir::kWarpSize + *engine::Lanes(step.mask));
      finding.message =
          fmt::format("{} uses the accumulator of a wgmma that it has not waited for", thread);
      finding.fix =
          "Put wgmma.commit_group and wgmma.wait_group before the use, and let the wait leave only "
          "newer groups pending.";
      finding.places.push_back(block_.facts().place(product, "write by the wgmma"));
      finding.places.push_back(block_.facts().place(step.instruction.origin, "read by " + thread));
    });
  }

  const Common& common_;
  std::vector<Flight> flights_;
  std::array<Groups, ir::kWarpSize> groups_{};  // by warp
};

const Registration<Accumulators> registration("accumulators");

}  // namespace
}  // namespace softwarp::check
