// From a thread's address to the host's, or to the GPU's error.
#include <fmt/core.h>

#include "engine/schedule/block.h"
#include "engine/schedule/grid.h"
#include "ir/op_table.h"

namespace softwarp::engine {
namespace {

using enum ir::Space;

constexpr uint32_t kRankMask = ~0U << ir::kClusterRankShift;

bool holds(const Span& span, uint64_t address, uint32_t size) {
  return address - span.begin < span.size && size <= span.size - (address - span.begin);
}

Span span_of(std::span<const std::byte> bytes) {
  return {0, bytes.size(), const_cast<std::byte*>(bytes.data())};
}

}  // namespace

std::pair<ir::Space, uint64_t> classify(ir::Space space, uint64_t address) {
  if (space == Generic) {
    space = Global;
    for (const ir::Space window : {ir::Space::Cluster, Local, Const, Param})
      if (address >> 32 == ir::window_of(window) >> 32) space = window;
  }
  // On the GPU, constants and parameters lie in global memory, and compilers rely on it.
  for (const ir::Space window : {Const, Param})
    if (space == Global && address >> 32 == ir::window_of(window) >> 32) space = window;
  if (space == Global) return {space, address};
  const auto offset = static_cast<uint32_t>(address);
  return {space == ir::Space::Cluster && !(offset & kRankMask) ? Shared : space, offset};
}

Span Block::global_span(uint64_t address, bool for_writing) {
  auto& recent = recent_spans_[for_writing];
  if (holds(recent[0], address, 1)) return recent[0];
  std::swap(recent[0], recent[1]);
  if (!holds(recent[0], address, 1)) recent[0] = grid_->launch.memory->find(address, for_writing);
  return recent[0];
}

Span Block::span_around(ir::Space space, uint64_t address, bool for_writing) {
  switch (space) {
    case Generic: {
      space = classify(space, address).first;
      Span span = span_around(space, address, for_writing);
      span.begin += ir::window_of(space);
      return span;
    }
    case Global:
      return global_span(address, for_writing);
    case Shared:
    case ir::Space::Cluster:
      return {0, link_.state.shared_size, link_.state.shared};
    case Const:
      return for_writing ? Span() : span_of(grid_->launch.constants);
    case Param:
      return for_writing ? Span() : span_of(grid_->launch.parameters);
    case Local:
      break;
  }
  return {};
}

std::byte* Block::local_line(uint32_t warp, uint32_t offset, uint32_t size) const {
  const BlockState& state = link_.state;
  if (!holds({0, state.local_size}, offset, size) || offset % size != 0) return nullptr;
  return state.local + size_t{warp} * state.local_size * ir::kWarpSize + local_position(0, offset);
}

Block::Target Block::resolve(Site site, ir::Space space, uint64_t address, uint32_t size,
                             uint32_t alignment, AccessKind kind) {
  std::tie(space, address) = classify(space, address);
  const auto refuse = [&](FaultKind fault_kind, std::string_view what) {
    constexpr std::string_view kVerbs[] = {"read", "write", "atomic operation"};
    fault(fault_kind, site,
          fmt::format("{}: a {}-byte {} at {:#x} in {} memory", what, size,
                      kVerbs[static_cast<size_t>(kind)], address, ir::name_of(space)));
  };
  if (address & (alignment - 1)) refuse(FaultKind::MisalignedAddress, "misaligned address");
  if (space == Local) {
    if (kind == AccessKind::Atomic) refuse(FaultKind::InvalidAddressSpace, "wrong address space");
    if (!holds({0, link_.state.local_size}, address, size))
      refuse(FaultKind::IllegalAddress, "illegal address");
    return {local_line(site.warp, address, 1) + size_t{site.lane} * 4, space};
  }
  Span span = span_around(space, address, kind != AccessKind::Read);
  if (const uint32_t rank = address >> ir::kClusterRankShift;
      rank > 0 && (space == ir::Space::Cluster || (space == Shared && rank - 1 == rank_))) {
    const Block* other = cluster_->block(rank - 1);
    span = other ? Span{address & kRankMask, span.size, other->link_.state.shared} : Span();
  }
  if (!holds(span, address, size)) refuse(FaultKind::IllegalAddress, "illegal address");
  return {span.host + (address - span.begin), space};
}

void Block::report_access(const interp::Code& code, const interp::Frame& frame) {
  const ir::Instruction& in = *code.instruction;
  const std::byte* operand = frame.at(code.operands[0]);
  uint64_t addresses[ir::kWarpSize];
  const int64_t offset = in.offset;
  if (in.operands[0].width == ir::Width::B64)
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      addresses[lane] = reinterpret_cast<const uint64_t*>(operand)[lane] + offset;
  else
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      addresses[lane] =
          static_cast<uint32_t>(reinterpret_cast<const uint32_t*>(operand)[lane] + offset);

  uint32_t masks[static_cast<size_t>(Param) + 1] = {};
  const auto is_all_global = [&] {
    uint64_t in_windows = 0;
    for (const uint64_t address : addresses)
      in_windows |= uint64_t{address >> 35 == ir::window_of(Shared) >> 35};
    return in_windows == 0;
  };
  if (in.space != Generic && in.space != Global && in.space != ir::Space::Cluster)
    masks[static_cast<size_t>(in.space)] = frame.mask;
  else if (in.space != ir::Space::Cluster && is_all_global())
    masks[static_cast<size_t>(Global)] = frame.mask;
  else
    for (const uint32_t lane : Lanes(frame.mask)) {
      const auto [space, address] = classify(in.space, addresses[lane]);
      addresses[lane] = address;
      masks[static_cast<size_t>(space)] |= 1U << lane;
    }
  for (size_t space = 0; space < std::size(masks); ++space)
    if (masks[space])
      observer_->access({in, code.pc, frame.warp, frame.mask},
                        {static_cast<ir::Space>(space), access_kind(in.op), ir::access_size(in),
                         masks[space], addresses});
}

}  // namespace softwarp::engine
