// Which image of a fatbin the driver loads, and which PTX Softwarp runs in its place.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "binary/cubin.h"
#include "binary/fatbin.h"

namespace softwarp::binary {

struct Loader {
  arch::Capability gpu = 0;
  arch::Version newest_ptx;    // that the driver compiles
  bool force_ptx_jit = false;  // CUDA_FORCE_PTX_JIT
};

enum class Refusal {
  none,
  no_image,     // cudaErrorNoKernelImageForDevice
  ptx_too_new,  // cudaErrorUnsupportedPtxVersion
};

struct Choice {
  const Image* image = nullptr;  // with ptx_too_new, the PTX that the driver cannot compile
  Refusal refusal = Refusal::none;
};

// Chooses as the real driver does.
Choice choose_image(std::span<const Image> images, const Loader& loader);

struct PtxModule {
  std::string text;
  std::string options;        // for ptxas
  bool is_assembled = false;  // a cubin was made from it
};

struct Runnable {
  std::vector<PtxModule> modules;  // to link; empty if there is no PTX for this GPU
  arch::Target target;             // of that PTX
  bool exact = true;               // false: it is the PTX of another target
  std::optional<Cubin> cubin;      // what the GPU would run, less its PTX
};

// The PTX that stands for the chosen image: that image itself; or, for a cubin, the PTX it was made
// from, in the fatbin or inside the cubin; or else the nearest that the GPU could run; or
// else the oldest. For the result of a device link, `inputs` are the images of each fatbin that was
// linked.
Runnable ptx_to_run(std::span<const Image> images, const Image& chosen, arch::Capability gpu,
                    std::span<const std::vector<Image>> inputs = {});

// Whether PTX with the number of a cubin's own target counts as its source.
bool is_source_of(arch::Target ptx, arch::Target cubin);

// Whether the cubin's own PTX is there, in the fatbin or inside it. Decompresses no PTX.
bool has_ptx_of(std::span<const Image> images, const Image& cubin);

// NVIDIA's library of the calls that kernels make. Softwarp supplies these itself.
bool is_device_runtime(std::string_view ptx);
bool is_device_runtime(std::span<const Image> images);

}  // namespace softwarp::binary
