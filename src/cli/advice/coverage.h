// The fewest targets that cover some GPUs.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "arch/gpu.h"

namespace softwarp::cli {

struct Coverage {
  std::vector<arch::Target> cubins;  // ascending; the last is also kept as PTX, for later GPUs
  std::string nvcc_flags;
  std::string cmake_architectures;
  std::string torch_list;
  arch::Version first_cuda;
  std::optional<arch::Version> last_cuda;
  std::string driver;    // the oldest that runs the result on all the GPUs
  std::string conflict;  // if no one toolkit compiles for them all: why, and what to do
};

// `gpus` must not be empty.
Coverage cover(std::span<const arch::Gpu> gpus);

}  // namespace softwarp::cli
