#include "ir/passes/reshape.h"

#include "ir/flow.h"
#include "ir/op_table.h"
#include "ir/passes/passes.h"

namespace softwarp::ir {
namespace {

bool ignores_warp(const Instruction& in) {
  if (in.op == Op::ReadSpecial)
    return in.special <= Special::ThreadZ ||
           (in.special >= Special::BlockX && in.special <= Special::BlockZ) ||
           (in.special >= Special::BlockSizeX && in.special <= Special::GridSizeZ);
  // Volatile is how code that counts on a warp's lock step is written.
  if (is_access(in.op)) return in.op == Op::Atomic || in.order == Order::Weak;
  if (in.op == Op::Barrier)
    return in.barrier == BarrierKind::Sync && in.operands[0] == imm32(0) &&
           in.operands[1] == imm32(0);
  return traits_of(in) == kPure || traits_of(in) == kTerminator;
}

bool sees_block(const Instruction& in) {
  return in.op == Op::Barrier ||
         (is_access(in.op) && (in.space == Space::Shared || in.space == Space::Cluster));
}

}  // namespace

bool ignores_warps(const Kernel& kernel) {
  return std::ranges::all_of(kernel.blocks, [&](const Block& block) {
    return std::ranges::all_of(block.code, ignores_warp) &&
           !(kernel.lock_step && std::ranges::any_of(block.code, sees_block));
  });
}

bool has_lone_threads(const Kernel& kernel) {
  return kernel.static_shared_size == 0 && ignores_warps(kernel) &&
         std::ranges::none_of(kernel.blocks, [](const Block& block) {
           return std::ranges::any_of(block.code, sees_block);
         });
}

void replace_special(Kernel& kernel, Special special, Value value) {
  for (Block& block : kernel.blocks)
    for (Instruction& in : block.code)
      if (in.op == Op::ReadSpecial && in.special == special)
        in = move_to(in.results[0], value, in.origin);
}

void exit_unless(Builder& b, Value condition) {
  Kernel& kernel = b.kernel();
  const uint32_t start = b.block();
  const uint32_t end = b.add_block();
  b.branch(condition, 0, end);
  b.enter(end);
  b.emit(Op::Exit, Type::U32, {}, {});
  std::vector<uint32_t> order{start};
  for (uint32_t block = 0; block < start; ++block) order.push_back(block);
  order.push_back(end);
  reorder_blocks(kernel, order);
  simplify(kernel);
}

}  // namespace softwarp::ir
