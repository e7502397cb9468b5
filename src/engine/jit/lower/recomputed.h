// Values that a warp makes again after a barrier, where a loop over warps knows its number. That is
// as cheap as fetching them from the frame, and shows LLVM how they depend on the loop's counter.
#pragma once

#include "engine/jit/lower/builder.h"
#include "engine/jit/lower/plan.h"

namespace softwarp::engine::jit::lower {

class Recomputed {
 public:
  explicit Recomputed(const Plan& plan);

  bool contains(uint32_t reg) const { return lengths_[reg] != 0; }
  // Emits those of the values that it contains.
  void emit(Builder& b, std::span<const uint32_t> registers) const;

 private:
  const Plan& plan_;
  std::vector<uint8_t> lengths_;  // of the code for each value; 0 if there is none that is short
};

}  // namespace softwarp::engine::jit::lower
