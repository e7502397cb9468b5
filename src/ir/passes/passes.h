// Transformations of a kernel. None changes a result bit.
#pragma once

#include "ir/ir.h"

namespace softwarp::ir {

// Puts the blocks in execution order, which both engines need: of a warp's lanes, those at the
// earliest block run first, and so they meet again. Every edge points forward, except the one jump
// that ends each loop; a loop's blocks stand together. Loops that poll get a Yield before that
// jump. Blocks that cannot be reached are dropped, and nothing jumps to the first.
void order_blocks(Kernel& kernel);

// Folds constants, propagates copies, joins blocks and drops dead code.
void simplify(Kernel& kernel);

// Marks f32 arithmetic kAnyNan, and makes its NaN canonical only where the bits can be seen.
void defer_canonical_nans(Kernel& kernel);

// Gives generic accesses the space that their address is known to be in. Afterwards a Shared
// address never carries a rank.
void infer_spaces(Kernel& kernel);

// nvcc often goes on counting in the register that held a thread's index. This gives the reads that
// only the first value reaches a register of their own, which keeps its shape. Needs ordered
// blocks.
void split_first_values(Kernel& kernel);

// All of the above.
void optimize(Kernel& kernel);

// Whether an instruction's f32 NaN is canonical, unless it is marked kAnyNan.
bool makes_canonical_nan(const Instruction& instruction);

}  // namespace softwarp::ir
