#include "check/kernel/state/block_state.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

namespace softwarp::check {

BlockState::BlockState(LaunchState& launch_state, std::shared_ptr<ClusterState> cluster_state,
                       uint32_t block_number, const engine::Registers& block_registers)
    : launch(launch_state),
      cluster(std::move(cluster_state)),
      number(block_number),
      rank(number % launch.cluster_size()),
      registers(block_registers),
      order(number, launch.threads_per_block(),
            launch.cluster_size() > 1 ? &cluster->releases : nullptr,
            facts().orders_across_blocks ? &launch.order : nullptr, facts().has_narrow_scopes),
      asynchronous(order, registers, cluster->signals, rank) {}

uint64_t BlockState::location_of(const Visit& visit, uint32_t lane) const {
  if (visit.space != ir::Space::Shared) return visit.addresses[lane];
  const uint64_t owner = block_of_rank(visit.rank);
  return (uint64_t{1} << 63 | owner << ir::kClusterRankShift) + visit.addresses[lane];
}

uint64_t BlockState::value_of(uint32_t warp, ir::Value value, uint32_t lane) const {
  if (value.is_constant) return value.bits;
  if (value.width == ir::Width::Pred) return *lanes<uint32_t>(warp, value) >> lane & 1;
  return value.width == ir::Width::B32 ? lanes<uint32_t>(warp, value)[lane]
                                       : lanes<uint64_t>(warp, value)[lane];
}

void BlockState::report_waiting(Kind kind, std::span<const engine::Step> steps, const char* what,
                                const char* fix) const {
  std::map<uint32_t, std::vector<uint32_t>> threads_by_origin;
  for (const engine::Step& step : steps) {
    for (const uint32_t lane : engine::Lanes(step.mask)) {
      threads_by_origin[step.instruction.origin].push_back(step.warp * ir::kWarpSize + lane);
    }
  }
  const uint32_t first = threads_by_origin.begin()->first;
  launch.note(kind, first, threads_by_origin.rbegin()->first, [&](Finding& finding) {
    finding.message = fmt::format("the threads of {} {}", launch.block_name(number), what);
    finding.fix = fix;
    for (auto& [origin, threads] : threads_by_origin) {
      std::sort(threads.begin(), threads.end());
      const char* words = threads.size() == 1 ? "thread {} waits" : "threads {} wait";
      finding.places.push_back(
          facts().place(origin, fmt::format(fmt::runtime(words), describe_numbers(threads))));
    }
  });
}

}  // namespace softwarp::check
