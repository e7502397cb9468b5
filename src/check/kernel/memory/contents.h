// Which bytes of a piece of memory hold a value, and where the others' undefined contents came
// from.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "check/written_bytes.h"
#include "ir/ir.h"

namespace softwarp::check {

// Where an undefined value began.
struct Source {
  enum class Kind : uint8_t { Memory, Shuffle, Register, Cell };

  uint64_t address = 0;  // or the absent lane, or an address in tensor memory
  uint32_t origin = 0;
  uint16_t thread = 0;
  ir::Space space = ir::Space::Generic;
  Kind kind : 2 = Kind::Memory;
  bool may_be_padding : 1 = false;  // it lay among written bytes, and has only been moved
  bool is_computed : 1 = false;
};

using Sources = std::unordered_map<uint64_t, Source>;  // by word

struct Contents {
  WrittenBytes* written = nullptr;
  Sources* sources = nullptr;  // not in global memory
  uint64_t thread_stride = 0;  // in local memory
};

}  // namespace softwarp::check
