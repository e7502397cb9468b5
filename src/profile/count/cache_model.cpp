#include "profile/count/cache_model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>

namespace softwarp::profile {
namespace {

constexpr uint8_t kTopLevel = 80;

uint64_t mix(uint64_t value) {
  value *= 0x9e3779b97f4a7c15;
  return (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
}

struct CachedLine {
  uint64_t line = 0;
  uint32_t older = 0;
  uint32_t newer = 0;
  bool is_resident = false;
  uint8_t valid = 0;
  uint8_t dirty = 0;
  uint8_t fetched = 0;
  uint16_t written_bytes = 0;
};

// Fully associative, and evicts the line that was used longest ago. Entry 0 closes the ring.
class Cache {
 public:
  Cache(size_t capacity, size_t touches)
      : capacity_(std::max<size_t>(capacity, 1)), table_(std::bit_ceil(2 * touches + 1)) {
    lines_.reserve(touches + 1);
    lines_.emplace_back();
  }

  CachedLine& touch(uint64_t line, const auto& on_eviction) {
    const uint32_t index = find(line);
    if (lines_[index].is_resident) {
      unlink(index);
    } else if (resident_ < capacity_) {
      ++resident_;
    } else {
      const uint32_t oldest = lines_[0].newer;
      unlink(oldest);
      on_eviction(lines_[oldest]);
      lines_[oldest] = {.line = lines_[oldest].line};
    }
    CachedLine& entry = lines_[index];
    entry.is_resident = true;
    entry.older = lines_[0].older;
    entry.newer = 0;
    lines_[entry.older].newer = lines_[0].older = index;
    return entry;
  }

  [[nodiscard]] std::span<const CachedLine> lines() const { return lines_; }

 private:
  uint32_t find(uint64_t line) {
    for (size_t at = mix(line) >> 8;; ++at) {
      uint32_t& index = table_[at & (table_.size() - 1)];
      if (index == 0) {
        index = lines_.size();
        lines_.push_back({.line = line});
      }
      if (lines_[index].line == line) return index;
    }
  }

  void unlink(uint32_t index) {
    const CachedLine& entry = lines_[index];
    lines_[entry.older].newer = entry.newer;
    lines_[entry.newer].older = entry.older;
  }

  size_t capacity_;
  size_t resident_ = 0;
  std::vector<uint32_t> table_;
  std::vector<CachedLine> lines_;
};

auto order_of(const Touch& touch) {
  return std::tie(touch.time, touch.slot, touch.turn, touch.line, touch.sectors, touch.operation,
                  touch.bytes);
}

// The same in any order.
uint64_t fingerprint(Sample& sample) {
  uint64_t sum = sample.level();
  for (const Touch& touch : sample.touches()) {
    const uint64_t rest = uint64_t{touch.slot} << 32 | uint64_t{touch.turn} << 16 |
                          touch.bytes << 8 | touch.sectors << 4 |
                          static_cast<uint8_t>(touch.operation);
    sum += mix(mix(touch.line) + mix(touch.time ^ mix(rest)));
  }
  return sum;
}

struct Share {
  uint64_t part = 0;
  uint64_t whole = 0;

  void add(uint64_t more_part, uint64_t more_whole) {
    part += more_part;
    whole += more_whole;
  }
  [[nodiscard]] uint64_t of(uint64_t total) const {
    return whole == 0 ? 0 : std::llround(static_cast<double>(total) * part / whole);
  }
};

}  // namespace

// Stores write through L1 and leave their sectors in it. Atomics and some copies pass it by.
void replay_l1(std::vector<Touch>& touches, const CacheSizes& sizes, const Demand& demand,
               CacheTraffic& traffic) {
  std::ranges::sort(touches, [](const Touch& a, const Touch& b) {
    return a.slot != b.slot ? a.slot < b.slot : order_of(a) < order_of(b);
  });
  Share loads;
  Share whole_loads;
  Share stores;
  for (auto first = touches.begin(); first != touches.end();) {
    const auto last = std::find_if(first, touches.end(),
                                   [&](const Touch& touch) { return touch.slot != first->slot; });
    Cache cache(sizes.l1_bytes / kLineBytes, last - first);
    for (const Touch& touch : std::span(first, last)) {
      const int sectors = std::popcount(touch.sectors);
      if (touch.operation == Operation::Atomic) {
        stores.add(0, sectors);
        continue;
      }
      if (touch.operation == Operation::Copy) {
        loads.add(0, sectors);
        whole_loads.add(0, 1);
        continue;
      }
      CachedLine& line = cache.touch(touch.line, [](const CachedLine&) {});
      const int hits = std::popcount<uint8_t>(line.valid & touch.sectors);
      line.valid |= touch.sectors;
      (touch.operation == Operation::Load ? loads : stores).add(hits, sectors);
      if (touch.operation == Operation::Load) whole_loads.add(hits == sectors ? 1 : 0, 1);
    }
    first = last;
  }
  traffic.l1_load_hits = loads.of(demand.load_sectors);
  traffic.l1_store_hits = stores.of(demand.write_sectors);
  traffic.l2_read_sectors = demand.load_sectors - traffic.l1_load_hits;
  traffic.l2_write_sectors = demand.write_sectors;
  traffic.l2_read_requests = demand.load_lines - whole_loads.of(demand.load_lines);
  traffic.l2_write_requests = demand.write_lines;
  if (!touches.empty()) {
    traffic.l1_sampling = (demand.load_lines + demand.write_lines - 1) / touches.size() + 1;
  }
}

// L2 writes back only what it evicts, and first completes a sector that is only partly written.
void replay_l2(std::span<Touch> touches, uint64_t lines, uint64_t weight, bool flushes,
               CacheTraffic& traffic) {
  std::ranges::sort(touches, [](auto& a, auto& b) { return order_of(a) < order_of(b); });
  const auto count_lone = [&](uint8_t sectors, uint64_t& count) {
    if (std::popcount(halves_of(sectors)) == 2) count += weight;
  };
  const auto evict = [&](const CachedLine& line) {
    traffic.dram_write_bytes += weight * kSectorBytes * std::popcount(line.dirty);
    count_lone(line.dirty, traffic.lone_writes);
    if (line.written_bytes < kSectorBytes * std::popcount(line.dirty) * 3 / 4) {
      const uint64_t partial = weight * std::popcount<uint8_t>(line.dirty & ~line.fetched);
      traffic.partial_writes += partial;
      traffic.dram_read_bytes += partial * kSectorBytes;
    }
    count_lone(line.fetched, traffic.lone_reads);
  };
  Cache cache(lines, touches.size());
  for (const Touch& touch : touches) {
    CachedLine& line = cache.touch(touch.line, evict);
    if (touch.operation != Operation::Store) {
      const uint8_t missing = touch.sectors & ~line.valid;
      traffic.l2_misses += weight * std::popcount(missing);
      traffic.dram_read_bytes += weight * kSectorBytes * std::popcount(halves_of(missing));
      line.fetched |= halves_of(missing);
    }
    line.valid |= touch.sectors | line.fetched;
    line.written_bytes = std::min<uint32_t>(line.written_bytes + touch.bytes, kLineBytes);
    if (!only_reads(touch.operation)) line.dirty |= touch.sectors;
  }
  for (const CachedLine& line : cache.lines()) {
    if (flushes) {
      evict(line);
    } else {
      count_lone(line.fetched, traffic.lone_reads);
    }
  }
}

Demand demand_of(const Measurement& measurement) {
  Demand demand;
  for (const Site& site : measurement.sites) {
    if (site.memory == Memory::Shared) continue;
    const bool reads = only_reads(site.operation);
    (reads ? demand.load_sectors : demand.write_sectors) += site.traffic.units;
    (reads ? demand.load_lines : demand.write_lines) += site.traffic.cycles;
  }
  return demand;
}

void Sample::take(std::vector<Touch>& touches) {
  if (touches.empty()) return;
  const std::scoped_lock lock(mutex_);
  const uint8_t least = level();
  std::erase_if(touches, [&](const Touch& touch) { return touch.level < least; });
  touches_.insert(touches_.end(), touches.begin(), touches.end());
  touches.clear();
  thin_to(budget_);
}

void Sample::thin_to(size_t budget) {
  while (touches_.size() > budget && level() < kTopLevel) {
    const uint8_t lowest = std::ranges::min(touches_, {}, &Touch::level).level;
    level_.store(lowest + 1, std::memory_order_relaxed);
    std::erase_if(touches_, [&](const Touch& touch) { return touch.level == lowest; });
  }
}

CacheTraffic replay(Sample& l1, Sample& l2, const CacheSizes& sizes, const Demand& demand) {
  // Programs launch the same few things over and over.
  struct Remembered {
    uint64_t key = 0;
    CacheTraffic traffic;
  };
  thread_local std::array<Remembered, 16> remembered;
  uint64_t key = 1;
  for (const uint64_t part :
       {fingerprint(l1), fingerprint(l2), sizes.l1_bytes, sizes.l2_bytes, demand.load_sectors,
        demand.load_lines, demand.write_sectors, demand.write_lines}) {
    key = mix(key + part);
  }
  Remembered& entry = remembered[key >> 60];
  if (entry.key != key) {
    entry = {key};
    replay_l1(l1.touches(), sizes, demand, entry.traffic);
    CacheTraffic& traffic = entry.traffic;
    replay_l2(l2.touches(), sizes.l2_bytes / kLineBytes / l2.weight(), l2.weight(), false, traffic);
    traffic.l2_misses =
        std::min(traffic.l2_misses, traffic.l2_read_sectors + traffic.l2_write_sectors);
    traffic.l2_sampling = l2.weight();
  }
  return entry.traffic;
}

}  // namespace softwarp::profile
