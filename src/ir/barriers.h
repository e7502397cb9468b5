// The barriers of a block.
#pragma once

#include <cstdint>

namespace softwarp::ir {

// PTX names the first ones. Each group of four warps has one more, for wgmma: a Barrier whose
// `index` is kNamedBarriers counts its number from there.
inline constexpr uint32_t kNamedBarriers = 16;
inline constexpr uint32_t kBarriers = kNamedBarriers + 8;

}  // namespace softwarp::ir
