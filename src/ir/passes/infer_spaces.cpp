// A generic address that is a window's start plus offsets is taken to be in that window.
#include <algorithm>

#include "ir/analysis/pointer_origins.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// What a space does not allow stays generic, and so faults as that.
bool allows(Space space, Op op) {
  return space == Space::Shared || op == Op::Load || (space == Space::Local && op == Op::Store);
}

}  // namespace

void infer_spaces(Kernel& kernel) {
  // Only mapa puts a rank into an address, and a Shared access accepts the block's own.
  if (kernel.maps_shared_addresses)
    for (Block& block : kernel.blocks)
      for (Instruction& in : block.code)
        if (is_access(in.op) && in.space == Space::Shared) in.space = Space::Cluster;

  const PointerOrigins origins{DefUse(kernel)};
  for (Block& block : kernel.blocks) {
    std::vector<Instruction> code;
    for (Instruction& in : block.code) {
      const bool is_generic = is_access(in.op) && in.space == Space::Generic;
      const std::optional<Space> space = is_generic ? origins.window(in.operands[0]) : std::nullopt;
      if (space && allows(*space, in.op)) {
        code.push_back({.op = Op::Convert,
                        .type = Type::U32,
                        .source_type = Type::U64,
                        .origin = in.origin,
                        .results = {kernel.add_register(Width::B32)},
                        .operands = {in.operands[0]}});
        in.operands[0] = code.back().results[0];
        in.space = space == Space::Shared ? Space::Cluster : *space;
      }
      code.push_back(std::move(in));
    }
    block.code = std::move(code);
  }
}

}  // namespace softwarp::ir
