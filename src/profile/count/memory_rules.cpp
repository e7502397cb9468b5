#include "profile/count/memory_rules.h"

#include <algorithm>
#include <bit>

#include "engine/warp_call.h"

namespace softwarp::profile {
namespace {

using engine::Lanes;

constexpr uint32_t kBanks = 32;
constexpr uint32_t kWordBytes = 4;

// Finds where a value stands in a growing list of up to 256. A bit for each hash spares the search
// for nearly every value that is new.
class Distinct {
 public:
  uint32_t index_in(uint64_t* list, uint32_t count, uint64_t value) {
    const uint64_t hash = (value * 0x9e3779b97f4a7c15) >> 56;
    uint64_t& word = seen_[hash / 64];
    const uint64_t bit = uint64_t{1} << (hash % 64);
    const uint32_t index = (word & bit) != 0 ? std::find(list, list + count, value) - list : count;
    word |= bit;
    list[index] = value;
    return index;
  }

 private:
  std::array<uint64_t, 4> seen_{};
};

void mark(Footprint& footprint, Distinct& distinct, uint64_t line, uint32_t sectors) {
  const uint32_t index = distinct.index_in(footprint.lines.data(), footprint.count, line);
  if (index == footprint.count) footprint.masks[footprint.count++] = 0;
  footprint.masks[index] |= sectors;
}

void count_sectors(Footprint& footprint, uint32_t mask, uint32_t width) {
  footprint.sectors = 0;
  for (uint32_t i = 0; i < footprint.count; ++i) {
    footprint.sectors += std::popcount(footprint.masks[i]);
  }
  const uint32_t needed = (std::popcount(mask) * width + kSectorBytes - 1) / kSectorBytes;
  footprint.ideal_sectors = std::min(needed, footprint.sectors);
}

bool all_match_partner(const uint64_t* addresses, uint32_t mask, uint32_t distance) {
  for (const uint32_t lane : Lanes(mask)) {
    const uint32_t partner = lane ^ distance;
    if ((mask >> partner & 1) != 0 && addresses[lane] != addresses[partner]) return false;
  }
  return true;
}

// Wide accesses are aligned, so their first words decide for the rest.
uint32_t deepest_bank(const uint64_t* addresses, uint32_t mask, bool words_are_shared) {
  std::array<uint8_t, kBanks> depth{};
  std::array<uint64_t, 32> words;  // NOLINT(*-member-init): filled as it is used
  Distinct distinct;
  uint32_t count = 0;
  uint8_t deepest = 0;
  for (const uint32_t lane : Lanes(mask)) {
    const uint64_t word = addresses[lane] / kWordBytes;
    if (words_are_shared && distinct.index_in(words.data(), count, word) < count) continue;
    ++count;
    deepest = std::max(deepest, ++depth[word % kBanks]);
  }
  return deepest;
}

}  // namespace

void find_global_footprint(const uint64_t* addresses, uint32_t mask, uint32_t width,
                           Footprint& footprint) {
  footprint.count = 0;
  Distinct distinct;
  uint64_t line = addresses[std::countr_zero(mask)] / kLineBytes;
  uint32_t sectors = 0;
  for (const uint32_t lane : Lanes(mask)) {
    if (addresses[lane] / kLineBytes != line) {
      mark(footprint, distinct, line, sectors);
      line = addresses[lane] / kLineBytes;
      sectors = 0;
    }
    sectors |= 1U << (addresses[lane] / kSectorBytes % 4);
  }
  mark(footprint, distinct, line, sectors);
  count_sectors(footprint, mask, width);
}

void find_local_footprint(const uint64_t* addresses, uint32_t mask, uint32_t width,
                          Footprint& footprint) {
  footprint.count = 0;
  Distinct distinct;
  const uint32_t words = std::clamp(width / kWordBytes, 1U, Footprint::kMostLines / 32);
  for (uint32_t word = 0; word < words; ++word) {
    for (const uint32_t lane : Lanes(mask)) {
      mark(footprint, distinct, addresses[lane] / kWordBytes + word, 1U << (lane / 8));
    }
  }
  count_sectors(footprint, mask, words * kWordBytes);
}

Wavefronts shared_wavefronts(const uint64_t* addresses, uint32_t mask, uint32_t width,
                             Operation operation) {
  uint32_t groups = std::clamp(width / kWordBytes, 1U, 8U);
  if (groups > 1 && operation == Operation::Load &&
      (all_match_partner(addresses, mask, 1) || all_match_partner(addresses, mask, 2))) {
    groups /= 2;
  }

  const uint32_t lanes = 32 / groups;
  Wavefronts wavefronts;
  for (uint32_t first = 0; first < 32; first += lanes) {
    const uint32_t group = mask & (~0U >> (32 - lanes) << first);
    if (group == 0) continue;
    wavefronts.actual += deepest_bank(addresses, group, !is_atomic(operation));
    ++wavefronts.ideal;
  }
  return wavefronts;
}

Repetition repetition_of(const uint64_t* addresses, uint32_t mask) {
  std::array<uint64_t, 32> list;  // NOLINT(*-member-init): filled as it is used
  std::array<uint8_t, 32> lanes{};
  Distinct distinct;
  Repetition result;
  for (const uint32_t lane : Lanes(mask)) {
    const uint32_t index = distinct.index_in(list.data(), result.distinct, addresses[lane]);
    result.distinct = std::max(result.distinct, index + 1);
    result.most = std::max<uint32_t>(result.most, ++lanes[index]);
  }
  return result;
}

}  // namespace softwarp::profile
