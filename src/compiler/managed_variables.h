#pragma once

#include "compiler/text.h"

namespace softwarp::compiler {

// Makes host code reach each __managed__ variable through a pointer, which the runtime sets.
void redirect_managed_variables(Words& ir_lines);

}  // namespace softwarp::compiler
