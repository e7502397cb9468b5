#include "profile/count/block_counter.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "ir/intrinsic.h"
#include "ir/tensor_memory/product.h"
#include "profile/count/cost.h"

namespace softwarp::profile {
namespace {

using engine::Lanes;

constexpr uint32_t kWidestPiece = 16;
// A warp makes the requests of a basic block together, up to this many.
constexpr uint32_t kLongestBurst = 16;
constexpr size_t kTouchesPerBatch = 2048;
// One slice of L2 serves a run of this many lines, and takes this long to update a sector.
constexpr uint64_t kLinesPerSlice = 4;
constexpr uint64_t kIntegerUpdateHalfCycles = 3;
constexpr uint64_t kFloatUpdateHalfCycles = 7;
constexpr uint64_t kLocalLinesOfWarp = (1 << 17) + 17;  // odd, so that samples take from all warps
constexpr uint64_t kLocalLines = uint64_t{1} << 56;     // above every global line

std::optional<Memory> memory_of(ir::Space space) {
  switch (space) {
    case ir::Space::Global:
      return Memory::Global;
    case ir::Space::Shared:
    case ir::Space::Cluster:
      return Memory::Shared;
    case ir::Space::Local:
      return Memory::Local;
    default:
      return std::nullopt;
  }
}

// If ptxas joins this load to its neighbours, the first of them pays for all.
Wavefronts modelled_wavefronts(const StepPlan& plan, const uint64_t* addresses, uint32_t mask,
                               uint32_t width, Wavefronts alone) {
  if (plan.merged == 1) return alone;
  const uint32_t merged_width = plan.merged * width;
  for (const uint32_t lane : Lanes(mask)) {
    if ((addresses[lane] & (merged_width - 1)) != uint64_t{plan.merged_position} * width) {
      return alone;
    }
  }
  if (plan.merged_position != 0) return {};
  return shared_wavefronts(addresses, mask, merged_width, Operation::Load);
}

}  // namespace

BlockCounter::BlockCounter(LaunchCounter& launch, Tally& tally, uint64_t block,
                           const engine::Registers& registers)
    : launch_(launch),
      plan_(launch.plan()),
      tally_(tally),
      registers_(registers),
      block_(block),
      wave_(block / launch.slots_),
      slot_(block % launch.slots_),
      sm_(slot_ % launch.sizes_.sms) {}

BlockCounter::~BlockCounter() {
  const Path longest = std::ranges::max(warps_, std::less<>(), &Warp::path).path;
  tally_.all_blocks.cycles += longest.cycles;
  tally_.all_blocks.trips += longest.trips;
  tally_.longest_block = std::max(tally_.longest_block, longest);
  launch_.give_back(tally_);
}

void BlockCounter::enter(uint32_t basic_block, uint32_t warp, uint32_t mask) {
  Visits& visits = tally_.visits[basic_block];
  ++visits.warps;
  visits.lanes += std::popcount(mask);

  const BlockPlan& block = plan_.blocks[basic_block];
  Warp& state = warps_[warp];
  state.burst = 0;
  state.path.cycles += block.path.cycles;
  const uint64_t trips = state.has_pending_load ? block.trips_after_load : block.path.trips;
  state.path.trips += trips;
  state.has_pending_load = (state.has_pending_load && trips == 0) || block.leaves_load_pending;
}

void BlockCounter::before(const engine::Step& step) {
  const ir::Instruction& in = step.instruction;
  if (in.op == ir::Op::Call && in.intrinsic == ir::Intrinsic::tensor_product) {
    const auto* descriptors =
        static_cast<const uint32_t*>(registers_.lanes(step.warp, in.operands[ir::kDescriptor]));
    for (const uint32_t lane : Lanes(step.mask))
      tally_.corrections[plan_.steps[step.pc].place].add(work_of(in, descriptors[lane]));
  }
  const std::optional<Counter> operation = plan_.guarded[step.instruction.origin];
  if (!operation) return;
  const void* guard = registers_.lanes(step.warp, step.instruction.operands[0]);
  tally_.corrections[plan_.steps[step.pc].place][*operation] -=
      std::popcount(step.mask & ~*static_cast<const uint32_t*>(guard));
}

void BlockCounter::branch(const engine::Step& step, uint32_t taken) {
  taken &= step.mask;
  if (taken == 0 || taken == step.mask) return;
  const StepPlan& plan = plan_.steps[step.pc];
  if (plan.is_counted) ++tally_.corrections[plan.place][Counter::DivergentBranches];
}

void BlockCounter::barrier_meeting(uint32_t /*number*/, std::span<const engine::Step> steps) {
  Warp last;
  for (const engine::Step& step : steps) {
    last.path = std::max(last.path, warps_[step.warp].path);
    last.round = std::max(last.round, warps_[step.warp].round);
  }
  for (const engine::Step& step : steps) {
    warps_[step.warp].path = last.path;
    warps_[step.warp].round = last.round;
    warps_[step.warp].burst = 0;
  }
}

void BlockCounter::access(const engine::Step& step, const engine::Access& access) {
  const StepPlan& plan = plan_.steps[step.pc];
  if (!plan.is_counted || access.mask == 0 || access.size == 0) return;
  if (access.operand < 8 && (plan.uncounted_operands >> access.operand & 1) != 0) return;
  const std::optional<Memory> memory = memory_of(access.space);
  const bool writes = access.kind != engine::AccessKind::Read;
  if (access.space == ir::Space::Const) {
    tally_.corrections[plan.place][Counter::ExchangeCycles] +=
        distinct_addresses(access.addresses, access.mask) - 1;
  } else if (memory && step.instruction.op == ir::Op::Call) {
    for (const uint32_t lane : Lanes(access.mask)) {
      add_piece({*memory, writes, lane, access.size, access.addresses[lane]});
    }
  } else if (memory) {
    count({step, *memory, writes, access.size * plan.parts, access.mask, access.addresses});
  }
}

// Joins the elements that a lane moves one after another.
void BlockCounter::add_piece(const Piece& piece) {
  pieces_.push_back(piece);
  while (pieces_.size() > 1) {
    Piece& before = pieces_[pieces_.size() - 2];
    const Piece& last = pieces_.back();
    if (before.lane != last.lane || before.memory != last.memory || before.size != last.size ||
        before.size >= kWidestPiece || before.address % (uint64_t{2} * before.size) != 0 ||
        before.address + before.size != last.address) {
      return;
    }
    before.size *= 2;
    pieces_.pop_back();
  }
}

// In each memory, the n-th pieces of the lanes make the n-th request.
void BlockCounter::after(const engine::Step& step) {
  if (pieces_.empty()) return;
  while (plan_.steps[step.pc].is_bulk && !pieces_.empty())
    count_bulk(step, pieces_[0].memory, pieces_[0].writes);
  while (!pieces_.empty()) {
    std::array<uint64_t, 32> addresses{};
    WarpAccess request{step, pieces_[0].memory, pieces_[0].writes, 0, 0, addresses.data()};
    std::erase_if(pieces_, [&](const Piece& piece) {
      if (piece.memory != request.memory || (request.mask >> piece.lane & 1) != 0) return false;
      request.mask |= 1U << piece.lane;
      request.width = std::max(request.width, std::bit_ceil(piece.size));
      addresses[piece.lane] = piece.address;
      return true;
    });
    count(request);
  }
}

// A bulk copy moves its bytes as a warp's widest accesses would.
void BlockCounter::count_bulk(const engine::Step& step, Memory memory, bool writes) {
  std::array<uint64_t, 32> addresses{};
  uint32_t lanes = 0;
  const auto request = [&] {
    count({step, memory, writes, kWidestPiece, ~0U >> (32 - lanes), addresses.data()});
    lanes = 0;
  };
  uint64_t last = ~uint64_t{0};
  std::erase_if(pieces_, [&](const Piece& piece) {
    if (piece.memory != memory || piece.writes != writes) return false;
    for (uint64_t unit = piece.address / kWidestPiece * kWidestPiece;
         unit < piece.address + piece.size; unit += kWidestPiece) {
      if (std::exchange(last, unit) == unit) continue;
      addresses[lanes++] = unit;
      if (lanes == 32) request();
    }
    return true;
  });
  if (lanes != 0) request();
}

inline SiteTally& BlockCounter::site_of(const WarpAccess& access) {
  const StepPlan& plan = plan_.steps[access.step.pc];
  uint32_t& number =
      tally_.site_numbers[plan.number * Tally::kMemories + static_cast<size_t>(access.memory)];
  if (number == 0) {
    SiteTally& fresh = tally_.sites.emplace_back();
    fresh.pc = access.step.pc;
    const bool is_store =
        plan.operation == Operation::Copy && access.writes && access.memory == Memory::Global;
    fresh.site = {plan.place, access.memory, is_store ? Operation::Store : plan.operation,
                  access.width, plan.is_float};
    number = tally_.sites.size();
  }
  return tally_.sites[number - 1];
}

void BlockCounter::count(const WarpAccess& access) {
  if (access.memory == Memory::Local && !launch_.measurement_.shape.has_stack) return;
  if (access.memory == Memory::Shared) {
    count_shared(access, site_of(access));
  } else {
    count_cached(access, site_of(access));
  }
}

void BlockCounter::count_shared(const WarpAccess& access, SiteTally& site) {
  SharedPattern& last = site.last;
  const uint64_t first = access.addresses[std::countr_zero(access.mask)];
  const StepPlan& plan = plan_.steps[access.step.pc];
  const auto alignment = static_cast<uint32_t>(first & (plan.merged > 1 ? 15 : 3));
  uint64_t changes = (last.mask ^ access.mask) | (last.alignment ^ alignment);
  for (uint32_t lane = 0; lane < 32; ++lane) {
    changes |= (access.addresses[lane] - first) ^ last.distances[lane];
  }
  if (changes != 0) {
    for (uint32_t lane = 0; lane < 32; ++lane)
      last.distances[lane] = access.addresses[lane] - first;
    last.mask = access.mask;
    last.alignment = alignment;
    const Wavefronts exact = shared_wavefronts(
        access.addresses, access.mask, access.width,
        plan.is_aggregated || plan.is_increment ? Operation::Store : plan.operation);
    const Wavefronts modelled =
        modelled_wavefronts(plan, access.addresses, access.mask, access.width, exact);
    last.traffic = {1, exact.actual, exact.ideal, modelled.actual, modelled.ideal};
  }
  site.site.traffic.add(last.traffic);
  keep_if_worst(access, site, last.traffic.units, last.traffic.ideal_units);
}

void BlockCounter::count_cached(const WarpAccess& access, SiteTally& site) {
  Footprint footprint;  // too large to clear for each request
  if (access.memory == Memory::Global) {
    find_global_footprint(access.addresses, access.mask, access.width, footprint);
  } else {
    find_local_footprint(access.addresses, access.mask, access.width, footprint);
  }
  // L1 looks one line up in a cycle.
  site.site.traffic.add({1, footprint.sectors, footprint.ideal_sectors, footprint.count,
                         (footprint.ideal_sectors + 3) / 4});
  keep_if_worst(access, site, footprint.sectors, footprint.ideal_sectors);

  Demand& demand = tally_.demand;
  if (is_atomic(site.site.operation)) {
    count_atomic_steps(access, footprint);
    trace(access, footprint, Operation::Atomic);
  } else {
    trace(access, footprint, access.writes ? Operation::Store : Operation::Load);
  }
  const bool reads_only = !access.writes && !is_atomic(site.site.operation);
  (reads_only ? demand.load_sectors : demand.write_sectors) += footprint.sectors;
  (reads_only ? demand.load_lines : demand.write_lines) += footprint.count;
}

// L2 updates a sector at a time, and lanes with the same address take turns.
void BlockCounter::count_atomic_steps(const WarpAccess& access, const Footprint& footprint) {
  const StepPlan& plan = plan_.steps[access.step.pc];
  tally_.atomic_half_cycles.resize(Tally::kAtomicBuckets);
  const uint32_t distinct = distinct_addresses(access.addresses, access.mask);
  const uint32_t lanes = plan.is_aggregated ? distinct : std::popcount(access.mask);
  const uint32_t turns = (lanes + distinct / 2) / distinct;
  for (uint32_t i = 0; i < footprint.count; ++i) {
    tally_.atomic_half_cycles[footprint.lines[i] / kLinesPerSlice % Tally::kAtomicBuckets] +=
        (plan.is_float ? kFloatUpdateHalfCycles : kIntegerUpdateHalfCycles) * turns *
        std::popcount(footprint.masks[i]);
  }
}

void BlockCounter::trace(const WarpAccess& access, const Footprint& footprint,
                         Operation operation) {
  Warp& warp = warps_[access.step.warp];
  if (warp.burst % kLongestBurst == 0) ++warp.round;
  const uint64_t time = touch_time(wave_, warp.round);
  const auto turn =
      static_cast<uint16_t>(access.step.warp * kLongestBurst + warp.burst++ % kLongestBurst);
  const uint64_t base =
      access.memory == Memory::Local
          ? kLocalLines + (uint64_t{slot_} * 32 + access.step.warp) * kLocalLinesOfWarp
          : 0;

  const uint8_t sm_level = l1_level(sm_, time);
  if (sm_level >= launch_.l1_sample_.level()) {
    for (uint32_t i = 0; i < footprint.count; ++i) {
      tally_.l1_touches.push_back(
          {time, base + footprint.lines[i], sm_, turn, footprint.masks[i], operation, 0, sm_level});
    }
  }
  const uint32_t limit = l2_rank_limit(launch_.l2_sample_.level());
  const uint32_t written =
      operation == Operation::Store ? std::popcount(access.mask) * access.width : 0;
  for (uint32_t i = 0, count = footprint.count; i < count; ++i) {
    const uint64_t line = base + footprint.lines[i];
    if (l2_rank(line) >= limit) continue;
    const uint8_t sectors = footprint.masks[i];
    const uint8_t bytes =
        std::min(written * std::popcount(sectors) / footprint.sectors, kLineBytes);
    tally_.l2_touches.push_back(
        {time, line, slot_, turn, sectors, operation, bytes, l2_level(line)});
  }
  if (tally_.l1_touches.size() >= kTouchesPerBatch) launch_.l1_sample_.take(tally_.l1_touches);
  if (tally_.l2_touches.size() >= kTouchesPerBatch) launch_.l2_sample_.take(tally_.l2_touches);
}

void BlockCounter::keep_if_worst(const WarpAccess& access, SiteTally& site, uint32_t units,
                                 uint32_t ideal) {
  if (!site.is_outdone_by(units, ideal, block_)) return;
  site.worst_block = block_;
  Request& worst = site.site.worst;
  worst = {access.mask, units, ideal};
  uint64_t least = UINT64_MAX;
  for (const uint32_t lane : Lanes(access.mask)) {
    const uint64_t address = access.addresses[lane];
    worst.offsets[lane] =
        access.memory == Memory::Local ? address / 4 * kLineBytes + uint64_t{lane} * 4 : address;
    least = std::min(least, worst.offsets[lane]);
  }
  for (const uint32_t lane : Lanes(access.mask)) {
    worst.offsets[lane] -= least / kLineBytes * kLineBytes;
  }
}

}  // namespace softwarp::profile
