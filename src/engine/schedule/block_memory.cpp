#include "engine/schedule/block_memory.h"

#include <tuple>

namespace softwarp::engine {
namespace {

using enum ir::Space;

constexpr uint32_t kSharedGranule = 128;
constexpr uint32_t kRankMask = ~0U << ir::kClusterRankShift;

constexpr uint32_t round_up(uint32_t size, uint32_t unit) {
  return (size + unit - 1) / unit * unit;
}

bool holds(const Span& span, uint64_t address, uint32_t size) {
  return address - span.begin < span.size && size <= span.size - (address - span.begin);
}

Span span_of(std::span<const std::byte> bytes) {
  return {0, bytes.size(), const_cast<std::byte*>(bytes.data())};
}

}  // namespace

std::pair<ir::Space, uint64_t> classify(ir::Space space, uint64_t address, uint32_t shared_base) {
  if (space == Generic && address >> 32 == ir::window_of(Shared) >> 32) {
    const auto ranked = static_cast<uint32_t>(address);
    if ((ranked & kRankMask) == shared_base) return {Shared, ranked - shared_base};
    // No cluster has the last rank, which must not pass for the block's own.
    return {Cluster, ranked >= kRankMask ? ranked : ranked - kRankMask};
  }
  if (space == Generic) space = address >> 32 == ir::window_of(Local) >> 32 ? Local : Global;
  // On the GPU, constants and parameters lie in global memory, and compilers rely on it.
  for (const ir::Space window : {Const, Param})
    if (space == Global && address >> 32 == ir::window_of(window) >> 32) space = window;
  if (space == Global) return {space, address};
  const auto offset = static_cast<uint32_t>(address);
  return {space == Cluster && !(offset & kRankMask) ? Shared : space, offset};
}

void BlockMemory::configure(const Launch& launch, const ir::Kernel& kernel, BlockState& state,
                            std::span<const BlockState* const> cluster, uint32_t rank) {
  launch_ = &launch;
  cluster_ = cluster;
  shared_base_ = kernel.has_ranked_addresses ? rank << ir::kClusterRankShift : 0;
  state.specials[static_cast<size_t>(ir::Special::SharedBase)] = shared_base_;
  for (auto& spans : recent_spans_) spans[0] = spans[1] = {};

  state.shared_size = round_up(
      ir::kSharedStart + kernel.static_shared_size + launch.dynamic_shared_size, kSharedGranule);
  state.shared = shared_.reserve(state.shared_size + 2 * kSharedMargin) + kSharedMargin;
  shared_span_ = {0, state.shared_size, state.shared};
  state.local_size = local_size_ = round_up(
      kernel.local_size + (kernel.has_dynamic_stack ? launch.stack_size : 0), kStackGranule);
  state.local = local_.reserve(size_t{local_size_} * round_up(launch.block.count(), ir::kWarpSize));
  state.parameters = launch.parameters.data();
  state.parameters_size = launch.parameters.size();
  state.constants = launch.constants.data();
  state.constants_size = launch.constants.size();
  state.variables = launch.variables.data();
}

Span BlockMemory::global_span(uint64_t address, bool for_writing) {
  auto& recent = recent_spans_[for_writing];
  if (holds(recent[0], address, 1)) return recent[0];
  std::swap(recent[0], recent[1]);
  if (!holds(recent[0], address, 1)) recent[0] = launch_->memory->find(address, for_writing);
  return recent[0];
}

Span BlockMemory::span_around(ir::Space space, uint64_t address, bool for_writing) {
  switch (space) {
    case Generic: {
      const auto [real_space, real_address] = classify(space, address, shared_base_);
      Span span = span_around(real_space, real_address, for_writing);
      span.begin += address - real_address;
      return span;
    }
    case Global:
      return global_span(address, for_writing);
    case Shared:
      return shared_span_;
    case Cluster: {
      const uint32_t tag = static_cast<uint32_t>(address) >> ir::kClusterRankShift;
      if (tag == 0 || tag > cluster_.size()) return shared_span_;
      return {address & kRankMask, shared_span_.size, cluster_[tag - 1]->shared};
    }
    case Const:
      return for_writing ? Span() : span_of(launch_->constants);
    case Param:
      return for_writing ? Span() : span_of(launch_->parameters);
    case Local:
      break;
  }
  return {};
}

std::byte* BlockMemory::local_line(uint32_t warp, uint32_t offset, uint32_t size) const {
  if (!holds({0, local_size_}, offset, size) || offset % size != 0) return nullptr;
  return local_.data() + size_t{warp} * local_size_ * ir::kWarpSize + local_position(0, offset);
}

BlockMemory::Target BlockMemory::locate(uint32_t thread, ir::Space space, uint64_t address,
                                        uint32_t size, uint32_t alignment, AccessKind kind) {
  std::tie(space, address) = classify(space, address, shared_base_);
  if (address & (alignment - 1)) return {nullptr, space, FaultKind::MisalignedAddress};
  if (space == Local) {
    if (kind == AccessKind::Atomic) return {nullptr, space, FaultKind::InvalidAddressSpace};
    if (!holds({0, local_size_}, address, size)) return {nullptr, space};
    return {
        local_line(thread / ir::kWarpSize, address, 1) + local_position(thread % ir::kWarpSize, 0),
        space};
  }
  const Span span = span_around(space, address, kind != AccessKind::Read);
  return {holds(span, address, size) ? span.host + (address - span.begin) : nullptr, space};
}

}  // namespace softwarp::engine
