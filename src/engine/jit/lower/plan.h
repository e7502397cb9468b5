// A kernel in SSA form, with what the analyses say of it for one specialisation.
#pragma once

#include <vector>

#include "engine/jit/code.h"
#include "ir/analysis/divergence.h"
#include "ir/analysis/liveness.h"
#include "ir/analysis/pointer_origins.h"

namespace softwarp::engine::jit::lower {

// LLVM's time grows faster than a function's size, so a long kernel becomes several, of about so
// many instructions.
inline constexpr size_t kPartSize = 300;

struct Plan {
  // The kernel has been through split_blocks().
  Plan(ir::Kernel split, const Specialization& specialization, bool is_serial = false);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;

  ir::Shape shape_of(ir::Value value) const { return divergence.shape_of(value); }

  const ir::Kernel kernel;
  const Specialization specialization;
  const bool is_serial;  // each lane runs all of the kernel before the next one starts
  const ir::Geometry geometry;
  const ir::DefUse values;
  const ir::Loops loops;
  const ir::Dominators dominators;
  const ir::Liveness liveness;
  const ir::PointerOrigins origins;
  const ir::Divergence divergence;
  // Lanes can wait at so many blocks at once, or edges have so many arguments, that masks and
  // values in registers would take far more code than the kernel has. See homes.h.
  const bool is_tangled;
  // For each value, whether it comes from a vector that was loaded. Its lanes may be anything.
  const std::vector<bool> is_loaded;
  // For each block, ascending.
  const std::vector<uint32_t> parts;
  // Among all the threads of a block, if they always come to the same barrier and the code need not
  // be entered elsewhere.
  const std::optional<ir::Divergence> in_block;
};

}  // namespace softwarp::engine::jit::lower
