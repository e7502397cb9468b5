// Functions that modules only declare, since the device has them.
#pragma once

#include <string_view>

#include "ir/ir.h"

namespace softwarp::ptx {

// The intrinsic's operands are the arguments in order, an aggregate as 32-bit words.
struct SuppliedFunction {
  std::string_view name;
  std::string_view results;   // a letter for each value: w for 32 bits, d for 64
  std::string_view operands;  // the same
  ir::Intrinsic intrinsic;
  ir::CallOptions options;
};

const SuppliedFunction* find_supplied(std::string_view name);

// Whether NVIDIA's driver or device runtime would supply it, even if we do not.
bool belongs_to_device(std::string_view name);

}  // namespace softwarp::ptx
