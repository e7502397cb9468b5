// A kernel as the interpreter runs it: in execution order, with registers in place of parameters.
#pragma once

#include <vector>

#include "ir/analysis/liveness.h"

namespace softwarp::ir {

struct RegisterForm {
  Kernel kernel;
  // For each register. Only their order counts: those that are apart can share a place.
  std::vector<LiveRange> lifetimes;
};

// How compiled code, which is made from the SSA form, finds its way in the register form.
struct Correspondence {
  std::vector<uint32_t> registers;  // by value. It holds the value during its whole live range
  std::vector<uint32_t> pcs;        // by pc. For a copy that has gone, that of what followed it
};

// Takes an optimised kernel out of SSA form.
RegisterForm leave_ssa(Kernel kernel, Correspondence* correspondence = nullptr);

// For observers: the instructions and registers that lowering made, with only jumps and yields
// added. enter_ssa() gives the analyses a twin with the same pcs.
RegisterForm as_lowered(Kernel kernel);

}  // namespace softwarp::ir
