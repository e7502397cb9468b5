// Rewrites code that nvcc takes and clang refuses. Line numbers stay as they are.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace softwarp::compiler {

// Closes up the "<< <" and ">> >" that some editors make of a launch. Returns whether there were
// any.
bool join_launch_brackets(std::string& source);

// Moves the __shared__ variables of the declaration around `offset` into storage that is neither
// constructed nor destroyed. Returns false if no such declaration is there.
bool wrap_shared_declaration(std::string& source, size_t offset);

// Doubles the "%" of register names, such as %laneid, in the asm statement around `offset`.
bool escape_asm_registers(std::string& source, size_t offset);

// Puts `spaces`, such as "__device__", before the name of the function that is defined at `offset`.
bool add_execution_space(std::string& source, size_t offset, std::string_view spaces);

}  // namespace softwarp::compiler
