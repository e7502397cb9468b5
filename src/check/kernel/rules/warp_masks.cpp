// Warp operations whose masks do not fit the lanes that come to them.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

using engine::Lanes;
using engine::Step;

constexpr const char* kMaskFix =
    "The mask must name exactly the lanes that make the call, and be the same in all of them. "
    "Compute it with __ballot_sync before the branch.";

bool is_collective(const Step& step) {
  return (info_of(step.instruction.op).traits & ir::kCollective) != 0;
}

class WarpMasks final : public Rule {
 public:
  static constexpr bool kIsScreened = true;
  using Rule::Rule;

  void meet_in_warp(std::span<const Step> steps) override;
  void before(const Step& step) override;
  void deadlock(std::span<const Step> steps) override {
    if (std::any_of(steps.begin(), steps.end(), is_collective)) {
      block_.report_waiting(Kind::BadWarpMask, steps,
                            "wait for good: a mask names lanes that never come", kMaskFix);
    }
  }

 private:
  void compare_operations(std::span<const Step> steps);
};

void WarpMasks::before(const Step& step) {
  if (!is_collective(step)) return;
  const ir::Instruction& instruction = step.instruction;
  for (const uint32_t lane : Lanes(step.mask)) {
    const uint32_t mask = block_.collectives[step.warp].members[lane];
    if ((mask >> lane & 1) != 0) continue;
    launch_.note(Kind::BadWarpMask, instruction.origin, instruction.origin, [&](Finding& finding) {
      finding.message =
          fmt::format("{} is lane {} of its warp, which its mask {:#010x} leaves out",
                      block_.thread_name(step.warp * ir::kWarpSize + lane), lane, mask);
      finding.fix = kMaskFix;
      finding.places.push_back(launch_.facts->place(instruction.origin, "called"));
    });
  }
}

void WarpMasks::meet_in_warp(std::span<const Step> steps) {
  const auto& members = block_.collectives[steps[0].warp].members;
  uint32_t present = 0;
  for (const Step& step : steps) present |= step.mask;
  if (steps.size() > 1) compare_operations(steps);
  for (const Step& step : steps) {
    for (uint32_t rest = step.mask; rest != 0;) {
      const uint32_t lane = *Lanes(rest);
      uint32_t agreeing = 0;
      for (uint32_t other = 0; other < ir::kWarpSize; ++other) {
        agreeing |= uint32_t{members[other] == members[lane]} << other;
      }
      rest &= ~agreeing;
      const uint32_t disagreeing = members[lane] & present & ~agreeing;
      if (disagreeing == 0) continue;
      const uint32_t origin = step.instruction.origin;
      launch_.note(Kind::BadWarpMask, origin, origin, [&](Finding& finding) {
        const uint32_t other = *Lanes(disagreeing);
        finding.message = fmt::format(
            "{} passes the mask {:#010x}, which names lane {}, but that lane passes {:#010x}",
            block_.thread_name(step.warp * ir::kWarpSize + lane), members[lane], other,
            members[other]);
        finding.fix = kMaskFix;
        finding.places.push_back(launch_.facts->place(origin, "called"));
      });
    }
  }
}

// Lanes may meet at different instructions, but only at ones that are spelled alike.
void WarpMasks::compare_operations(std::span<const Step> steps) {
  const auto opcode = [&](const Step& step) -> const std::string& {
    return launch_.kernel.origins[step.instruction.origin].opcode;
  };
  for (const Step& one : steps) {
    for (const Step& other : steps) {
      const uint32_t named = block_.collectives[one.warp].members[*Lanes(one.mask)];
      if (one.pc < other.pc && (named & other.mask) != 0 && opcode(one) != opcode(other)) {
        block_.report_waiting(Kind::BadWarpMask, std::array{one, other},
                              "name each other in the masks of different operations", kMaskFix);
      }
    }
  }
}

const Registration<WarpMasks> registration("warp masks");

}  // namespace
}  // namespace softwarp::check
