// Later warps and blocks mostly go on where this one ends. The CPU's own prefetcher stops at every
// page, and loses track of a block's many rows.
#include <map>
#include <set>

#include "engine/jit/lower/passes.h"
#include "ir/analysis/induction.h"
#include "ir/builder.h"
#include "ir/op_table.h"

namespace softwarp::engine::jit::lower {
namespace {

using ir::imm64;
using ir::Op;

constexpr int kLineBits = 6;
constexpr uint32_t kLongStep = 1024;
// A tile has many rows in flight, and its neighbour is only a row's width away.
constexpr uint32_t kDistanceInTiles = 256;
constexpr int64_t kWidestBlock = 8192;
constexpr uint32_t kLongLoop = 8;
constexpr uint32_t kRoundsAhead = 8;

bool is_dense_run(const Instruction& in, const ir::Shape& address) {
  const ir::Interval extent = address.extent();
  return in.operands[0].width == ir::Width::B64 &&
         extent.high - extent.low ==
             (ir::kWarpSize / address.groups - 1) * int64_t{ir::access_size(in)};
}

// The CPU follows a loop that goes along by a few lines a round.
bool takes_long_steps(const ir::Loop& loop, const Plan& plan) {
  const ir::Induction induction = ir::find_induction(loop, plan.values, plan.dominators);
  const auto is_short = [&](Value parameter) {
    const auto own =
        std::ranges::find(induction.variables, parameter, &ir::InductionVariable::value);
    return own != induction.variables.end() && std::abs(own->step) < kLongStep;
  };
  const std::vector<Value>& parameters = plan.kernel.blocks[loop.head].parameters;
  return std::ranges::none_of(parameters, is_short) ||
         std::ranges::any_of(parameters, [&](Value parameter) {
           return parameter.width == ir::Width::B64 && !is_short(parameter);
         });
}

// For the warp's own later rounds, once the loop has proved long. Those of a loop that strides by
// the grid mostly share their cache sets, and would push out the lines of later warps.
Value distance_in_loop(Builder& b, Value address, Value rounds) {
  const Value previous = b.fresh(ir::Width::B64, ir::uniform_shape());
  const Value base = b.base_of(address);
  const Value stride = b.op(Op::Sub, {base, previous});
  b.assign(previous, base);
  return b.op(Op::Select, {b.compare(ir::Comparison::Gt, rounds, ir::imm32(kLongLoop)),
                           b.op(Op::Mul, {stride, imm64(kRoundsAhead)}), imm64(0)});
}

// A block whose threads each take several items covers that much more. By the address's register.
std::map<uint64_t, ir::Interval> find_offsets(const Function& function) {
  std::map<uint64_t, ir::Interval> offsets;
  for (const Block& block : function.blocks)
    for (const Instruction& in : block.code) {
      if (in.kind != Kind::ByPattern) continue;
      auto& [low, high] =
          offsets.try_emplace(in.operands[0].bits, ir::Interval{in.offset, in.offset})
              .first->second;
      low = std::min<int64_t>(low, in.offset);
      high = std::max<int64_t>(high, in.offset);
    }
  return offsets;
}

}  // namespace

void add_prefetches(Function& function, const Plan& plan) {
  Builder b(function);
  const bool is_tile = function.geometry.block[1] > 1 && !sweeps_rows(plan);
  const std::map<uint64_t, ir::Interval> offsets = find_offsets(function);
  const auto distance = [&](Value address) {
    const auto [low, high] = offsets.at(address.bits);
    return imm64(is_tile ? kDistanceInTiles : high - low <= kWidestBlock ? high - low : 0);
  };
  const Value rounds = b.fresh(ir::Width::B32, ir::uniform_shape());  // of any loop
  // Since the last head of a loop: the register of an address, and the line of its offset. So there
  // is none for a store to where a load has been, or for a load of the next element.
  std::set<std::pair<uint64_t, int64_t>> asked;
  std::vector<bool> is_wanted(plan.kernel.blocks.size());
  for (const ir::Loop& loop : plan.loops.all()) is_wanted[loop.head] = takes_long_steps(loop, plan);
  b.rewrite([&](Instruction& in) {
    const Block& block = function.blocks[b.block()];
    if (block.starts_source && block.code.empty() && plan.loops.is_head(block.source)) {
      asked.clear();
      b.assign(rounds, b.op(Op::Add, {rounds, ir::imm32(1)}));
    }
    const ir::Loop* loop = plan.loops.innermost(block.source);
    if (in.kind == Kind::ByPattern && (!loop || is_wanted[loop->head]) &&
        is_dense_run(in, b.shape_of(in.operands[0])) &&
        asked.emplace(in.operands[0].bits, (in.offset + (1 << (kLineBits - 1))) >> kLineBits)
            .second) {
      const Value ahead =
          loop ? distance_in_loop(b, in.operands[0], rounds) : distance(in.operands[0]);
      Instruction& prefetch = b.emit(Kind::Prefetch, {}, {in.operands[0], ahead});
      prefetch.offset = in.offset;
      prefetch.span = in.span;
      if (!loop && !is_tile) prefetch.marks = kFollowsStream;
      prefetch.number = ir::kWarpSize / b.shape_of(in.operands[0]).groups * ir::access_size(in);
    }
    b.emit(std::move(in));
  });
}

}  // namespace softwarp::engine::jit::lower
