// Where Softwarp's own files are.
#pragma once

#include <cstddef>
#include <string>

namespace softwarp {

// The folder that holds bin/, lib/softwarp/, libexec/softwarp/ and share/softwarp/: the build tree
// or an installation. It is found from the running code, so the tree can be moved.
const std::string& install_root();

// A subfolder of the user's private cache, made if need be. Empty if it cannot be made.
std::string cache_directory(const std::string& subfolder);

// Removes all but the `count` entries of a cache folder that were written last.
void keep_newest(const std::string& folder, std::size_t count);

}  // namespace softwarp
