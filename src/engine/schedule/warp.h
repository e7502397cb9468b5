// Where the lanes of a warp stand, and which of them run next.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ir/ir.h"

namespace softwarp::engine {

enum class Wait : uint8_t {
  None,
  Yielded,  // until the warp's next turn
  Collective,
  Barrier,
  Held,  // before Volta, while other lanes of the warp are at a barrier
};

// Lanes of a warp that stand at the same instruction.
struct Path {
  uint32_t pc;
  uint32_t mask;
  Wait wait = Wait::None;
  uint8_t barrier = 0;  // its number, while they wait at one
  ir::BarrierKind barrier_kind = ir::BarrierKind::Sync;
};

inline constexpr uint32_t kNoLimit = ~0U;

struct Warp {
  uint32_t number = 0;
  uint32_t parted_spins = 0;  // how often some lanes have passed a Yield while others stood by
  std::vector<Path> paths;

  // The earliest lanes that can run, joined with all others at that place, or null. Running those
  // first makes lanes that part meet again. `limit` gets the place of the next such lanes.
  Path* next_path(uint32_t& limit) {
    limit = kNoLimit;
    if (paths.size() > 1) sort_and_join();
    if (paths.empty() || paths[0].wait != Wait::None) return nullptr;
    if (paths.size() == 1)
      parted_spins = 0;
    else if (paths[1].wait == Wait::None)
      limit = paths[1].pc;
    return paths.data();
  }

  bool has_lanes_that(Wait wait) const {
    return std::ranges::find(paths, wait, &Path::wait) != paths.end();
  }
  // Takes these lanes out of their paths, ready to run.
  std::vector<Path> extract(uint32_t lanes);

 private:
  void sort_and_join();
};

}  // namespace softwarp::engine
