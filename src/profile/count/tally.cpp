#include "profile/count/tally.h"

#include <tuple>

namespace softwarp::profile {
namespace {

auto key_of(const Site& site) {
  return std::tuple(site.place, site.memory, site.operation, site.width, site.form);
}

std::vector<LineCounts> add_up_lines(const Plan& plan,
                                     std::span<const std::unique_ptr<Tally>> tallies) {
  std::vector<LineCounts> lines(plan.kernel.places.size());
  for (size_t block = 0; block < plan.blocks.size(); ++block) {
    Visits visits;
    for (const auto& tally : tallies) {
      visits.warps += tally->visits[block].warps;
      visits.lanes += tally->visits[block].lanes;
    }
    if (visits.warps == 0) continue;
    for (const LineCost& cost : plan.blocks[block].lines) {
      lines[cost.place].counts.add(cost.per_warp, visits.warps);
      lines[cost.place].counts.add(cost.per_lane, visits.lanes);
    }
  }
  for (uint32_t place = 0; place < lines.size(); ++place) {
    lines[place].place = place;
    for (const auto& tally : tallies) lines[place].counts.add(tally->corrections[place]);
  }
  std::erase_if(lines,
                [](const LineCounts& line) { return line.counts.values == Counts().values; });
  return lines;
}

// `sites` stays in order. Of requests that are equally bad, the first to come is kept.
void add_site(std::vector<Site>& sites, const Site& part, uint64_t times) {
  auto site = std::ranges::lower_bound(sites, key_of(part), {}, key_of);
  if (site == sites.end() || key_of(*site) != key_of(part)) {
    site = sites.insert(site, part);
    site->traffic = {};
    site->extent = {};
  }
  site->traffic.add(part.traffic, times);
  if (part.memory == Memory::Shared) site->extent.add(part.extent);
  if (part.worst.is_worse_than(site->worst)) site->worst = part.worst;
}

}  // namespace

Measurement add_up(const Plan& plan, std::span<const std::unique_ptr<Tally>> tallies) {
  Measurement sum{.lines = add_up_lines(plan, tallies)};
  std::vector<const SiteTally*> sites;
  for (const auto& tally : tallies) {
    for (const SiteTally& site : tally->sites) sites.push_back(&site);
    sum.all_blocks.cycles += tally->all_blocks.cycles;
    sum.all_blocks.trips += tally->all_blocks.trips;
    sum.longest_block = std::max(sum.longest_block, tally->longest_block);
  }
  // The copies that unrolling and inlining made of an access become one site again.
  std::ranges::sort(sites, {}, [](const SiteTally* site) {
    return std::tuple(key_of(site->site), site->worst_block, site->pc);
  });
  for (const SiteTally* site : sites) add_site(sum.sites, site->site, 1);
  return sum;
}

void add_atomics(std::vector<uint64_t>& half_cycles, const Tally& tally) {
  half_cycles.resize(std::max(half_cycles.size(), tally.atomic_half_cycles.size()));
  for (size_t i = 0; i < tally.atomic_half_cycles.size(); ++i)
    half_cycles[i] += tally.atomic_half_cycles[i];
}

void add_counts(Measurement& sum, const Measurement& part, uint64_t times) {
  for (const LineCounts& counted : part.lines) {
    auto line = std::ranges::lower_bound(sum.lines, counted.place, {}, &LineCounts::place);
    if (line == sum.lines.end() || line->place != counted.place)
      line = sum.lines.insert(line, {counted.place});
    line->counts.add(counted.counts, times);
  }
  for (const Site& site : part.sites) add_site(sum.sites, site, times);
  sum.all_blocks.cycles += part.all_blocks.cycles * times;
  sum.all_blocks.trips += part.all_blocks.trips * times;
  sum.longest_block = std::max(sum.longest_block, part.longest_block);
}

}  // namespace softwarp::profile
