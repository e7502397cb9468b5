// Makes the index of a source.
#pragma once

#include <memory>

#include "ptx/module.h"

namespace softwarp::ptx {

// Checks all of the text, unless the cache holds the index that an earlier check left. Throws
// Error.
std::unique_ptr<Module> load_module(const Source& source);

}  // namespace softwarp::ptx
