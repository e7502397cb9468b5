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

constexpr uint64_t kSharedWindow = 1 << ir::kClusterRankShift;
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

// Of a copy's two ends, only those on the way from global to shared memory are called so.
Operation operation_of(const StepPlan& plan, Memory memory, ir::AccessKind kind) {
  if (plan.operation != Operation::Copy) return plan.operation;
  if (memory == Memory::Shared)
    return kind == ir::AccessKind::Read ? Operation::Load : Operation::Copy;
  if (kind == ir::AccessKind::Read) return Operation::Copy;
  return kind == ir::AccessKind::Atomic ? Operation::Reduction : Operation::Store;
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

BlockCounter::BlockCounter(LaunchCounter& launch, Tally& tally, bool is_lent, uint64_t block,
                           const Placement& placement, const engine::Registers& registers)
    : launch_(launch),
      plan_(launch.plan()),
      tally_(tally),
      is_lent_(is_lent),
      registers_(registers),
      block_(block),
      placement_(placement) {}

BlockCounter::~BlockCounter() {
  const Path longest = std::ranges::max(warps_, std::less<>(), &Warp::path).path;
  tally_.all_blocks.cycles += longest.cycles;
  tally_.all_blocks.trips += longest.trips;
  tally_.longest_block = std::max(tally_.longest_block, longest);
  if (is_lent_) launch_.give_back(tally_);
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
  if (step.instruction.op == ir::Op::Call &&
      step.instruction.intrinsic == ir::Intrinsic::sample_texture) {
    return;
  }
  if (access.operand < 8 && (plan.uncounted_operands >> access.operand & 1) != 0) return;
  const std::optional<Memory> memory = memory_of(access.space);
  if (access.space == ir::Space::Const) {
    tally_.corrections[plan.place][Counter::ExchangeCycles] +=
        distinct_addresses(access.addresses, access.mask) - 1;
  } else if (memory && step.instruction.op == ir::Op::Call) {
    for (const uint32_t lane : Lanes(access.mask)) {
      pieces_.add({*memory, access.kind, lane, access.size, access.addresses[lane]});
    }
  } else if (memory && plan.is_transposed && access.mask == ir::kAllLanes) {
    count_transposed({step, *memory, access.kind, access.size, access.mask, access.addresses});
  } else if (memory) {
    count({step, *memory, access.kind, access.size * plan.parts, access.mask, access.addresses});
  }
}

// A matrix that lies the other way is moved row by row all the same, and transposed in registers.
// Lane 0 is at the start of its first row, and lane 1 some rows on.
void BlockCounter::count_transposed(const WarpAccess& piece) {
  const uint64_t pitch = (piece.addresses[1] - piece.addresses[0]) / (4 / piece.width);
  std::array<uint64_t, 32> addresses;
  for (uint32_t lane = 0; lane < 32; ++lane)
    addresses[lane] = piece.addresses[0] + lane / 4 * pitch + uint64_t{lane} % 4 * 4;
  count({piece.step, piece.memory, piece.kind, 4, piece.mask, addresses.data()});
}

void BlockCounter::after(const engine::Step& step) {
  const StepPlan& plan = plan_.steps[step.pc];
  const auto count_request = [&](const Pieces::Request& request) {
    count({step, request.memory, request.kind, request.width, request.mask,
           request.addresses.data()});
  };
  while (!pieces_.empty()) {
    if (plan.is_async_copy) {
      count_copy(step);
    } else if (is_bulk(plan.form)) {
      bulk_.clear();
      pieces_.take_bulk(bulk_);
      std::ranges::for_each(bulk_, count_request);
    } else {
      count_request(pieces_.take_request());
    }
  }
}

// The two ends of a cp.async cannot be counted apart.
void BlockCounter::count_copy(const engine::Step& step) {
  const Pieces::Request to = pieces_.take_request();
  const Pieces::Request from = pieces_.empty() ? Pieces::Request{} : pieces_.take_request();
  const bool skips_l1 = plan_.steps[step.pc].skips_l1;
  const CopyCost cost = copy_cost(
      {to.addresses.data(), from.addresses.data(), to.mask, from.mask, to.width, skips_l1});

  const WarpAccess write{step, Memory::Shared, to.kind, to.width, to.mask, to.addresses.data()};
  SiteTally& target = site_of(write);
  const auto [actual, ideal] = cost.wavefronts;
  const uint32_t bytes = to.width * std::popcount(to.mask);
  target.site.traffic.add({1, actual, ideal, actual, ideal, bytes, bytes});
  for (const uint32_t lane : Lanes(to.mask)) {
    const uint64_t offset = to.addresses[lane] % kSharedWindow;
    target.site.extent.add({offset, offset + to.width - 1});
  }
  keep_if_worst(write, target, actual, ideal);

  if (from.mask == 0) return;
  const WarpAccess read{step,     Memory::Global, from.kind,
                        to.width, from.mask,      from.addresses.data()};
  count_cached(read, site_of(read), skips_l1 ? &cost : nullptr);
}

inline SiteTally& BlockCounter::site_of(const WarpAccess& access) {
  const StepPlan& plan = plan_.steps[access.step.pc];
  uint32_t& number =
      tally_.site_numbers[plan.number * Tally::kMemories + static_cast<size_t>(access.memory)];
  if (number == 0) {
    SiteTally& fresh = tally_.sites.emplace_back();
    fresh.pc = access.step.pc;
    fresh.site = {plan.place,   access.memory, operation_of(plan, access.memory, access.kind),
                  access.width, plan.is_float, plan.form};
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
    // Lanes on one word share a wavefront in these, and none pair up.
    const bool is_like_store = plan.is_aggregated || plan.is_increment || plan.form == Form::Rows;
    const Wavefronts exact = shared_wavefronts(access.addresses, access.mask, access.width,
                                               is_like_store ? Operation::Store : plan.operation);
    const Wavefronts modelled =
        modelled_wavefronts(plan, access.addresses, access.mask, access.width, exact);
    last.traffic = {1,
                    exact.actual,
                    exact.ideal,
                    modelled.actual,
                    modelled.ideal,
                    uint64_t{access.width} * std::popcount(access.mask),
                    uint64_t{access.width} * distinct_addresses(access.addresses, access.mask)};
    last.extent = {};
    for (const uint32_t lane : Lanes(access.mask))
      last.extent.add({access.addresses[lane], access.addresses[lane] + access.width - 1});
    last.extent = {last.extent.low - first, last.extent.high - first};
  }
  site.site.extent.add(
      {(first + last.extent.low) % kSharedWindow, (first + last.extent.high) % kSharedWindow});
  site.site.traffic.add(last.traffic);
  keep_if_worst(access, site, last.traffic.units, last.traffic.ideal_units);
}

void BlockCounter::count_cached(const WarpAccess& access, SiteTally& site, const CopyCost* copy) {
  Footprint footprint;  // too large to clear for each request
  if (access.memory == Memory::Global) {
    find_global_footprint(access.addresses, access.mask, access.width, footprint);
  } else {
    find_local_footprint(access.addresses, access.mask, access.width, footprint);
  }
  // L1 looks one line up in a cycle.
  const uint32_t sectors = copy != nullptr ? copy->sectors : footprint.sectors;
  const uint32_t ideal = copy != nullptr ? copy->ideal_sectors : footprint.ideal_sectors;
  site.site.traffic.add({1, sectors, ideal, footprint.count, (footprint.ideal_sectors + 3) / 4,
                         uint64_t{access.width} * std::popcount(access.mask), footprint.bytes,
                         copy != nullptr ? copy->tags : sectors});
  keep_if_worst(access, site, sectors, ideal);
  // Near enough, as most requests go one way through memory.
  const auto [low, high] = std::minmax(footprint.lines[0], footprint.lines[footprint.count - 1]);
  site.site.extent.add({low, high});

  if (is_atomic(site.site.operation)) {
    count_atomic_steps(access, footprint);
    trace(access, footprint, Operation::Atomic);
  } else if (access.kind != ir::AccessKind::Read) {
    trace(access, footprint, Operation::Store);
  } else {
    trace(access, footprint,
          copy != nullptr || is_bulk(site.site.form) ? Operation::Copy : Operation::Load);
  }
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
  const auto [wave, slot, sm, l1, l2] = placement_;
  if (l2 == nullptr) return;
  Warp& warp = warps_[access.step.warp];
  if (warp.burst % kLongestBurst == 0) ++warp.round;
  const uint64_t time = touch_time(wave, warp.round);
  const auto turn =
      static_cast<uint16_t>(access.step.warp * kLongestBurst + warp.burst++ % kLongestBurst);
  const uint64_t base =
      access.memory == Memory::Local
          ? kLocalLines + (uint64_t{slot} * 32 + access.step.warp) * kLocalLinesOfWarp
          : 0;

  const uint8_t sm_level = l1_level(sm, time);
  if (l1 != nullptr && sm_level >= l1->level()) {
    for (uint32_t i = 0; i < footprint.count; ++i) {
      tally_.l1_touches.push_back(
          {time, base + footprint.lines[i], sm, turn, footprint.masks[i], operation, 0, sm_level});
    }
  }
  const uint32_t limit = l2_rank_limit(l2->level());
  const uint32_t written =
      operation == Operation::Store ? std::popcount(access.mask) * access.width : 0;
  for (uint32_t i = 0, count = footprint.count; i < count; ++i) {
    const uint64_t line = base + footprint.lines[i];
    if (l2_rank(line) >= limit) continue;
    const uint8_t sectors = footprint.masks[i];
    const uint8_t bytes =
        std::min(written * std::popcount(sectors) / footprint.sectors, kLineBytes);
    tally_.l2_touches.push_back(
        {time, line, slot, turn, sectors, operation, bytes, l2_level(line)});
  }
  if (tally_.l1_touches.size() >= kTouchesPerBatch) l1->take(tally_.l1_touches);
  if (tally_.l2_touches.size() >= kTouchesPerBatch) l2->take(tally_.l2_touches);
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
