// Where the functions of PTX went in a lowered kernel, for a debugger.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/ir.h"

namespace softwarp::ptx {

// One copy of a function: inlined at a call, or shared by all its calls.
struct MappedCopy {
  // Some bytes of the result, once the function has returned.
  struct ResultPart {
    uint32_t offset, size;
    ir::Value value;
  };

  uint32_t routine = 0;       // in Linked::routines
  uint32_t first_origin = 0;  // its instructions have one each, in order
  // PTX's registers come first in this range, in order.
  uint32_t first_register = 0, end_register = 0;
  std::vector<uint32_t> calls;  // the origins that call it
  ir::Value call_number;        // among those, for the call under way
  uint32_t cycle = 0;           // copies that may call each other share one; else kNone
  ir::Value frame_base;         // the local address from which its variables count
  std::vector<ResultPart> result;
};

struct CodeMap {
  std::vector<MappedCopy> copies;  // by their origins; the first is the kernel
  ir::Value stack_pointer;         // a constant if the kernel has no dynamic stack
};

}  // namespace softwarp::ptx
