#pragma once

#include <string>

#include "compiler/plan/plan.h"

namespace softwarp::compiler {

// Links the relocatable device code of `inputs` into an object file. Which tools that takes depends
// on what the inputs hold, so it is one step of the plan. Returns false, having written nothing, if
// there is no such code and `is_optional`.
bool link_device_code(const Build& build, const Words& inputs, const std::string& output,
                      bool is_optional);

}  // namespace softwarp::compiler
