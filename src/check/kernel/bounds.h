// Out-of-bounds, use-after-free and misaligned accesses.
#pragma once

#include <cstdint>

#include "check/kernel/launch_state.h"
#include "check/kernel/provenance.h"
#include "check/kernel/visit.h"

namespace softwarp::check {

// Each function reports the lanes that break its rule, and gives the others.
class BoundsRules {
 public:
  BoundsRules(LaunchState& launch, uint32_t block) : launch_(launch), block_(block) {}

  uint32_t aligned(const Visit& visit) const;
  // Judges the lanes whose pointer is known to come from an object of the visit's space.
  uint32_t within_pointee(const Visit& visit, Provenance provenance) const;
  // Outside global memory.
  uint32_t within_space(const Visit& visit) const;

  // One lane's access to global memory is not wholly in a living object.
  void report_stray(const Visit& visit) const;
  void report_exited_block(const Visit& visit, uint32_t owner) const;

 private:
  bool may_be_meant(const Object& object, uint64_t address) const;
  void report(Kind kind, const Visit& visit, uint32_t lane, const Object* object) const;

  LaunchState& launch_;
  const uint32_t block_;
};

}  // namespace softwarp::check
