// On which GPUs a program has the PTX of the very code that the GPU would run.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "arch/gpu.h"
#include "arch/toolkit.h"
#include "binary/fatbin.h"

namespace softwarp::binary {

using Fatbin = std::vector<Image>;

// One GPU of each such compute capability that the driver supports, oldest first.
std::vector<arch::Gpu> faithful_gpus(std::span<const Fatbin> fatbins, const arch::Driver& driver);

// If `usual` would run a cubin that comes with the PTX of other targets only: a GPU that has cubins
// in the program which come with their own, and that can run all the rest. A GPU that would only
// compile the PTX does not count, since the program was not built for it.
std::optional<arch::Gpu> gpu_in_place_of(const arch::Gpu& usual, std::span<const Fatbin> fatbins,
                                         const arch::Driver& driver);

}  // namespace softwarp::binary
