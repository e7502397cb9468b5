// What the blocks of a cluster have in common. They run on one host thread.
#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>

#include "check/kernel/asynchronous_order.h"
#include "check/kernel/block_order.h"
#include "check/kernel/shadow.h"
#include "check/kernel/undefined.h"
#include "check/written_bytes.h"

namespace softwarp::check {

struct SharedMemory {
  explicit SharedMemory(uint32_t end) : shadow(0, end), written(0, end, false) {
    written.mark(0, ir::kSharedStart);
  }

  Shadow shadow;
  WrittenBytes written;
  std::unordered_map<uint64_t, Birth> births;
  bool has_visitors = false;  // from other blocks
  bool has_exited = false;
};

struct ClusterState {
  ClusterState(uint32_t blocks, uint32_t shared_end) {
    for (uint32_t rank = 0; rank < blocks; ++rank) shared.emplace_back(shared_end);
  }

  std::deque<SharedMemory> shared;  // by rank
  Releases releases;
  ClusterSignals signals;
};

}  // namespace softwarp::check
