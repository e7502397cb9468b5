// The running counts of the blocks that one host thread has watched. Adding tallies up gives the
// same result in any order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "profile/count/cache_model.h"
#include "profile/count/memory_rules.h"
#include "profile/count/plan.h"
#include "profile/measurement.h"

namespace softwarp::profile {

// The last pattern of a shared access. Moving all its lanes alike changes no count.
struct SharedPattern {
  uint32_t mask = 0;
  uint32_t alignment = 0;
  std::array<uint64_t, 32> distances{};
  Traffic traffic;
  Extent extent;  // from the first active lane's address; the low end wraps
};

struct SiteTally {
  uint32_t pc = 0;
  Site site;                 // its extent is kept in the other memories too, in lines
  uint64_t worst_block = 0;  // the lowest of those with the worst request
  SharedPattern last;

  [[nodiscard]] bool is_outdone_by(uint32_t units, uint32_t ideal_units, uint64_t block) const {
    if (site.worst.mask == 0) return true;
    const uint32_t excess = site.worst.units - site.worst.ideal_units;
    return units - ideal_units != excess ? units - ideal_units > excess : block < worst_block;
  }
};

struct Visits {
  uint64_t warps = 0;
  uint64_t lanes = 0;
};

struct Tally {
  static constexpr size_t kMemories = 3;
  static constexpr size_t kAtomicBuckets = 1024;

  explicit Tally(const Plan& plan)
      : visits(plan.blocks.size()),
        corrections(plan.kernel.places.size()),
        site_numbers(plan.counted_steps * kMemories) {
    sites.reserve(std::min(plan.counted_steps, 16U));
    l1_touches.reserve(32);
    l2_touches.reserve(32);
  }

  std::vector<Visits> visits;          // by basic block
  std::vector<Counts> corrections;     // by place: what visits do not tell; a negative one wraps
  std::vector<uint32_t> site_numbers;  // by counted step and memory: the index plus one
  std::vector<SiteTally> sites;
  std::vector<uint64_t> atomic_half_cycles;  // by the low bits of a run of lines; may be empty
  Path all_blocks;
  Path longest_block;

  // Not yet handed to the launch's samples.
  std::vector<Touch> l1_touches;
  std::vector<Touch> l2_touches;
};

using Tallies = std::vector<std::unique_ptr<Tally>>;

// The lines, sites and paths of all these tallies together.
Measurement add_up(const Plan& plan, std::span<const std::unique_ptr<Tally>> tallies);

void add_atomics(std::vector<uint64_t>& half_cycles, const Tally& tally);

// Adds those of `part` to `sum`, so many times.
void add_counts(Measurement& sum, const Measurement& part, uint64_t times);

}  // namespace softwarp::profile
