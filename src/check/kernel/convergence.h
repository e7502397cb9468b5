// Threads that must meet, and do not: divergent barriers, bad warp masks and deadlocks.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "check/kernel/launch_state.h"
#include "engine/observer.h"

namespace softwarp::check {

class ConvergenceRules {
 public:
  // What each lane gave the last collective that it came to.
  struct Operands {
    std::array<uint32_t, ir::kWarpSize> members;
    std::array<uint32_t, ir::kWarpSize> sources;
  };

  ConvergenceRules(LaunchState& launch, uint32_t block, const engine::Registers& registers)
      : launch_(launch), block_(block), registers_(registers) {}

  void reach_collective(const engine::Step& step);
  const Operands& operands_of(uint32_t warp) const { return operands_[warp]; }
  void meet_in_warp(std::span<const engine::Step> steps);
  void meet_at_barrier(uint32_t number, std::span<const engine::Step> steps);
  void deadlock(std::span<const engine::Step> steps);

 private:
  void compare_operations(std::span<const engine::Step> steps);
  void report_groups(Kind kind, std::span<const engine::Step> steps, const char* what,
                     const char* fix);

  LaunchState& launch_;
  const uint32_t block_;
  const engine::Registers& registers_;
  std::vector<Operands> operands_;
};

}  // namespace softwarp::check
