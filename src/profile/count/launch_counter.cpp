#include "profile/count/launch_counter.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>

#include "profile/count/block_counter.h"

namespace softwarp::profile {

namespace {

// Replaying a touch takes about as long as interpreting a request, so a sample has no more touches
// than the launch has requests, within these limits.
constexpr size_t kLeastSample = 1 << 12;
constexpr size_t kMostForL1 = 1 << 16;
constexpr size_t kMostForL2 = 1 << 17;

// A large grid will be sampled anyway, and need not start with everything.
uint8_t first_level(uint64_t count, uint64_t enough) {
  return count < 4 * enough ? 0 : std::min<int>(std::bit_width(count / enough), 5);
}

}  // namespace

LaunchCounter::LaunchCounter(const Machine& machine, const Shape& shape)
    : l1_sample_(kMostForL1, first_level(shape.blocks(), 16)),
      l2_sample_(kMostForL2, first_level(shape.blocks() * shape.warps_per_block(), 256)) {
  measurement_.shape = shape;
  const arch::Occupancy occupancy = arch::occupancy(*machine.architecture, shape.resources);
  sizes_ = {static_cast<uint32_t>(machine.sms), machine.l1_bytes(occupancy), machine.l2_bytes};
  slots_ = uint64_t{sizes_.sms} * std::max(occupancy.blocks, 1);
}

void LaunchCounter::begin(const engine::Launch& /*launch*/, const ir::Kernel& kernel) {
  plan_ = plan_for(kernel);
}

// An intrinsic reports its accesses lane by lane, and its end completes the requests.
bool LaunchCounter::watches(const ir::Instruction& instruction) const {
  return instruction.op == ir::Op::Call ||
         (instruction.op == ir::Op::Select && plan_->guarded[instruction.origin]);
}

std::unique_ptr<engine::BlockObserver> LaunchCounter::begin_block(
    engine::Dim3 index, const engine::Registers& registers) {
  const auto& grid = measurement_.shape.grid;
  const uint64_t block = (uint64_t{index.z} * grid[1] + index.y) * grid[0] + index.x;
  Tally* tally = nullptr;
  {
    const std::scoped_lock lock(mutex_);
    block_began(begun_++);
    if (idle_.empty()) {
      tally = tallies_.emplace_back(std::make_unique<Tally>(*plan_)).get();
    } else {
      tally = idle_.back();
      idle_.pop_back();
    }
  }
  return std::make_unique<BlockCounter>(*this, *tally, block, registers);
}

void LaunchCounter::give_back(Tally& tally) {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(&tally);
}

void LaunchCounter::end(const std::optional<engine::Fault>& fault) {
  measurement_.failed = fault.has_value();
  add_up_lines();
  add_up_sites();
  Demand demand;
  std::vector<uint64_t> atomic_half_cycles;
  for (const auto& tally : tallies_) {
    demand.load_sectors += tally->demand.load_sectors;
    demand.load_lines += tally->demand.load_lines;
    demand.write_sectors += tally->demand.write_sectors;
    demand.write_lines += tally->demand.write_lines;
    measurement_.all_blocks.cycles += tally->all_blocks.cycles;
    measurement_.all_blocks.trips += tally->all_blocks.trips;
    measurement_.longest_block = std::max(measurement_.longest_block, tally->longest_block);
    l1_sample_.take(tally->l1_touches);
    l2_sample_.take(tally->l2_touches);
    atomic_half_cycles.resize(
        std::max(atomic_half_cycles.size(), tally->atomic_half_cycles.size()));
    for (size_t i = 0; i < tally->atomic_half_cycles.size(); ++i)
      atomic_half_cycles[i] += tally->atomic_half_cycles[i];
  }
  if (!atomic_half_cycles.empty())
    measurement_.atomic_cycles = std::ranges::max(atomic_half_cycles) / 2;
  const uint64_t requests =
      measurement_.traffic(Memory::Global).requests + measurement_.traffic(Memory::Local).requests;
  l1_sample_.thin_to(std::max(requests, kLeastSample));
  l2_sample_.thin_to(std::max(requests, kLeastSample));
  measurement_.caches = replay(l1_sample_, l2_sample_, sizes_, demand);
}

void LaunchCounter::add_up_lines() {
  std::vector<LineCounts>& lines = measurement_.lines;
  lines.resize(plan_->kernel.places.size());
  for (size_t block = 0; block < plan_->blocks.size(); ++block) {
    Visits visits;
    for (const auto& tally : tallies_) {
      visits.warps += tally->visits[block].warps;
      visits.lanes += tally->visits[block].lanes;
    }
    if (visits.warps == 0) continue;
    for (const LineCost& cost : plan_->blocks[block].lines) {
      lines[cost.place].counts.add(cost.per_warp, visits.warps);
      lines[cost.place].counts.add(cost.per_lane, visits.lanes);
    }
  }
  for (uint32_t place = 0; place < lines.size(); ++place) {
    lines[place].place = place;
    for (const auto& tally : tallies_) lines[place].counts.add(tally->corrections[place]);
  }
  std::erase_if(lines,
                [](const LineCounts& line) { return line.counts.values == Counts().values; });
}

// The copies that unrolling and inlining made of an access become one site again.
void LaunchCounter::add_up_sites() {
  std::vector<const SiteTally*> all;
  for (const auto& tally : tallies_) {
    for (const SiteTally& site : tally->sites) all.push_back(&site);
  }
  std::ranges::sort(all, {}, &SiteTally::pc);
  std::map<std::tuple<uint32_t, Memory, Operation, uint32_t>, SiteTally> merged;
  for (const SiteTally* part : all) {
    const Site& site = part->site;
    const auto [entry, is_new] =
        merged.try_emplace({site.place, site.memory, site.operation, site.width}, *part);
    if (is_new) continue;
    SiteTally& whole = entry->second;
    whole.site.traffic.add(site.traffic);
    if (whole.is_outdone_by(site.worst.units, site.worst.ideal_units, part->worst_block)) {
      whole.site.worst = site.worst;
      whole.worst_block = part->worst_block;
    }
  }
  measurement_.sites.reserve(merged.size());
  for (const auto& [key, whole] : merged) measurement_.sites.push_back(whole.site);
}

}  // namespace softwarp::profile
