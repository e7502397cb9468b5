// Runs the compiler process, which keeps LLVM out of the user's program.
#pragma once

#include <string>
#include <string_view>

namespace softwarp::engine::jit {

// The only variables that the compiler process sees.
inline constexpr const char* kCpuVariable = "SOFTWARP_JIT_CPU";
inline constexpr const char* kDumpVariable = "SOFTWARP_JIT_DUMP";
inline constexpr const char* kSizeVariable = "CUDA_CACHE_MAXSIZE";

std::string helper_path();

// The encoded image, or else a message. The process writes the cache entry itself, even if the
// program has ended by then.
std::string ask_helper(std::string_view request, const std::string& cache_path);

}  // namespace softwarp::engine::jit
