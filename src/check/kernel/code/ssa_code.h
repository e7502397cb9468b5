// An observed kernel in SSA form, with the analyses that the checker uses. Each instruction has the
// same pc here as in the kernel that runs.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/analysis/def_use.h"
#include "ir/analysis/loops.h"

namespace softwarp::check {

struct SsaCode {
  struct Place {
    const ir::Instruction* instruction;
    uint32_t block;
  };

  explicit SsaCode(ir::Kernel observed);
  SsaCode(const SsaCode&) = delete;
  SsaCode& operator=(const SsaCode&) = delete;

  const ir::Instruction& at(uint32_t pc) const { return *places[pc].instruction; }

  ir::Kernel kernel;
  const std::vector<uint32_t> homes;  // for each value, its register in the kernel that runs
  const ir::Loops loops;
  const ir::DefUse values;
  std::vector<Place> places;  // by pc
};

}  // namespace softwarp::check
