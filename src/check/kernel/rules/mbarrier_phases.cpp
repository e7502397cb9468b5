// A wait on an mbarrier names its phase only by a parity. That is unambiguous if the thread knows
// that the phase before has ended. If it does not, the wait would have passed at once had it come
// earlier, and its outcome is a matter of timing.
#include <fmt/core.h>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

class MbarrierPhases final : public Rule {
 public:
  using Rule::Rule;

  static bool applies(const LaunchState& launch) {
    return launch.facts->has(ir::Role::TestMbarrier);
  }

  void after(const engine::Step& step) override {
    if (info_of(step.instruction).role != ir::Role::TestMbarrier) return;
    block_.asynchronous.for_each_test(
        step, [&](const Mbarrier& barrier, uint32_t mask, bool passes) {
          const std::optional<Mbarrier::Arrival>& previous = barrier.last_of_ended[passes ? 1 : 0];
          if (!previous) return;
          for (const uint32_t lane : engine::Lanes(mask)) {
            if (!block_.order.knows(step.warp * ir::kWarpSize + lane, previous->event))
              return report(step, lane, *previous);
          }
        });
  }

 private:
  void report(const engine::Step& step, uint32_t lane, const Mbarrier::Arrival& missed) const {
    const uint32_t origin = step.instruction.origin;
    launch_.note(Kind::Race, origin, missed.origin, [&](Finding& finding) {
      const std::string waiter = block_.thread_name(step.warp * ir::kWarpSize + lane);
      const std::string signaller =
          launch_.actor_name(missed.event.actor, missed.event.block, missed.event.thread);
      finding.message = fmt::format(
          "{} waits on an mbarrier for parity {}, and nothing orders that after the phase that {} "
          "ends, so the wait may pass too early or never",
          waiter, block_.value_of(step.warp, step.instruction.operands[1], lane) & 1, signaller);
      finding.fix =
          "Flip the parity each time that this mbarrier completes a phase, and wait for every "
          "phase.";
      finding.places.push_back(block_.facts().place(origin, "wait by " + waiter));
      finding.places.push_back(block_.facts().place(missed.origin, "signal by " + signaller));
    });
  }
};

const Registration<MbarrierPhases> registration("mbarrier phases");

}  // namespace
}  // namespace softwarp::check
