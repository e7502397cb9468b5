// Where Softwarp's own files are.
#pragma once

#include <string>

namespace softwarp {

// The folder that holds bin/, lib/softwarp/, libexec/softwarp/ and share/softwarp/: the build tree
// or an installation. It is found from the running code, so the tree can be moved.
const std::string& install_root();

}  // namespace softwarp
