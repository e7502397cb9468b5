// On a GPU, the address of a block's shared memory holds the block's rank in the cluster, and
// programs reach the even block of a pair by clearing a bit of it. Accesses in the IR go by
// offsets.
#pragma once

#include "ir/ir.h"

namespace softwarp::ptx::lower {

// Adds the rank to the address of each shared variable, and takes it out again at each access.
// Kernels that cannot tell their blocks apart are spared this, and pass for rank 0.
void rank_shared_addresses(ir::Kernel& kernel);

}  // namespace softwarp::ptx::lower
