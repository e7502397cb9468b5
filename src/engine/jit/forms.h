// Between the Form in which compiled code holds a register and the interpreter's 32 lanes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/jit/code.h"

namespace softwarp::engine::jit {

// `scalars` holds a base for each group, and then the wrap mask if the form has a jump.
void expand(const Form& form, ir::Width width, const uint64_t* scalars, std::byte* lanes);
// Fails if the `live` lanes do not have the form.
bool contract(const Form& form, ir::Width width, const std::byte* lanes, uint32_t live,
              uint64_t* scalars);

}  // namespace softwarp::engine::jit
