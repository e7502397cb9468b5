#include "debug/agent/trap_table.h"

#include <algorithm>
#include <utility>

namespace softwarp::debug {
namespace {

using Position = Playback::Position;

uint32_t lane_of(Thread thread, const Position& position) {
  const bool is_here = thread.block == position.block->number() && thread.warp() == position.warp;
  return is_here ? position.lanes & 1U << thread.lane() : 0;
}

constexpr uint32_t kRankSize = 1U << ir::kClusterRankShift;

// A watch's owner has the shared memory, whatever rank the address holds.
std::pair<ir::Space, uint64_t> place_of(const Watch& watch) {
  const uint32_t rank_bits = static_cast<uint32_t>(watch.address) / kRankSize * kRankSize;
  return engine::classify(ir::Space::Generic, watch.address, rank_bits);
}

// Nothing if the bytes are no longer there.
std::string contents(const Watch& watch, const Position& position) {
  try {
    return position.block->read(watch.owner.number, position.pc, watch.address, watch.size);
  } catch (const Error&) {
    return {};
  }
}

// The block whose shared memory an address of the cluster's is in.
std::optional<uint64_t> block_at(uint64_t address, const engine::Block& block) {
  const engine::Launch& launch = block.grid().launch;
  const uint64_t rank = address / kRankSize - 1;
  if (rank >= launch.cluster.count()) return std::nullopt;
  return number_in(triple(launch.grid), triple(block.cluster().block(rank).index()));
}

}  // namespace

void TrapTable::set(const Resume& plan, size_t pc_count) {
  sites_ = plan.sites;
  watches_ = plan.watches;
  has_site_.assign(pc_count, false);
  by_pc_.clear();
  values_.clear();
  touches_.clear();
  for (const Site& site : sites_) {
    for (const uint32_t pc : site.pcs) {
      has_site_.at(pc) = true;
      by_pc_.emplace(pc, &site);
    }
  }
}

void TrapTable::note_values(const Position& next, uint64_t time) {
  if (has_site_at(next.pc)) test_sites(next, time, time);
}

std::vector<Hit> TrapTable::test_sites(const Position& next, uint64_t time, uint64_t& since) {
  std::vector<Hit> hits;
  uint32_t thread = 0;
  const Reader read = [&](uint64_t address, uint64_t size) {
    return next.block->read(thread, next.pc, address, size);
  };
  for (auto [at, end] = by_pc_.equal_range(next.pc); at != end; ++at) {
    const Site& site = *at->second;
    Hit hit{site.id};
    for (const uint32_t lane :
         engine::Lanes(site.is_bound ? lane_of(site.thread, next) : next.lanes)) {
      thread = next.warp * ir::kWarpSize + lane;
      try {
        const uint64_t value = evaluate(site.condition, read);
        if (site.watches_value) {
          const Seen now{value, time};
          const Seen seen = std::exchange(values_.try_emplace(site.id, now).first->second, now);
          if (seen.value == value) continue;
          since = seen.time;
          hit.writes = true;
          hit.earlier = bytes_from(site.condition.type, seen.value);
          hit.later = bytes_from(site.condition.type, value);
        } else if (value == 0) {
          continue;
        }
      } catch (const Error& error) {
        if (site.watches_value) continue;
        hit.error = error.what();
      }
      hit.lanes |= 1U << lane;
    }
    if (hit.lanes != 0) hits.push_back(std::move(hit));
  }
  return hits;
}

void TrapTable::test_watches(const Position& last, const engine::Access& access) {
  const bool writes = access.kind != ir::AccessKind::Read;
  const bool reads = access.kind != ir::AccessKind::Write;
  for (const Watch& watch : watches_) {
    if (!(writes && watch.on_write) && !(reads && watch.on_read)) continue;
    const auto [space, start] = place_of(watch);
    const bool is_in_cluster = space == ir::Space::Shared && access.space == ir::Space::Cluster;
    if (space != access.space && !is_in_cluster) continue;
    uint32_t lanes = space == ir::Space::Local ? lane_of(watch.owner, last) : ir::kAllLanes;
    if (access.space == ir::Space::Shared && watch.owner.block != last.block->number()) lanes = 0;

    Hit hit{.id = watch.id, .writes = writes};
    for (const uint32_t lane : engine::Lanes(lanes & access.mask)) {
      uint64_t address = access.addresses[lane];
      if (is_in_cluster && block_at(address, last.block->block()) != watch.owner.block) continue;
      if (is_in_cluster) address %= kRankSize;
      if (address >= start + watch.size || address + access.size <= start) continue;
      hit.lanes |= 1U << lane;
      // An intrinsic reports a lane at a time.
      auto touch =
          std::ranges::find_if(touches_, [&](auto& one) { return one.first.id == watch.id; });
      if (touch == touches_.end()) {
        hit.earlier = contents(watch, last);
        touch = touches_.emplace(touch, watch, hit);
      }
      touch->second.lanes |= hit.lanes;
    }
  }
}

std::vector<Hit> TrapTable::take_touches(const Position& last) {
  std::vector<Hit> hits;
  for (auto& [watch, hit] : std::exchange(touches_, {})) {
    hit.later = contents(watch, last);
    hits.push_back(std::move(hit));
  }
  return hits;
}

}  // namespace softwarp::debug
