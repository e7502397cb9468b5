// What keeps Softwarp from running a file that a GPU would run.
#pragma once

#include <string>
#include <string_view>

#include "cli/advice/inspection.h"

namespace softwarp::cli {

// In the way that a program or a shared library is linked. Other files have none.
Obstacle obstacle_in_linkage(std::string_view bytes);

}  // namespace softwarp::cli
