// L1 and L2, modelled by replaying a sample of a launch's accesses in the order that a GPU would
// make them. Neither the sample nor the result depends on the order in which blocks ran here.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "profile/measurement.h"

namespace softwarp::profile {

// One request's share of one 128-byte line.
struct Touch {
  uint64_t time = 0;  // see touch_time()
  uint64_t line = 0;
  uint32_t slot = 0;  // which of the GPU's resident blocks made it; for L1, which SM
  uint16_t turn = 0;  // orders a block's touches of one time: by warp, then by request
  uint8_t sectors = 0;
  Operation operation = Operation::Load;  // a Copy is a load that skips L1
  uint8_t bytes = 0;                      // about how many a store writes
  uint8_t level = 0;                      // it belongs to the samples up to this level
};

// Blocks run in waves. In each round every warp of the wave makes one burst of requests.
inline uint64_t touch_time(uint64_t wave, uint32_t round) { return wave << 32 | round; }

// L1 is sampled by SM, and once only one is left, by cutting its trace short.
inline uint8_t l1_level(uint32_t sm, uint64_t time) {
  constexpr int kOneSmLevel = 12;
  return sm != 0 ? std::countr_zero(sm) : kOneSmLevel + std::countl_zero(time);
}

// L2 is sampled by line, and each level keeps half of them. Which pages a program gets differs from
// run to run, so a line's place in its page decides. Steps of the golden ratio spread the sample
// evenly over the page.
inline constexpr uint32_t kLinesPerPage = (2 << 20) / kLineBytes;
inline uint16_t l2_rank(uint64_t line) {
  constexpr uint64_t kGoldenStep = 10125;
  return (line + kGoldenStep) * kGoldenStep % kLinesPerPage;
}
// No line with this rank or more reaches the level.
inline uint32_t l2_rank_limit(uint8_t level) { return level < 14 ? kLinesPerPage >> level : 1; }
inline uint8_t l2_level(uint64_t line) {
  const uint16_t rank = l2_rank(line);
  return rank != 0 ? std::countl_zero(rank) - 2 : 14 + std::countr_zero(line / kLinesPerPage);
}

inline constexpr size_t kMostForL1 = 1 << 16;
inline constexpr size_t kMostForL2 = 1 << 17;

// Keeps the touches at the lowest level that fits its budget. Safe from many threads.
class Sample {
 public:
  explicit Sample(size_t budget, uint8_t level = 0) : budget_(budget), level_(level) {}

  [[nodiscard]] uint8_t level() const { return level_.load(std::memory_order_relaxed); }
  // How many lines each line of a sample for L2 stands for.
  [[nodiscard]] uint64_t weight() const { return uint64_t{1} << std::min<int>(level(), 31); }
  // Empties `touches`.
  void take(std::vector<Touch>& touches);
  // Once all are taken.
  void thin_to(size_t budget);
  std::vector<Touch>& touches() { return touches_; }

 private:
  size_t budget_;
  std::atomic<uint8_t> level_;
  std::mutex mutex_;
  std::vector<Touch> touches_;
};

struct CacheSizes {
  uint32_t sms = 1;
  uint64_t l1_bytes = 0;
  uint64_t l2_bytes = 0;
};

// What the whole launch asked of L1, to which the sample is scaled.
struct Demand {
  uint64_t load_sectors = 0;
  uint64_t load_lines = 0;
  uint64_t write_sectors = 0;  // with those of atomics
  uint64_t write_lines = 0;
};

Demand demand_of(const Measurement& measurement);

// Where a block runs on the GPU, and the samples that get its touches, if any do.
struct Placement {
  uint64_t wave = 0;
  uint32_t slot = 0;
  uint32_t sm = 0;
  Sample* l1 = nullptr;
  Sample* l2 = nullptr;
};

// DRAM is read in halves of a line. This gives the sectors that come with `sectors`.
inline uint8_t halves_of(uint8_t sectors) {
  return ((sectors & 0b0011) != 0 ? 0b0011 : 0) | ((sectors & 0b1100) != 0 ? 0b1100 : 0);
}

// Each adds its figures to `traffic`. L2 has room for `lines`, and each stands for `weight` of
// them. With `flushes`, it is emptied at the end.
void replay_l1(std::vector<Touch>& touches, const CacheSizes& sizes, const Demand& demand,
               CacheTraffic& traffic);
void replay_l2(std::span<Touch> touches, uint64_t lines, uint64_t weight, bool flushes,
               CacheTraffic& traffic);

CacheTraffic replay(Sample& l1, Sample& l2, const CacheSizes& sizes, const Demand& demand);

}  // namespace softwarp::profile
