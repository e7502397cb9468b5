#include "profile/count/survey.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "profile/spool.h"

namespace softwarp::profile {
namespace {

constexpr uint64_t kLeastClusters = 32;
// The first draws take this share of the grid, or more if that is little work.
constexpr uint64_t kClustersPerDraw = 512;
constexpr uint64_t kLeastWork = 1 << 20;
constexpr uint64_t kMostFirstDraws = 4096;
constexpr uint64_t kMostCounted = 1 << 16;
// Data can make any block unlike all others. Such a kernel is sampled later, and more densely.
constexpr uint64_t kDataAllowance = 8;
constexpr uint64_t kDataClustersPerDraw = 16;

constexpr size_t kMostAtOnce = 256;  // each has a tally of its own
constexpr size_t kMostTraced = 64;
constexpr size_t kTracedPerAnchor = 8;

BlockSampler::Signature signature_of(const Measurement& measurement) {
  const Counts totals = measurement.totals();
  return {1.0 * totals[Counter::Instructions],
          1.0 * totals[Counter::ThreadInstructions],
          1.0 * totals[Counter::DivergentBranches],
          1.0 * (measurement.traffic(Memory::Global).units + measurement.bulk_sectors()),
          1.0 * measurement.traffic(Memory::Shared).units,
          1.0 * measurement.traffic(Memory::Local).units};
}

uint64_t atomic_sectors_of(const Measurement& measurement) {
  return measurement.traffic(Memory::Global, Operation::Atomic).units +
         measurement.traffic(Memory::Global, Operation::Reduction).units;
}

// The distances to the blocks that may share data with one. A grid of one dimension often stands
// for two, in rows or in groups.
std::vector<uint64_t> lags_in(BlockSampler::Point grid, uint64_t all) {
  std::vector<uint64_t> lags;
  uint64_t lag = 1;
  for (const uint32_t length : grid) {
    if (length > 1) lags.push_back(lag);
    lag *= length;
  }
  if (lags.size() == 1) lags = {1, 4, std::clamp<uint64_t>(std::bit_floor(all / 4), 8, 128)};
  return lags;
}

}  // namespace

uint64_t work_of(const Measurement& measurement) {
  const Counts totals = measurement.totals();
  return totals[Counter::Instructions] + totals[Counter::TensorWork] / 512 +
         (measurement.traffic(Memory::Global).units + measurement.bulk_sectors()) / 4;
}

bool Survey::is_worthwhile(const Plan& plan, const engine::Launch& launch, SamplingPolicy policy) {
  if (policy.most_work == UINT64_MAX || plan.needs_whole_grid) return false;
  if (launch.grid.count() / launch.cluster.count() < kLeastClusters) return false;
  const uint64_t warps_per_block = (launch.block.count() + 31) / 32;
  const double warps = 1.0 * launch.grid.count() * warps_per_block;
  return plan.has_loops || warps * plan.steps.size() > policy.most_work;
}

Survey::Survey(const Plan& plan, const engine::Launch& launch, SamplingPolicy policy,
               const CacheSizes& sizes, uint64_t slots)
    : plan_(plan),
      policy_(policy),
      sizes_(sizes),
      cluster_(launch.cluster),
      grid_{launch.grid.x / cluster_.x, launch.grid.y / cluster_.y, launch.grid.z / cluster_.z},
      warps_per_block_((launch.block.count() + 31) / 32),
      blocks_per_sm_(std::min(slots, launch.grid.count() + sizes.sms - 1) / sizes.sms),
      sampler_(grid_) {
  traced_.all = launch.grid.count() / cluster_.count();
  traced_.resident = std::clamp<uint64_t>(slots / cluster_.count(), 1, traced_.all);
  for (const uint64_t cluster : sampler_.corners_and_centre()) waiting_.push_back(cluster);
}

uint64_t Survey::cluster_of(engine::Dim3 block) const {
  return sampler_.number_of({block.x / cluster_.x, block.y / cluster_.y, block.z / cluster_.z});
}

uint64_t Survey::allowance() const {
  return policy_.most_work * (plan_.branches_on_data ? kDataAllowance : 1);
}

Tally* Survey::tally_of(engine::Dim3 block) const {
  const auto found = running_.find(cluster_of(block));
  return found != running_.end() ? found->second.get() : nullptr;
}

Placement Survey::placement_of(engine::Dim3 block, const Placement& usual) {
  if (stage_ <= Stage::Whole) return usual;
  const size_t slot =
      std::ranges::find(traced_.numbers, cluster_of(block)) - traced_.numbers.begin();
  if (slot == traced_.numbers.size()) return {};
  return {slot / blocks_per_sm_, static_cast<uint32_t>(slot), 0,
          slot < traced_in_l1_ ? &l1_sample_ : nullptr, &l2_sample_};
}

std::optional<engine::Portion> Survey::next_portion() {
  if (stage_ == Stage::Whole || stage_ == Stage::Rest) return std::nullopt;
  const bool ends_pilot = stage_ == Stage::Pilot && !running_.empty();
  collect();
  if (ends_pilot) {
    if (1.0 * heaviest_work_ * traced_.all <= allowance()) {
      stage_ = Stage::Whole;
      return all_others(true);
    }
    begin_sample();
  }
  running_.clear();
  if (waiting_.empty()) {
    counts_rest_ = wants_all_counted();
    if (!counts_rest_ && sampler_.known().size() < kMostCounted) {
      for (const uint64_t cluster : sampler_.refine()) waiting_.push_back(cluster);
    }
  }
  if (waiting_.empty()) {
    stage_ = Stage::Rest;
    counts_rest_ = counts_rest_ || policy_.counts_all;
    return all_others(counts_rest_);
  }
  engine::Portion portion;
  for (; !waiting_.empty() && running_.size() < kMostAtOnce; waiting_.pop_front()) {
    running_[waiting_.front()] = std::make_unique<Tally>(plan_);
    portion.runs.push_back({waiting_.front(), 1});
  }
  return portion;
}

// When the sample would spare little, or the launch is smaller than its first blocks let on.
bool Survey::wants_all_counted() const {
  const uint64_t counted = sampler_.known().size();
  return 2 * counted > traced_.all || 1.0 * work_ / counted * traced_.all <= allowance() / 2.0;
}

std::optional<engine::Portion> Survey::all_others(bool is_observed) const {
  engine::Portion portion{.is_observed = is_observed};
  uint64_t first = 0;
  const auto add_up_to = [&](uint64_t end) {
    if (end > first) portion.runs.push_back({first, end - first});
    first = end + 1;
  };
  for (const auto& [cluster, signature] : sampler_.known()) add_up_to(cluster);
  add_up_to(traced_.all);
  return portion.runs.empty() ? std::nullopt : std::optional(std::move(portion));
}

void Survey::collect() {
  for (const auto& [cluster, tally] : running_) {
    const Measurement measurement = add_up(plan_, {&tally, 1});
    sampler_.record(cluster, signature_of(measurement));
    clusters_by_counts_[encode(measurement)].push_back(cluster);
    work_ += work_of(measurement);
    heaviest_work_ = std::max(heaviest_work_, work_of(measurement));
    atomic_sectors_ += atomic_sectors_of(measurement);
    add_atomics(atomic_half_cycles_, *tally);
    for (const uint64_t half_cycles : tally->atomic_half_cycles)
      busiest_half_cycles_ = std::max(busiest_half_cycles_, half_cycles);
    for (const SiteTally& counted : tally->sites)
      extents_[{counted.pc, counted.site.memory, counted.site.operation}].add(counted.site.extent);
    if (stage_ == Stage::Pilot) continue;
    l1_sample_.take(tally->l1_touches);
    l2_sample_.take(tally->l2_touches);
  }
}

void Survey::begin_sample() {
  stage_ = Stage::Sample;
  const uint64_t sparse =
      traced_.all / (plan_.branches_on_data ? kDataClustersPerDraw : kClustersPerDraw);
  const uint64_t cheap =
      std::min(kLeastWork / std::max<uint64_t>(heaviest_work_, 1), traced_.all / 8);
  const BlockSampler::Blocks spread = sampler_.spread(
      std::clamp<uint64_t>(std::bit_floor(std::max(sparse, cheap)), 2, kMostFirstDraws));
  waiting_.assign(spread.begin(), spread.end());
  choose_traced(spread);
}

// Some that were drawn, and the neighbours of a few that have them on every side.
void Survey::choose_traced(const BlockSampler::Blocks& spread) {
  traced_.lags = lags_in(grid_, traced_.all);
  traced_in_l1_ = std::min(spread.size(), kMostTraced);
  traced_.numbers.assign(spread.begin(), spread.begin() + traced_in_l1_);
  size_t anchors = 1 + traced_in_l1_ / kTracedPerAnchor;
  for (size_t i = 0; i < traced_in_l1_ && anchors > 0; ++i) {
    const BlockSampler::Point point = sampler_.point_of(spread[i]);
    const auto is_first = [&](size_t axis) { return grid_[axis] > 1 && point[axis] == 0; };
    if (spread[i] < traced_.lags.back() || is_first(0) || is_first(1) || is_first(2)) continue;
    BlockSampler::Blocks neighbours;
    for (const uint64_t lag : traced_.lags) neighbours.push_back(spread[i] - lag);
    const BlockSampler::Blocks added = sampler_.also(neighbours);
    waiting_.insert(waiting_.end(), added.begin(), added.end());
    traced_.numbers.insert(traced_.numbers.end(), added.begin(), added.end());
    if (added.size() == neighbours.size()) --anchors;
  }
}

Tallies Survey::take_tallies() {
  Tallies tallies;
  for (auto& [cluster, tally] : running_) tallies.push_back(std::move(tally));
  running_.clear();
  return tallies;
}

uint64_t Survey::bytes_covered(bool written) const {
  std::vector<Extent> global;
  uint64_t stack = 0;
  for (const auto& [key, extent] : extents_) {
    const auto [pc, memory, operation] = key;
    if (!is_atomic(operation) && (operation == Operation::Store) != written) continue;
    if (memory == Memory::Global) global.push_back(extent);
    if (memory == Memory::Local) stack = std::max(stack, extent.high + 1);
  }
  std::ranges::sort(global, {}, &Extent::low);
  uint64_t lines = stack * warps_per_block_ * cluster_.count() * traced_.resident;
  uint64_t end = 0;
  for (const Extent extent : global) {
    lines += std::max(end, extent.high + 1) - std::max(end, extent.low);
    end = std::max(end, extent.high + 1);
  }
  return lines * kLineBytes;
}

// A slice of L2 that only one or two of the sampled clusters use is no busier than the others.
uint64_t Survey::atomic_cycles(const Measurement& whole) const {
  if (atomic_sectors_ == 0) return 0;
  const std::vector<uint64_t>& slices = atomic_half_cycles_;
  const double counted = sampler_.known().size();
  const double mean = std::accumulate(slices.begin(), slices.end(), 0.0) / slices.size();
  const double common =
      (std::ranges::max(slices) - 2.0 * busiest_half_cycles_) * counted / (counted - 2);
  const double scale = 1.0 * atomic_sectors_of(whole) / atomic_sectors_;
  return std::max(scale * std::max(mean, common), 1.0 * busiest_half_cycles_) / 2;
}

void Survey::complete(Measurement& measurement) {
  collect();  // what a fault has cut short
  const bool scales = !counts_rest_ && !measurement.failed;
  const std::map<uint64_t, uint64_t> weights =
      scales ? sampler_.weights() : std::map<uint64_t, uint64_t>();
  for (const auto& [encoded, clusters] : clusters_by_counts_) {
    uint64_t weight = scales ? 0 : clusters.size();
    for (const uint64_t cluster : clusters)
      weight += weights.contains(cluster) ? weights.at(cluster) : 0;
    if (weight != 0) add_counts(measurement, decode_measurement(encoded), weight);
  }
  if (scales) {
    measurement.sampling = {sampler_.known().size() * cluster_.count(),
                            static_cast<uint32_t>(std::ceil(1e6 * sampler_.error())),
                            plan_.branches_on_data};
  }
  measurement.atomic_cycles = atomic_cycles(measurement);

  const Demand demand = demand_of(measurement);
  CacheSizes sizes = sizes_;
  sizes.l1_bytes = sizes.l1_bytes * std::min(traced_in_l1_, blocks_per_sm_) / blocks_per_sm_;
  replay_l1(l1_sample_.touches(), sizes, demand, measurement.caches);
  traced_.read_bytes = bytes_covered(false);
  traced_.written_bytes = bytes_covered(true);
  extrapolate_l2(l2_sample_, traced_, sizes.l2_bytes, demand, measurement.caches);
}

}  // namespace softwarp::profile
