// Later warps and blocks mostly go on where this one ends. The CPU's own prefetcher stops at every
// page, and loses track of a block's many rows.
#include <set>

#include "engine/jit/lower/passes.h"
#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::imm64;
using ir::Op;

constexpr int kLineBits = 6;
constexpr uint32_t kDistance = 1024;
// A tile has many rows in flight, and its neighbour is only a row's width away.
constexpr uint32_t kDistanceInTiles = 256;
constexpr uint32_t kLongLoop = 8;
constexpr uint32_t kRoundsAhead = 8;

bool is_dense_run(const Instruction& in, const ir::Shape& address) {
  const ir::Interval extent = address.extent();
  return in.operands[0].width == ir::Width::B64 &&
         extent.high - extent.low ==
             (ir::kWarpSize / address.groups - 1) * int64_t{ir::access_size(in)};
}

// In a long loop, such as one that strides by the grid, the warp's own next rounds come sooner.
Value distance_in_loop(Builder& b, Value address, Value rounds, Value otherwise) {
  const Value previous = b.fresh(ir::Width::B64, ir::uniform_shape());
  const Value base = b.base_of(address);
  const Value stride = b.op(Op::Sub, {base, previous});
  b.assign(previous, base);
  return b.op(Op::Select, {b.compare(ir::Comparison::Gt, rounds, ir::imm32(kLongLoop)),
                           b.op(Op::Mul, {stride, imm64(kRoundsAhead)}), otherwise});
}

}  // namespace

void add_prefetches(Function& function, const Plan& plan) {
  Builder b(function);
  const Value distance =
      imm64(function.geometry.block[1] > 1 && !sweeps_rows(plan) ? kDistanceInTiles : kDistance);
  const Value rounds = b.fresh(ir::Width::B32, ir::uniform_shape());  // of any loop
  // Since the last head of a loop: the register of an address, and the line of its offset. So there
  // is none for a store to where a load has been, or for a load of the next element.
  std::set<std::pair<uint64_t, int64_t>> asked;
  b.rewrite([&](Instruction& in) {
    const Block& block = function.blocks[b.block()];
    if (block.starts_source && block.code.empty() && plan.loops.is_head(block.source)) {
      asked.clear();
      b.assign(rounds, b.op(Op::Add, {rounds, ir::imm32(1)}));
    }
    if (in.kind == Kind::ByPattern && is_dense_run(in, b.shape_of(in.operands[0])) &&
        asked.emplace(in.operands[0].bits, (in.offset + (1 << (kLineBits - 1))) >> kLineBits)
            .second) {
      const Value ahead = plan.loops.innermost(block.source)
                              ? distance_in_loop(b, in.operands[0], rounds, distance)
                              : distance;
      Instruction& prefetch = b.emit(Kind::Prefetch, {}, {in.operands[0], ahead});
      prefetch.offset = in.offset;
      prefetch.span = in.span;
      prefetch.number = ir::kWarpSize / b.shape_of(in.operands[0]).groups * ir::access_size(in);
    }
    b.emit(std::move(in));
  });
}

}  // namespace softwarp::engine::jit::lower
