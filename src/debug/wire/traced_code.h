// A kernel as it runs under the debugger. Both sides make it from the same PTX, and so agree on the
// numbers of instructions and registers.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/register_form.h"
#include "ptx/code_map.h"
#include "ptx/program.h"

namespace softwarp::debug {

using ir::kNone;

struct TracedCode {
  TracedCode(const ptx::Program& program, size_t kernel);

  // The index in `map` of the copy that an origin belongs to.
  uint32_t copy_of(uint32_t origin) const;

  ptx::CodeMap map;
  ir::RegisterForm form;            // not optimised, and PTX's registers share no place
  std::vector<uint32_t> origins;    // by pc
  std::vector<uint32_t> first_pcs;  // by origin; kNone if no code is left of it
};

}  // namespace softwarp::debug
