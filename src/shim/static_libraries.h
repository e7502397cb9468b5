// NVIDIA's closed libraries can be replaced only where they are shared objects.
#pragma once

#include "shim/symbol_table.h"

namespace softwarp::shim {

// Says which of them the file holds, and how to link it instead.
void report_static_libraries(const char* path, const SymbolTable& table);

}  // namespace softwarp::shim
