// Transformations of a kernel. None changes a result bit.
#pragma once

#include "ir/ir.h"

namespace softwarp::ir {

// These two take a kernel in any form.

// Decides branches on constants, goes around blocks that only jump, and appends a block to its only
// predecessor. Afterwards the blocks must be ordered.
void join_blocks(Kernel& kernel);

// Puts the blocks in execution order, which both engines and the analyses need: of a warp's lanes,
// those at the earliest block run first, and so they meet again. Every edge points forward, except
// the one jump that ends each loop; a loop's blocks stand together. Blocks that cannot be reached
// are dropped, and nothing jumps to the first.
void order_blocks(Kernel& kernel);

// Puts an ordered kernel in loop-closed SSA form: a register is written once, and a loop's values
// leave it only as arguments. The kernel may be partly in that form already. No instruction comes
// or goes, so each keeps its pc. Gives the register that each value was made from.
std::vector<uint32_t> enter_ssa(Kernel& kernel);

// The others take a kernel in that form, and keep it so.

// Folds constants and copies, and parameters that can have only one value. Undefined values become
// 0.
void propagate(Kernel& kernel);

// Drops the instructions and parameters that nothing needs.
void drop_dead_code(Kernel& kernel);

// Two rounds of all of the above.
void simplify(Kernel& kernel);

// Gives generic accesses the space that their address is known to be in. Afterwards a Shared
// address never carries a rank.
void infer_spaces(Kernel& kernel);

// Puts one loop beside an unrolled one and its remainder, if the threads' counts differ.
void reroll_loops(Kernel& kernel);

// Makes one call of the tensor-core products in a block that share A.
void join_products(Kernel& kernel);

// Where many sums of products take turns, ends one before the next starts.
void order_sums(Kernel& kernel);

// If nearly all floating-point arithmetic has .ftz, has the kernel run with the CPU flushing
// denormals, and drops the instructions that did it.
void flush_in_hardware(Kernel& kernel);

// Marks f32 arithmetic kAnyNan, and makes its NaN canonical only where the bits can be seen.
void defer_canonical_nans(Kernel& kernel);

// Ends each loop that may be waiting for another thread with a Yield.
void add_yields(Kernel& kernel);

// Closes the gaps that passes have left among the numbers, since analyses have a row for each.
void renumber_values(Kernel& kernel);

// From a kernel as it was lowered to the SSA form that both engines start from.
void optimize(Kernel& kernel);

// Whether an instruction's f32 NaN is canonical, unless it is marked kAnyNan.
bool makes_canonical_nan(const Instruction& instruction);

}  // namespace softwarp::ir
