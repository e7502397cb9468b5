// PyTorch's operators as operations in a stream. Python computes them: see
// softwarp/pytorch/stream.py, which declares these functions and structures again.
#pragma once

#include <cuda.h>

namespace softwarp::libraries::torch {

struct Declaration;

// Returns when the stream's earlier work is done, and the caller may do the operator's. A body that
// called Python would hang any thread that waits for the stream without giving up Python's lock.
// Without a declaration, observers see nothing. With a failure, it ends as a kernel's assertion.
// Gives 0, CUDA's error, or -1 if the stream is being captured.
extern "C" [[gnu::visibility("default")]] int softwarp_torch_take_turn(
    int device, CUstream stream, const Declaration* declaration, const char* failure);

}  // namespace softwarp::libraries::torch
