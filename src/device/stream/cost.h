// What an operation would ask of a GPU, for estimates of its time.
#pragma once

#include <cstdint>

namespace softwarp::device {

// Who does the arithmetic. bfloat16 counts as Fp16Tensor, and 8-bit floats as Int8Tensor.
enum class Unit : uint8_t { Integer, Fp32, Fp64, Fp16Tensor, Tf32Tensor, Fp64Tensor, Int8Tensor };

struct Cost {
  double operations = 0;  // a multiply-add is two
  Unit unit = Unit::Fp32;
  uint64_t bytes = 0;  // to and from memory; if 0, the declared regions tell
};

}  // namespace softwarp::device
