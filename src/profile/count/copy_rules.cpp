// The rules are fitted to an H100's counters; tests/conformance/counters/README.md states them.
#include "profile/count/copy_rules.h"

#include <algorithm>
#include <array>
#include <bit>

#include "engine/warp_call.h"

namespace softwarp::profile {
namespace {

using engine::Lanes;

constexpr uint32_t kHalfSector = kSectorBytes / 2;

// Of a few values at most.
class Set {
 public:
  void add(uint64_t value) {
    const auto* const end = values_.data() + size_;
    if (std::find(values_.cbegin(), end, value) == end) values_[size_++] = value;
  }
  [[nodiscard]] uint32_t size() const { return size_; }

 private:
  std::array<uint64_t, 32> values_;
  uint32_t size_ = 0;
};

template <class Test>
uint32_t lanes_where(uint32_t mask, Test holds) {
  uint32_t found = 0;
  for (const uint32_t lane : Lanes(mask)) found |= static_cast<uint32_t>(holds(lane)) << lane;
  return found;
}

// Through L1, a lane needs a bank there and one in shared memory. It waits if an earlier lane wants
// either.
uint32_t cached_wavefronts(const AsyncCopy& copy) {
  const uint32_t lanes = kLineBytes / copy.width;
  uint32_t wavefronts = 0;
  for (uint32_t first = 0; first < 32; first += lanes) {
    for (uint32_t waiting = copy.mask & (~0U >> (32 - lanes) << first); waiting != 0;
         ++wavefronts) {
      uint32_t sources = 0;
      uint32_t targets = 0;
      waiting = lanes_where(waiting, [&](uint32_t lane) {
        const uint32_t source = (copy.reading >> lane & 1) << copy.from[lane] / copy.width % lanes;
        const uint32_t target = 1U << copy.to[lane] / copy.width % lanes;
        const bool waits = ((sources & source) | (targets & target)) != 0;
        sources |= source;
        targets |= target;
        return waits;
      });
    }
  }
  return wavefronts;
}

// The lanes that, with another, copy a whole sector to a whole sector.
uint32_t paired_lanes(const AsyncCopy& copy) {
  uint32_t paired = 0;
  for (const uint32_t lane : Lanes(copy.reading)) {
    if ((paired >> lane & 1) != 0) continue;
    for (const uint32_t other : Lanes(copy.reading & ~paired & ~1U << lane)) {
      if ((copy.from[lane] ^ copy.from[other]) != kHalfSector ||
          (copy.to[lane] ^ copy.to[other]) != kHalfSector)
        continue;
      paired |= 1U << lane | 1U << other;
      break;
    }
  }
  return paired;
}

// `lanes` go from one line to one line. Whole sectors do so at once; otherwise only those go
// together that move alike.
uint32_t wavefronts_of_line(const AsyncCopy& copy, uint32_t lanes, uint32_t paired) {
  if ((lanes & ~paired) == 0) return 1;
  Set moves;
  for (const uint32_t lane : Lanes(lanes)) {
    const uint64_t shift = (copy.to[lane] / kSectorBytes - copy.from[lane] / kSectorBytes) % 4;
    const uint64_t halves = copy.to[lane] / kHalfSector % 2 * 2 + copy.from[lane] / kHalfSector % 2;
    moves.add(shift * 8 + ((paired >> lane & 1) != 0 ? 4 : halves));
  }
  return moves.size();
}

CopyCost uncached_cost(const AsyncCopy& copy) {
  const uint32_t paired = paired_lanes(copy);
  CopyCost cost{
      .sectors = static_cast<uint32_t>(std::popcount(copy.reading) - std::popcount(paired) / 2),
      .ideal_sectors = (std::popcount(copy.reading) + 1U) / 2};
  for (uint32_t rest = copy.reading; rest != 0;) {
    const uint32_t first = std::countr_zero(rest);
    const uint32_t line = lanes_where(rest, [&](uint32_t lane) {
      return (copy.from[lane] ^ copy.from[first]) < kLineBytes &&
             (copy.to[lane] ^ copy.to[first]) < kLineBytes;
    });
    rest &= ~line;
    uint32_t targets = 0;
    for (const uint32_t lane : Lanes(line)) targets |= 1U << copy.to[lane] / kSectorBytes % 4;
    cost.tags += std::popcount(targets);
    for (const uint32_t half : {line & 0xffff, line & 0xffff0000}) {
      if (half != 0) cost.wavefronts.actual += wavefronts_of_line(copy, half, paired);
    }
  }
  return cost;
}

}  // namespace

CopyCost copy_cost(const AsyncCopy& copy) {
  CopyCost cost = copy.skips_l1 ? uncached_cost(copy) : CopyCost{{cached_wavefronts(copy)}};
  cost.wavefronts.ideal = (std::popcount(copy.mask) * copy.width + kLineBytes - 1) / kLineBytes;
  cost.wavefronts.actual = std::max(cost.wavefronts.actual, cost.wavefronts.ideal);  // for zeros
  return cost;
}

}  // namespace softwarp::profile
