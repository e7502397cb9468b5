// Finds the vectors of addresses that are one pointer plus 32-bit indices.
#pragma once

#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "engine/jit/lower/builder.h"

namespace softwarp::engine::jit::lower {

struct Indexed {
  Value base, index;
  uint32_t scale = 1;
  bool is_signed = false;
};

// It knows only what one block of the kernel has computed so far, as the frame would keep an
// address and not its parts.
class IndexedAddresses {
 public:
  explicit IndexedAddresses(Builder& b) : b_(b) {}

  // For each instruction in turn, as the builder rewrites them.
  void note(const Instruction& in);
  // Emits the scalars that make the base.
  std::optional<Indexed> find(Value address);

 private:
  // The base is what `steps` make of an index of 0.
  struct Partial {
    Indexed parts;
    std::vector<std::pair<ir::Op, Value>> steps;
  };

  Builder& b_;
  uint32_t source_ = ir::kNone;
  std::map<uint32_t, Partial> known_;
};

}  // namespace softwarp::engine::jit::lower
