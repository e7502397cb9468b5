// Where a kernel cannot tell, its threads run in a grid that suits a CPU better:
// - A warp is quick if its lanes are neighbours along x, so narrow blocks are joined into rows.
//   Only then has the grid another width or depth.
// - Where that cannot be done, rows of an odd width get idle threads at their ends.
// - A loop that strides by the grid runs a round at a time for many blocks.
#pragma once

#include <optional>
#include <vector>

#include "engine/launch.h"

namespace softwarp::engine {

struct Reshaped {
  Launch launch;
  std::vector<std::byte> parameters;  // of that, if they are others
};

std::optional<Reshaped> reshape(const Launch& launch);

}  // namespace softwarp::engine
