#include "check/kernel/convergence.h"

#include <fmt/core.h>

#include <map>

namespace softwarp::check {
namespace {

using engine::Lanes;
using engine::Step;

constexpr const char* kBarrierFix =
    "Every thread of the block must reach the same __syncthreads(). Move it out of the branch, or "
    "give all threads the same number of trips through the loop.";
constexpr const char* kMaskFix =
    "The mask must name exactly the lanes that make the call, and be the same in all of them. "
    "Compute it with __ballot_sync before the branch.";

bool is_collective(const Step& step) {
  return (ir::traits_of(step.instruction) & ir::kCollective) != 0;
}

bool is_block_barrier(const Step& step) {
  const ir::Instruction& instruction = step.instruction;
  return instruction.op == ir::Op::Barrier && (instruction.flags & ir::kAligned) != 0 &&
         instruction.operands[1] == ir::constant(ir::Width::B32, 0);
}

}  // namespace

void ConvergenceRules::reach_collective(const Step& step) {
  const ir::Instruction& instruction = step.instruction;
  operands_.resize(launch_.warps_per_block());
  Operands& operands = operands_[step.warp];
  const auto lanes_of = [&](size_t operand) {
    return static_cast<const uint32_t*>(registers_.lanes(step.warp, instruction.operands[operand]));
  };
  const uint32_t* members = (instruction.flags & ir::kActiveOnly) != 0 ? nullptr : lanes_of(0);
  const uint32_t* sources = instruction.op == ir::Op::Shuffle ? lanes_of(2) : nullptr;
  for (const uint32_t lane : Lanes(step.mask)) {
    const uint32_t mask = members != nullptr ? members[lane] : step.mask;
    operands.members[lane] = mask;
    operands.sources[lane] = sources != nullptr ? sources[lane] : lane;
    if ((mask >> lane & 1) != 0) continue;
    launch_.note(Kind::BadWarpMask, instruction.origin, instruction.origin, [&](Finding& finding) {
      finding.message =
          fmt::format("{} is lane {} of its warp, which its mask {:#010x} leaves out",
                      launch_.thread_name(block_, step.warp * ir::kWarpSize + lane), lane, mask);
      finding.fix = kMaskFix;
      finding.places.push_back(launch_.facts->place(instruction.origin, "called"));
    });
  }
}

void ConvergenceRules::meet_in_warp(std::span<const Step> steps) {
  const auto& members = operands_[steps[0].warp].members;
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
            launch_.thread_name(block_, step.warp * ir::kWarpSize + lane), members[lane], other,
            members[other]);
        finding.fix = kMaskFix;
        finding.places.push_back(launch_.facts->place(origin, "called"));
      });
    }
  }
}

// Lanes may meet at different instructions, but only at ones of the same kind.
void ConvergenceRules::compare_operations(std::span<const Step> steps) {
  const auto opcode = [&](const Step& step) -> const std::string& {
    return launch_.kernel.origins[step.instruction.origin].opcode;
  };
  for (const Step& one : steps) {
    for (const Step& other : steps) {
      const uint32_t named = operands_[one.warp].members[*Lanes(one.mask)];
      if (one.pc < other.pc && (named & other.mask) != 0 && opcode(one) != opcode(other)) {
        report_groups(Kind::BadWarpMask, std::array{one, other},
                      "name each other in the masks of different operations", kMaskFix);
      }
    }
  }
}

// Barriers with a number or a count of their own are meant to join different code.
void ConvergenceRules::meet_at_barrier(uint32_t number, std::span<const Step> steps) {
  const auto stands_elsewhere = [&](const Step& step) {
    return step.instruction.origin != steps[0].instruction.origin;
  };
  if (number == 0 && std::ranges::any_of(steps, stands_elsewhere) &&
      std::ranges::all_of(steps, is_block_barrier)) {
    report_groups(Kind::BarrierDivergence, steps, "wait at different barriers at the same time",
                  kBarrierFix);
  }
}

void ConvergenceRules::deadlock(std::span<const Step> steps) {
  if (steps.empty()) return;
  if (std::ranges::any_of(steps, is_collective)) {
    report_groups(Kind::BadWarpMask, steps, "wait for good: a mask names lanes that never come",
                  kMaskFix);
  } else if (std::ranges::all_of(steps, is_block_barrier)) {
    report_groups(Kind::BarrierDivergence, steps, "wait for good at different barriers",
                  kBarrierFix);
  }
  report_groups(Kind::Deadlock, steps, "all wait, and nothing can release them",
                "See that each barrier gets as many threads as it counts, and that what a loop "
                "waits for can happen while it waits.");
}

void ConvergenceRules::report_groups(Kind kind, std::span<const Step> steps, const char* what,
                                     const char* fix) {
  std::map<uint32_t, std::vector<uint32_t>> threads_by_origin;
  for (const Step& step : steps) {
    for (const uint32_t lane : Lanes(step.mask)) {
      threads_by_origin[step.instruction.origin].push_back(step.warp * ir::kWarpSize + lane);
    }
  }
  const uint32_t first = threads_by_origin.begin()->first;
  launch_.note(kind, first, threads_by_origin.rbegin()->first, [&](Finding& finding) {
    finding.message = fmt::format("the threads of {} {}", launch_.block_name(block_), what);
    finding.fix = fix;
    for (auto& [origin, threads] : threads_by_origin) {
      std::ranges::sort(threads);
      const char* words = threads.size() == 1 ? "thread {} waits" : "threads {} wait";
      finding.places.push_back(launch_.facts->place(
          origin, fmt::format(fmt::runtime(words), describe_numbers(threads))));
    }
  });
}

}  // namespace softwarp::check
