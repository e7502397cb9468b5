// A generic address that is a window's start plus offsets is taken to be in that window.
#include <algorithm>

#include "ir/analysis/pointer_origins.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

// What a space does not allow stays generic, and so faults as that. So does an address with a rank.
bool allows(const Kernel& kernel, Space space, Op op) {
  if (space == Space::Shared) return !kernel.has_ranked_addresses;
  return op == Op::Load || (space == Space::Local && op == Op::Store);
}

}  // namespace

void infer_spaces(Kernel& kernel) {
  const PointerOrigins origins{DefUse(kernel)};
  for (Block& block : kernel.blocks) {
    std::vector<Instruction> code;
    for (Instruction& in : block.code) {
      const bool is_generic = is_access(in.op) && in.space == Space::Generic;
      const std::optional<Space> space = is_generic ? origins.window(in.operands[0]) : std::nullopt;
      if (space && allows(kernel, *space, in.op)) {
        code.push_back({.op = Op::Convert,
                        .type = Type::U32,
                        .source_type = Type::U64,
                        .origin = in.origin,
                        .results = {kernel.add_register(Width::B32)},
                        .operands = {in.operands[0]}});
        in.operands[0] = code.back().results[0];
        in.space = *space;
      }
      code.push_back(std::move(in));
    }
    block.code = std::move(code);
  }
}

}  // namespace softwarp::ir
