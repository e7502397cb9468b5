// The undefined bits in a block's registers.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "check/kernel/memory/contents.h"
#include "check/kernel/state/block_state.h"

namespace softwarp::check {

struct Taint {
  uint64_t bits = 0;  // the undefined ones
  Source source;
};

// While there are any, the rules see every instruction.
class Taints {
 public:
  explicit Taints(BlockState& block)
      : block_(block), per_warp_(block.launch.kernel.registers.size() + 1) {}

  bool has_any() const { return count_ != 0; }
  uint32_t lanes_of(uint32_t warp, ir::Value value) const {
    if (value.is_constant || !has_any()) return 0;
    const auto& reg = registers_[warp * per_warp_ + value.reg()];
    return reg ? reg->lanes : 0;
  }
  Taint of(uint32_t warp, ir::Value value, uint32_t lane) const;
  void set(uint32_t warp, ir::Value value, uint32_t lane, const Taint& taint);
  // Keeps the bits that were undefined already.
  void add(uint32_t warp, ir::Value value, uint32_t lane, Taint taint);
  void clear(uint32_t warp, ir::Value value, uint32_t mask);
  // A register that the kernel does not name.
  ir::Value spare() const { return {per_warp_ - 1, ir::Width::B64, false}; }

 private:
  struct Register {
    uint32_t lanes = 0;
    std::array<Taint, ir::kWarpSize> taints;
  };

  BlockState& block_;
  const size_t per_warp_;
  std::vector<std::unique_ptr<Register>> registers_;
  uint32_t count_ = 0;  // of registers with some lane undefined
};

}  // namespace softwarp::check
