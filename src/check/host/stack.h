// Where the host program is.
#pragma once

#include <cstdint>
#include <string>

#include "check/finding.h"
#include "support/host/stack.h"

namespace softwarp::check {

// Equal stacks are one object, which lives for good.
using Stack = host::Stack;

// The calling thread's stack, from the frame at `innermost` outwards.
const Stack* capture_stack(const void* innermost);
// The same from a signal handler, for the interrupted instruction.
const Stack* capture_interrupted_stack(uintptr_t instruction);
// The stack of the CUDA call that this thread is in.
const Stack* capture_call_stack();

// Of compiled code, names modules and addresses only. `softwarp check` finds their lines, outside
// this process.
Place host_place(std::string role, const Stack* stack, bool is_context = false);

}  // namespace softwarp::check
