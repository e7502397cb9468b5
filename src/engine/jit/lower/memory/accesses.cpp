// How each access moves its lanes.
#include "engine/jit/lower/passes.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::Op;
using ir::Space;

// Selecting among more words takes longer than a gather.
constexpr uint32_t kMostPromoted = 8;

bool can_inline(const Instruction& in) {
  if (in.flags & ir::kKeepsDenormals) return false;
  if (in.space == Space::Const || in.space == Space::Param) return in.op == Op::Load;
  // Local memory is interleaved by words.
  if (in.space == Space::Local)
    return in.op != Op::Atomic && (in.size >= 4 || ir::access_size(in) <= 4);
  // A generic atomic may be a shared one, which adds floats differently.
  return in.op != Op::Atomic || in.space != Space::Generic || !ir::is_float(in.type);
}

}  // namespace

bool may_move_together(const Instruction& access) {
  return access.kind == Kind::ByLanes &&
         (access.order == ir::Order::Weak || !ir::must_not_tear(access));
}

void inline_accesses(Function& function, const Plan& plan) {
  for (Block& block : function.blocks) {
    // Little of a tangled kernel runs often, and its gathers would be most of its code.
    const bool is_cold = plan.is_tangled && function.image.parts[block.part].is_quick;
    for (Instruction& in : block.code)
      if (in.kind == Kind::Runtime && ir::is_access(in.op) && can_inline(in) &&
          !(is_cold && function.shape_of(in.operands[0]).is_vector()))
        in.kind = Kind::ByLanes;
  }
}

void use_patterns(Function& function, const Plan&) {
  for (Block& block : function.blocks)
    for (Instruction& in : block.code) {
      if (!may_move_together(in)) continue;
      const ir::Shape shape = function.shape_of(in.operands[0]);
      const auto is_aligned = [&](int64_t offset) { return offset % ir::access_size(in) == 0; };
      if (in.space == Space::Local) {
        if (shape.is_uniform()) in.kind = Kind::ByLines;
      } else if (!shape.is_vector() && std::ranges::all_of(shape.pattern, is_aligned)) {
        in.kind = Kind::ByPattern;
      }
    }
}

void flatten_stack(Function& function, const Plan& plan) {
  // The runtime would find local memory interleaved.
  const auto prevents = [](const ir::Instruction& in) {
    return in.op == Op::Call || (ir::is_access(in.op) && in.space == Space::Generic) ||
           (in.op == Op::Atomic && in.space == Space::Local);
  };
  if (!plan.is_serial || std::ranges::any_of(plan.kernel.blocks, [&](const ir::Block& block) {
        return std::ranges::any_of(block.code, prevents);
      }))
    return;
  for (Block& block : function.blocks)
    for (Instruction& in : block.code)
      if (ir::is_access(in.op) && in.space == Space::Local) in.kind = Kind::ByPattern;
}

uint32_t promoted_words(const ir::Kernel& kernel) {
  const uint32_t words =
      (kernel.local_size + kStackGranule - 1) / kStackGranule * kStackGranule / 4;
  return kernel.has_dynamic_stack || words > kMostPromoted ? 0 : words;
}

void promote_arrays(Function& function, const Plan& plan) {
  const uint32_t words = promoted_words(plan.kernel);
  for (Block& block : function.blocks)
    for (Instruction& in : block.code)
      // A scatter costs little if few lanes are active.
      if (in.kind == Kind::ByLanes && in.space == Space::Local && words > 0 &&
          (in.op == Op::Load || in.mask == kTrue || words < kMostPromoted)) {
        in.kind = Kind::BySelects;
        in.number = words;
      }
}

}  // namespace softwarp::engine::jit::lower
