// Finds invalid instructions when a module loads.
#pragma once

#include <string>
#include <unordered_set>

#include "ptx/function.h"

namespace softwarp::ptx::lower {

// Lowers one instruction of each form and discards the result, so that the rules of an instruction
// are written once.
class Validator {
 public:
  // Throws Error.
  void check(const Module& module, const Function& function);

 private:
  std::unordered_set<std::string> checked_;
};

}  // namespace softwarp::ptx::lower
