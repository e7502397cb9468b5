// The kinds of work that a GPU's pipes tell apart. The profiler gives each its price.
#pragma once

#include <cstdint>
#include <optional>

namespace softwarp::ir {

enum class CostClass : uint8_t {
  Free,  // ptxas folds it into its neighbours
  Logic,
  Comparison,
  Addition,
  Multiplication,
  MultiplyAdd,
  Division,        // and square roots, correctly rounded
  Special,         // one step of the special function unit
  ReducedSpecial,  // that and one multiplication
  ScaledSpecial,   // that, between steps that deal with denormals
  Conversion,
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

enum class Numbers : uint8_t { Predicate, Integer, WideInteger, Half, HalfPair, Single, Double };

// What the lowering knows of a PTX instruction, and its IR no longer shows.
struct Work {
  // If unset, the last in order of Logic and the classes of its calls and effects.
  std::optional<CostClass> cost;
  Numbers numbers = Numbers::Integer;  // of its first type
  bool is_reduction = false;           // an atomic operation that is written without a result
  bool skips_l1 = false;               // cp.async.cg
  bool loads_factor = false;           // wmma.load of A or B
  bool flushes = false;                // it has .ftz, and all its f32 steps may flush denormals
};

}  // namespace softwarp::ir
