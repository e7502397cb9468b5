// Which registers hold a value that is still needed.
#pragma once

#include <cstdint>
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

class Liveness {
 public:
  Liveness(const ir::Kernel& kernel, const Region& region);

  // False if the answer has more than kMaxLivePairs entries. Later registers are then left out.
  bool is_complete() const;
  // Nothing for a block that is not reached.
  std::vector<ir::Value> live_into(uint32_t block) const;
  std::vector<ir::Value> live_out_of(uint32_t block) const;

 private:
  struct Node {
    std::vector<uint32_t> successors, predecessors;
    std::vector<ir::Value> live;
    uint32_t live_mark = ~0U, written_mark = ~0U;  // the last register of which that was true
  };

  std::vector<uint32_t> find_blocks(const ir::Kernel& kernel, const Region& region);
  void spread(ir::Value value, const std::vector<uint32_t>& readers);

  std::unordered_map<uint32_t, uint32_t> node_of_;
  std::vector<Node> nodes_;
  uint64_t pairs_ = 0;
};

}  // namespace softwarp::ptx
