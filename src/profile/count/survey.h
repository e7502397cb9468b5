// Counts a large launch from some of its blocks, and leaves the others to compiled code. If the
// first few show that the launch is not so large, all are counted. Blocks go by whole clusters.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "engine/observer.h"
#include "profile/count/block_sampler.h"
#include "profile/count/cache_sharing.h"
#include "profile/count/tally.h"

namespace softwarp::profile {

struct SamplingPolicy {
  uint64_t most_work = UINT64_MAX;  // a launch with no more is counted in full; see work_of()
  // Counts every block all the same, but models the caches as a sample would. The time can then be
  // compared with that of a sampled report.
  bool counts_all = false;
};

// About what it costs to count, in warp instructions.
uint64_t work_of(const Measurement& measurement);

class Survey {
 public:
  static bool is_worthwhile(const Plan& plan, const engine::Launch& launch, SamplingPolicy policy);

  // `slots`: how many blocks the GPU holds at once.
  Survey(const Plan& plan, const engine::Launch& launch, SamplingPolicy policy,
         const CacheSizes& sizes, uint64_t slots);

  std::optional<engine::Portion> next_portion();

  // For a block of the present portion. Without a tally here, it shares one with others.
  [[nodiscard]] Tally* tally_of(engine::Dim3 block) const;
  // `usual` is where the block would be if all were traced.
  [[nodiscard]] Placement placement_of(engine::Dim3 block, const Placement& usual);

  // Whether the blocks that it has had to itself are only the first few of a launch counted in
  // full.
  [[nodiscard]] bool has_given_up() const { return stage_ <= Stage::Whole; }
  // The tallies of those blocks.
  Tallies take_tallies();
  // Otherwise: adds what it has counted to `measurement`, and estimates the caches.
  void complete(Measurement& measurement);

 private:
  enum class Stage : uint8_t { Pilot, Whole, Sample, Rest };

  [[nodiscard]] uint64_t cluster_of(engine::Dim3 block) const;
  [[nodiscard]] uint64_t allowance() const;
  [[nodiscard]] std::optional<engine::Portion> all_others(bool is_observed) const;
  [[nodiscard]] bool wants_all_counted() const;
  void collect();
  void begin_sample();
  void choose_traced(const BlockSampler::Blocks& spread);
  [[nodiscard]] uint64_t bytes_covered(bool written) const;
  [[nodiscard]] uint64_t atomic_cycles(const Measurement& whole) const;

  const Plan& plan_;
  SamplingPolicy policy_;
  CacheSizes sizes_;
  engine::Dim3 cluster_;
  BlockSampler::Point grid_;  // of clusters
  uint64_t warps_per_block_;
  uint64_t blocks_per_sm_;
  BlockSampler sampler_;
  Stage stage_ = Stage::Pilot;
  bool counts_rest_ = false;
  std::deque<uint64_t> waiting_;
  std::map<uint64_t, std::unique_ptr<Tally>> running_;

  // Most clusters count the same as others, so each distinct measurement is kept once, encoded.
  std::map<std::string, std::vector<uint64_t>> clusters_by_counts_;
  uint64_t work_ = 0;
  uint64_t heaviest_work_ = 0;
  std::map<std::tuple<uint32_t, Memory, Operation>, Extent> extents_;  // by pc
  std::vector<uint64_t> atomic_half_cycles_;
  uint64_t busiest_half_cycles_ = 0;  // of one cluster
  uint64_t atomic_sectors_ = 0;

  TracedBlocks traced_;
  size_t traced_in_l1_ = 0;  // the first so many; the others are their neighbours, on other SMs
  Sample l1_sample_{kMostForL1};
  Sample l2_sample_{kMostForL2};
};

}  // namespace softwarp::profile
