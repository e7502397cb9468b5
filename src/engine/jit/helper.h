// Runs the compiler process, which keeps LLVM out of the user's program.
#pragma once

#include <string>
#include <string_view>

#include "engine/jit/code.h"
#include "support/cache.h"

namespace softwarp::engine::jit {

// The compiler process sees only these variables, and the size of the cache.
inline constexpr const char* kCpuVariable = "SOFTWARP_JIT_CPU";
inline constexpr const char* kDumpVariable = "SOFTWARP_JIT_DUMP";

std::string helper_path();

// Code is only valid for the CPU that it was made on. The request names the compiler.
CacheEntry cache_entry(std::string_view request, bool is_quick);

// The encoded image, or else a message. The process writes the cache entry itself, even if the
// program has ended by then. It stays a moment for the next request, which saves a third of a small
// kernel's time.
std::string ask_helper(const Job& job);

}  // namespace softwarp::engine::jit
