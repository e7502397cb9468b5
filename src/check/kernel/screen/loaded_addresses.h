// The accesses whose addresses a thread computes from what it has loaded. Their lanes lie apart,
// and differ from block to block, so their entries cost the most.
#pragma once

#include <vector>

#include "check/kernel/code/provenance_plan.h"
#include "check/kernel/code/ssa_code.h"

namespace softwarp::check {

// Takes instructions of the SSA form.
class LoadedAddresses {
 public:
  explicit LoadedAddresses(const ProvenancePlan& plan);

  bool is_loaded(const ir::Instruction& access) const;
  // The variable in shared or local memory for all of which such an access may stand. That is
  // stricter, and mostly passes for tables and counters.
  const ir::Symbol* table_of(const ir::Instruction& access) const;
  // Whether the code alone shows that the access is aligned, and inside.
  bool stays_in(const ir::Instruction& access, const ir::Symbol& table) const;

 private:
  const ProvenancePlan& plan_;
  std::vector<bool> is_loaded_;     // by value
  std::vector<bool> is_scattered_;  // by symbol: stores with such addresses go there
};

}  // namespace softwarp::check
