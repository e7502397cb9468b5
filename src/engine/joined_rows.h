// A warp is quick if its lanes are neighbours along x. Where a block's width does not make them so,
// and the kernel cannot tell, the same threads run in other blocks.
#pragma once

#include <optional>
#include <vector>

#include "engine/launch.h"

namespace softwarp::engine {

struct JoinedRows {
  Launch launch;
  std::vector<std::byte> parameters;  // of that
};

std::optional<JoinedRows> join_rows(const Launch& launch);

}  // namespace softwarp::engine
