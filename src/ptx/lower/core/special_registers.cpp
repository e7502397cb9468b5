// The values of special registers.
#include "ptx/special_registers.h"

#include <fmt/core.h>

#include "ir/intrinsic.h"
#include "ptx/lower/frame.h"

namespace softwarp::ptx::lower {
namespace {

using ir::Special;

constexpr uint32_t kAxes = 3;
constexpr uint32_t kSharedGrain = 128;

Value along(ir::Builder& builder, Special x, uint32_t axis) {
  return builder.special(static_cast<Special>(static_cast<uint32_t>(x) + axis));
}

Value place_in_cluster(ir::Builder& builder, uint32_t axis) {
  const Value block = along(builder, Special::BlockX, axis);
  return builder.rem(block, along(builder, Special::ClusterSizeX, axis));
}

Value read_component(Statement& s, SpecialRegister which, uint32_t axis) {
  using enum SpecialRegister;
  if (axis == kAxes) return imm32(0);
  switch (which) {
    case tid:
      return along(s, Special::ThreadX, axis);
    case ntid:
      return along(s, Special::BlockSizeX, axis);
    case ctaid:
      return along(s, Special::BlockX, axis);
    case nctaid:
      return along(s, Special::GridSizeX, axis);
    case cluster_ctaid:
      return place_in_cluster(s, axis);
    case cluster_nctaid:
      return along(s, Special::ClusterSizeX, axis);
    default:
      break;
  }
  const Value blocks = along(s, which == clusterid ? Special::BlockX : Special::GridSizeX, axis);
  return s.div(blocks, along(s, Special::ClusterSizeX, axis));
}

Value lanes_from(Statement& s, uint32_t pattern) {
  return s.shl(imm32(pattern), s.special(Special::Lane));
}

Value allocated_shared_size(Statement& s, uint32_t reserved) {
  const uint32_t fixed = s.kernel().static_shared_size + reserved;
  const Value size = s.add(s.special(Special::DynamicSharedSize), imm32(fixed + kSharedGrain - 1));
  return s.bit_and(size, imm32(~(kSharedGrain - 1)));
}

// Cooperative groups finds the grid's workspace in two of these.
Value environment_register(Statement& s, int64_t number) {
  if (number != 1 && number != 2) return imm32(0);
  const Value workspace = s.special(Special::GridWorkspace);
  return number == 1 ? s.high_half(workspace) : s.low_half(workspace);
}

Value read_time(Statement& s, ir::Intrinsic source) { return s.call(source, {})[0]; }

}  // namespace

Value cluster_rank(ir::Builder& builder) {
  Value rank = place_in_cluster(builder, kAxes - 1);
  for (const uint32_t axis : {1, 0}) {
    rank = builder.mul(rank, along(builder, Special::ClusterSizeX, axis));
    rank = builder.add(rank, place_in_cluster(builder, axis));
  }
  return rank;
}

Value blocks_in_cluster(ir::Builder& builder) {
  Value count = builder.special(Special::ClusterSizeX);
  for (uint32_t axis = 1; axis < kAxes; ++axis)
    count = builder.mul(count, along(builder, Special::ClusterSizeX, axis));
  return count;
}

Value read_special_register(Statement& s, const Operand& operand) {
  using enum SpecialRegister;
  const SpecialRegisterRow& row = kSpecialRegisters[operand.index];
  const auto which = static_cast<SpecialRegister>(operand.index);
  s.require(row.sm, row.version);
  if (which == cluster_ctarank || which == cluster_ctaid) s.kernel().has_ranked_addresses = true;
  if (row.is_vector) return read_component(s, which, static_cast<uint32_t>(operand.value));
  switch (which) {
    case laneid:
      return s.special(Special::Lane);
    case warpid:
      return s.special(Special::Warp);
    case nwarpid:
      return s.special(Special::WarpsPerSm);
    case smid:
      return s.special(Special::Sm);
    case nsmid:
      return s.special(Special::SmCount);
    case gridid:
      return s.special(Special::GridId);
    case is_explicit_cluster:
      return s.ne(s.special(Special::IsExplicitCluster), imm32(0));
    case cluster_ctarank:
      return cluster_rank(s);
    case cluster_nctarank:
      return blocks_in_cluster(s);
    case lanemask_eq:
      return lanes_from(s, 1);
    case lanemask_ge:
      return lanes_from(s, ~0U);
    case lanemask_gt:
      return lanes_from(s, ~1U);
    case lanemask_lt:
      return s.bit_not(lanes_from(s, ~0U));
    case lanemask_le:
      return s.bit_not(lanes_from(s, ~1U));
    case clock:
      return s.low_half(read_time(s, ir::Intrinsic::read_cycles));
    case clock_hi:
      return s.high_half(read_time(s, ir::Intrinsic::read_cycles));
    case clock64:
      return read_time(s, ir::Intrinsic::read_cycles);
    case globaltimer_lo:
      return s.low_half(read_time(s, ir::Intrinsic::read_nanoseconds));
    case globaltimer_hi:
      return s.high_half(read_time(s, ir::Intrinsic::read_nanoseconds));
    case globaltimer:
      return read_time(s, ir::Intrinsic::read_nanoseconds);
    case envreg:
      return environment_register(s, operand.value);
    case dynamic_smem_size:
      return s.special(Special::DynamicSharedSize);
    case total_smem_size:
      return allocated_shared_size(s, 0);
    case aggr_smem_size:
      return allocated_shared_size(s, ir::kSharedStart);
    case reserved_smem_offset_end:
    case reserved_smem_offset_cap:
      return imm32(ir::kSharedStart);
    // Cooperative groups keeps its scratch space for large tiles at number 1.
    case reserved_smem_offset_:
      return s.add(s.special(Special::SharedBase), imm32(operand.value * ir::kSharedStart / 2));
    case reserved_smem_offset_begin:
    case pm:  // undefined unless a profiler has set it up
      return imm32(0);
    case pm_64:
    case current_graph_exec:  // zero outside graphs that the device launches
      return imm64(0);
    default:
      s.unsupported(fmt::format("the register {}", row.name));
  }
}

}  // namespace softwarp::ptx::lower
