// The option of the intrinsic call_device_runtime.
#pragma once

#include <cstdint>

namespace softwarp::ir {

enum class RuntimeCall : uint8_t {
#define SOFTWARP_RUNTIME_CALL(name, result, operands) name,
#include "ir/runtime_calls.inc"
#undef SOFTWARP_RUNTIME_CALL
};

}  // namespace softwarp::ir
