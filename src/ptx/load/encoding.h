// A module's index as bytes, for the cache. Only the build that wrote them can read them.
#pragma once

#include <string>
#include <string_view>

#include "ptx/module.h"

namespace softwarp::ptx {

// These deal with the members that come from the text.
std::string encode_index(const Module& module);
void decode_index(std::string_view bytes, Module& module);

}  // namespace softwarp::ptx
