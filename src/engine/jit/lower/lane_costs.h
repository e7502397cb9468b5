// What a region costs as vectors, and a lane at a time.
#pragma once

#include <map>

#include "engine/jit/lower/function.h"
#include "engine/jit/lower/plan.h"

namespace softwarp::engine::jit::lower {

class LaneCosts {
 public:
  explicit LaneCosts(const Plan& plan);

  // For the whole kernel, and for one loop in a kernel of vectors.
  bool prefer_scalars() const;
  bool prefer_scalars(const ir::Loop& loop) const;
  bool is_gather(const ir::Instruction& access) const;

 private:
  struct Costs {
    double vector = 0, scalar = 0;
  };

  Costs of(const ir::Instruction& in) const;
  Costs of(const ir::Loop& loop) const;
  Costs of_blocks(uint32_t first, uint32_t last, const ir::Loop* own) const;
  double busy_share(const ir::Loop& loop) const;
  double transfers(const ir::Loop& loop) const;

  const Plan& plan_;
  const std::vector<bool> is_strided_;
  mutable std::map<uint32_t, Costs> loops_;  // by their heads
};

}  // namespace softwarp::engine::jit::lower
