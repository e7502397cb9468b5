#include "profile/count/cache_sharing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

namespace softwarp::profile {
namespace {

// A thin sample of lines would otherwise leave a block no room at all.
constexpr uint64_t kLeastLines = 16;
// Extents may be loose. Of what blocks share, at most this part is taken to be read a first time.
constexpr double kMostFirstReads = 1.0 / 8;

struct Use {
  uint8_t read = 0;  // sectors
  uint8_t written = 0;
};
using Uses = std::unordered_map<uint64_t, Use>;  // by line

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

// Of the lines that are used only in part, how many a neighbour uses too.
struct Parts {
  double all = 0;
  double joined = 0;

  // As many again are joined by a later neighbour.
  [[nodiscard]] double left_alone() const { return std::max(0.0, 1 - 2 * ratio(joined, all)); }
};

struct Sharing {
  std::vector<double> shared;  // sectors read, by the least lag at which another block has them
  double all = 0;
  Parts reads, writes;
};

void compare(const Uses& block, const std::vector<const Uses*>& earlier, size_t concurrent,
             Sharing& sharing) {
  for (const auto& [line, use] : block) {
    uint8_t fresh = halves_of(use.read);
    sharing.all += std::popcount(fresh);
    bool is_joined = false;
    for (size_t lag = 0; lag < earlier.size(); ++lag) {
      const auto other = earlier[lag]->find(line);
      if (other == earlier[lag]->end()) continue;
      const uint8_t there = halves_of(other->second.read) | other->second.written;
      sharing.shared[lag] += std::popcount<uint8_t>(fresh & there);
      fresh &= ~there;
      is_joined = is_joined || lag < concurrent;
    }
    const auto count = [&](uint8_t sectors, Parts& parts) {
      if (sectors == 0 || sectors == 0b1111) return;
      ++parts.all;
      parts.joined += is_joined ? 1 : 0;
    };
    count(halves_of(use.read), sharing.reads);
    count(use.written, sharing.writes);
  }
}

Sharing find_sharing(const std::vector<Touch>& touches, const TracedBlocks& blocks) {
  std::map<uint64_t, Uses> uses;
  for (const uint64_t number : blocks.numbers) uses[number];
  for (const Touch& touch : touches) {
    Use& use = uses[blocks.numbers[touch.slot]][touch.line];
    if (touch.operation != Operation::Store) use.read |= touch.sectors;
    if (!only_reads(touch.operation)) use.written |= touch.sectors;
  }
  Sharing sharing{std::vector<double>(blocks.lags.size())};
  const size_t concurrent =
      std::ranges::upper_bound(blocks.lags, 4 * blocks.resident) - blocks.lags.begin();
  for (const auto& [number, lines] : uses) {
    std::vector<const Uses*> earlier;
    for (const uint64_t lag : blocks.lags) {
      if (uses.contains(number - lag)) earlier.push_back(&uses.at(number - lag));
    }
    if (earlier.size() == blocks.lags.size()) compare(lines, earlier, concurrent, sharing);
  }
  return sharing;
}

// What passes L2 of `bytes` that go at random to `distinct` ones.
double random_misses(double bytes, double distinct, double capacity) {
  if (bytes <= distinct) return bytes;
  return distinct + (bytes - distinct) * std::max(0.0, 1 - ratio(capacity, distinct));
}

// `alone` is what would be read if blocks shared nothing.
double bytes_read(double alone, const Sharing& sharing, const TracedBlocks& blocks,
                  double capacity) {
  double fresh = 1;
  double missed = 0;
  for (size_t i = 0; i < blocks.lags.size(); ++i) {
    // If too much comes between, a line is shared only by the blocks of one wave.
    const double between = blocks.lags[i] * fresh * alone / blocks.all;
    const double share = ratio(sharing.shared[i], sharing.all);
    if (between > capacity) missed += share * std::min(1.0, ratio(blocks.lags[i], blocks.resident));
    fresh -= share;
  }
  const double distinct =
      std::min<double>(blocks.read_bytes, alone * (fresh + (1 - fresh) * kMostFirstReads));
  return std::max(distinct, random_misses(alone * fresh, distinct, capacity) + alone * missed);
}

}  // namespace

void extrapolate_l2(Sample& sample, const TracedBlocks& blocks, uint64_t l2_bytes,
                    const Demand& demand, CacheTraffic& traffic) {
  std::vector<Touch>& touches = sample.touches();
  std::ranges::sort(touches, {}, &Touch::slot);
  const uint64_t room = l2_bytes / kLineBytes / blocks.resident / sample.weight();
  CacheTraffic alone;
  for (auto first = touches.begin(); first != touches.end();) {
    const auto last = std::ranges::upper_bound(first, touches.end(), first->slot, {}, &Touch::slot);
    replay_l2({first, last}, std::max(room, kLeastLines), 1, true, alone);
    first = last;
  }
  Demand seen;
  for (const Touch& touch : touches) {
    (only_reads(touch.operation) ? seen.load_sectors : seen.write_sectors) +=
        std::popcount(touch.sectors);
  }
  const double write_scale = ratio(demand.write_sectors, seen.write_sectors);
  const double read_scale =
      ratio(demand.load_sectors + demand.write_sectors, seen.load_sectors + seen.write_sectors);
  // With no touch to go by, each sector counts.
  const double read_alone =
      seen.load_sectors == 0 && demand.load_sectors != 0
          ? 1.0 * traffic.l2_read_sectors * kSectorBytes
          : read_scale * (alone.dram_read_bytes - alone.partial_writes * kSectorBytes);
  const double written_alone = seen.write_sectors == 0 ? 1.0 * demand.write_sectors * kSectorBytes
                                                       : write_scale * alone.dram_write_bytes;

  const Sharing sharing = find_sharing(touches, blocks);
  const double read = bytes_read(read_alone, sharing, blocks, l2_bytes);
  const double dirty = random_misses(written_alone, blocks.written_bytes, l2_bytes);
  // What is still in L2 at the end is not written.
  const double written = dirty * std::max(0.0, 1 - ratio(l2_bytes, read + dirty));
  const double of_reads = read_scale * ratio(read, read_alone);
  const double of_writes =
      write_scale * ratio(written, written_alone) * sharing.writes.left_alone();

  traffic.l2_misses = std::min<uint64_t>(of_reads * alone.l2_misses,
                                         traffic.l2_read_sectors + traffic.l2_write_sectors);
  traffic.lone_reads = of_reads * alone.lone_reads * sharing.reads.left_alone();
  traffic.lone_writes = of_writes * alone.lone_writes;
  traffic.partial_writes = of_writes * alone.partial_writes;
  traffic.dram_read_bytes = std::llround(read) + traffic.partial_writes * kSectorBytes;
  traffic.dram_write_bytes = std::llround(written);
  traffic.l2_sampling =
      std::clamp<double>(ratio(sample.weight() * blocks.all, blocks.numbers.size()), 2, UINT32_MAX);
}

}  // namespace softwarp::profile
