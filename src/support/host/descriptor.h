// Pipes and open files, where a failure is no error.
#pragma once

#include <string>
#include <string_view>

namespace softwarp::host {

// What a descriptor holds from its position on.
std::string read_all(int descriptor);
bool write_all(int descriptor, std::string_view bytes);

}  // namespace softwarp::host
