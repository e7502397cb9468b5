// The kinds of work that a GPU's pipes tell apart. The profiler gives each its price.
#pragma once

#include <cstdint>

namespace softwarp::ir {

// Where one PTX instruction becomes several with effects, the last class here counts.
enum class CostClass : uint8_t {
  Free,  // ptxas folds it into its neighbours
  Logic,
  Comparison,
  Addition,
  Multiplication,
  MultiplyAdd,
  Division,        // and square roots, correctly rounded
  Special,         // one step of the special function unit
  ScaledSpecial,   // the same, with steps before and after that deal with denormals
  ReducedSpecial,  // the same, with one multiplication
  Conversion,
  Jump,
  Branch,
  Vote,
  WarpSync,
  Exchange,  // of registers between lanes
  Barrier,
  Fence,
  Signal,   // a step in the ordering of asynchronous work
  Service,  // of the driver or the runtime
  Parameter,
  Access,
  Texture,
  Tensor,
};

}  // namespace softwarp::ir
