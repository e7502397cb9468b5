// An optimised kernel as the cache has it: with its names and source lines, unlike a request.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/ir.h"

namespace softwarp::engine::jit {

struct StoredKernel {
  ir::Kernel kernel;
  uint32_t barriers = 0;
};

// A hash of all sources that decide what the engines make of a kernel.
std::string_view generator_id();

std::string encode_stored_kernel(const ir::Kernel& kernel, uint32_t barriers);
std::optional<StoredKernel> decode_stored_kernel(std::string_view bytes);

}  // namespace softwarp::engine::jit
