// What a PTX instruction costs once ptxas has made machine code of it.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/ir.h"
#include "profile/measurement.h"

namespace softwarp::profile {

struct Cost {
  Counts per_warp;
  Counts per_lane;  // without the f32 and f64 operations, which depend on contraction
};

// Of one tcgen05.mma, which the origin's cost leaves out.
Counts work_of(const ir::Instruction& product, uint32_t descriptor);

// Gives the cost of each origin from its ir::Work and from the table's rows for its instructions.
class Costs {
 public:
  explicit Costs(const ir::Kernel& kernel);

  [[nodiscard]] ir::CostClass kind_of(uint32_t origin) const { return summaries_[origin].kind; }
  // In cycles, without the wait for global or local memory.
  [[nodiscard]] uint32_t latency_of(uint32_t origin) const;
  [[nodiscard]] Cost of(uint32_t origin) const;

  // Of one origin.
  struct Summary {
    ir::CostClass kind = ir::CostClass::Logic;
    ir::Numbers numbers = ir::Numbers::Integer;
    const ir::Instruction* principal = nullptr;  // the first with that class
    uint32_t tiles = 0;                          // that it gives to the tensor cores
    uint64_t products = 0;
  };

 private:
  const ir::Kernel& kernel_;
  std::vector<Summary> summaries_;
};

}  // namespace softwarp::profile
