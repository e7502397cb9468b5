// The disk cache of compiled kernels.
#pragma once

#include <string>
#include <string_view>

namespace softwarp::engine::jit {

// The entry's file, named after the request, the CPU and the compiler. Empty without a cache.
std::string cache_path(std::string_view request);

// Empty if there is none.
std::string read_cache_entry(const std::string& path);

// Writes all of it or nothing, and drops the least recently used entries beyond the size limit.
void write_cache_entry(const std::string& path, std::string_view bytes);

}  // namespace softwarp::engine::jit
