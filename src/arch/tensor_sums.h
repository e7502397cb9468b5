// How a generation's tensor cores round the sums of mma and wmma. docs/ptx.md explains the terms.
#pragma once

#include <cstdint>

namespace softwarp::arch {

// The defaults are Hopper's.
struct TensorSums {
  enum class Fp8 : uint8_t {
    Narrow,  // fused sums that keep 13 bits
    AsF16,   // no unit of its own: converted, and summed in two steps
    Full,    // like any other type
  };

  uint8_t terms = 16;  // of 16-bit numbers, in one fused sum
  uint8_t bits = 25;   // kept below the largest exponent
  Fp8 fp8 = Fp8::AsF16;
  bool fuses_m8n8k4 = false;  // else that shape runs on the ordinary units
};

}  // namespace softwarp::arch
