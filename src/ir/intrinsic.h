// The names of the intrinsics. Apart from ir.h, so that a new one rebuilds little.
#pragma once

#include <string_view>

#include "ir/ir.h"

namespace softwarp::ir {

enum class Intrinsic : uint16_t {
#define SOFTWARP_INTRINSIC(name, ...) name,
#include "ir/intrinsics/all.inc"
#undef SOFTWARP_INTRINSIC
};

}  // namespace softwarp::ir
