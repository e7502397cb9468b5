// Which of a function's registers are still needed at some of its blocks, while it is being
// lowered.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "ir/ir.h"

namespace softwarp::ptx {

// The blocks that `entry` reaches, and a range of registers.
struct Region {
  uint32_t entry = 0;
  uint32_t first_register = 0;
  uint32_t end_register = 0;
  // A block's only successor, whatever its code says.
  std::unordered_map<uint32_t, uint32_t> detours;
  std::optional<uint32_t> exit;  // a block that counts as empty and as the last
  std::vector<ir::Value> live_at_exit;
};

// Gives `take` the position of each of `blocks`, and the registers that may be read from there on
// before they are written: none if it is not reached. `take` may change the kernel.
void find_live_registers(const ir::Kernel& kernel, const Region& region,
                         const std::vector<uint32_t>& blocks,
                         const std::function<void(size_t, std::vector<ir::Value>)>& take);

}  // namespace softwarp::ptx
