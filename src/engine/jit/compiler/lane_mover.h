// Gathers and scatters, as calls to small functions that move one lane after another. A call takes
// little time to compile, where LLVM would expand a gather that the CPU lacks into 32 branches.
#pragma once

#include "engine/jit/compiler/lane_builder.h"

namespace softwarp::engine::jit {

// Copies `size` bytes for each lane of the mask from base + offsets[lane], to a place on the stack
// where they lie side by side. Up to 16 bytes move in one piece. Gives that place, which holds
// until the next access. The other lanes read at `base`.
Value* gather_to_stack(LaneBuilder& b, Value* base, Value* offsets, Value* mask, uint32_t size);

// The reverse, from `staging_area`.
// The same for offsets that are known, and elements of up to 8 bytes. All lanes are read.
Value* pick_to_stack(LaneBuilder& b, Value* base, const Pattern& pattern, uint32_t size);
void scatter_from_stack(LaneBuilder& b, Value* base, Value* offsets, Value* mask, uint32_t size);

inline Value* staging_area(LaneBuilder& b) { return b.spill_slot(1); }

}  // namespace softwarp::engine::jit
