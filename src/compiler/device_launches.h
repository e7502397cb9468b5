#pragma once

#include "compiler/text.h"

namespace softwarp::compiler {

// Makes the <<<>>> of device code call the runtime as nvcc's does. Clang uses an older pair of
// functions, with which a GPU drops launches into the tail and fire-and-forget streams.
void adapt_device_launches(Words& ir_lines);

}  // namespace softwarp::compiler
