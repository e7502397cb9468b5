// What tells the calls of one intrinsic apart. Its row in intrinsics/ lists the options that it
// takes, and the others keep their defaults.
#pragma once

#include <cstdint>

#include "ir/matrix.h"
#include "ir/tensor_memory/form.h"
#include "ir/texture_form.h"

namespace softwarp::ir {

enum class ElementType : uint8_t;  // asynchronous.h
enum class RuntimeCall : uint8_t;  // runtime_call.h
enum class ShortFloat : uint8_t;   // number_format.h
enum class TensorMode : uint8_t;   // asynchronous.h

// Without padding, since the JIT's cache takes its bytes for its value.
struct CallOptions {
  TextureForm texture;
  MatrixProduct product;
  TensorMemoryForm tensor;
  uint8_t count = 0;  // how often the repeated part of the signature stands
  ShortFloat format{};
  RuntimeCall function{};
  RowLayout layout = RowLayout::Plain;
  uint8_t packed_bits = 0;  // of an element in memory, if it is widened to a byte
  ElementType element{};    // that a copy reduces
  uint8_t rank = 0;         // of a tensor
  TensorMode mode{};
  bool signals_pair = false;   // the mbarrier may be in the receiver's peer
  uint8_t pending_groups = 0;  // how many of the newest need not have ended
  bool sources_only = false;   // waits until the copies have read, and not until they have written
  bool drops = false;          // the thread leaves the mbarrier's later phases
  bool is_expected = false;    // the mbarrier's count includes this arrival
};

}  // namespace softwarp::ir
