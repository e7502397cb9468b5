// Threads that wait at different barriers, and blocks in which nothing can move.
#include <algorithm>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

using engine::Step;

constexpr const char* kFix =
    "Every thread of the block must reach the same __syncthreads(). Move it out of the branch, or "
    "give all threads the same number of trips through the loop.";

bool is_block_barrier(const Step& step) {
  const ir::Instruction& instruction = step.instruction;
  return instruction.op == ir::Op::Barrier && (instruction.flags & ir::kAligned) != 0 &&
         instruction.operands[1] == ir::constant(ir::Width::B32, 0);
}

class Barriers final : public Rule {
 public:
  static constexpr Stage kStage = Stage::Last;
  static constexpr bool kIsScreened = true;
  using Rule::Rule;

  // Barriers with a number or a count of their own are meant to join different code.
  void meet_at_barrier(uint32_t number, std::span<const Step> steps) override {
    const auto stands_elsewhere = [&](const Step& step) {
      return step.instruction.origin != steps[0].instruction.origin;
    };
    if (number == 0 && std::any_of(steps.begin(), steps.end(), stands_elsewhere) &&
        std::all_of(steps.begin(), steps.end(), is_block_barrier)) {
      block_.report_waiting(Kind::BarrierDivergence, steps,
                            "wait at different barriers at the same time", kFix);
    }
  }

  void deadlock(std::span<const Step> steps) override {
    if (std::all_of(steps.begin(), steps.end(), is_block_barrier)) {
      block_.report_waiting(Kind::BarrierDivergence, steps, "wait for good at different barriers",
                            kFix);
    }
    block_.report_waiting(
        Kind::Deadlock, steps, "all wait, and nothing can release them",
        "See that each barrier gets as many threads as it counts, and that what a loop waits for "
        "can happen while it waits.");
  }
};

const Registration<Barriers> registration("barriers");

}  // namespace
}  // namespace softwarp::check
