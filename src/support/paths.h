// Where Softwarp's own files are.
#pragma once

#include <string>

namespace softwarp {

// The folder that holds bin/, lib/softwarp/, libexec/softwarp/ and share/softwarp/: the build tree
// or an installation. It is found from the running code, so the tree can be moved.
const std::string& install_root();

// A subfolder of the user's private cache, made if need be. Empty if it cannot be made.
std::string cache_directory(const std::string& subfolder);

}  // namespace softwarp
