// Pipes and files of the compiler process and its cache, where a failure is no error.
#pragma once

#include <string>
#include <string_view>

namespace softwarp::engine::jit {

// What a descriptor holds from its position on.
std::string read_all(int descriptor);
bool write_all(int descriptor, std::string_view bytes);

}  // namespace softwarp::engine::jit
