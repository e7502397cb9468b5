// Rewrites code that nvcc takes and clang refuses. Line numbers stay as they are.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>

namespace softwarp::compiler {

// Closes up the "<< <" and ">> >" that some editors make of a launch. False if there were none.
bool join_launch_brackets(std::string& source);

// Moves the __shared__ variables of the declaration around `offset` into storage that is neither
// constructed nor destroyed. Returns false if no such declaration is there.
bool wrap_shared_declaration(std::string& source, size_t offset);

// Doubles the "%" of register names, such as %laneid, in the asm statement around `offset`.
bool escape_asm_registers(std::string& source, size_t offset);

// Comments out the #pragma unroll that comes before the statement at `offset`, which is no loop.
bool drop_unroll_pragma(std::string& source, size_t offset);

// Puts `spaces`, such as "__device__", before the name of the function that is defined at `offset`.
bool add_execution_space(std::string& source, size_t offset, std::string_view spaces);

// The execution space of each class's destructor that preprocessed text declares for the device.
using DestructorSpaces = std::map<std::string, std::string, std::less<>>;
DestructorSpaces device_destructors(std::string_view preprocessed);

// Gives those spaces to the definitions that stand outside their classes.
void complete_destructors(std::string& source, const DestructorSpaces& spaces);

}  // namespace softwarp::compiler
