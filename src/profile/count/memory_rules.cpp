#include "profile/count/memory_rules.h"

#include <algorithm>
#include <bit>

#include "engine/warp_call.h"

// Scratch arrays are written before they are read, and too hot to clear.
namespace softwarp::profile {
namespace {

using engine::Lanes;

constexpr uint32_t kBanks = 32;
constexpr uint32_t kWordBytes = 4;

// Groups the active lanes by address / `unit`, and gives each group one of its lanes as leader.
struct Groups {
  Groups(const uint64_t* addresses, uint32_t mask, uint32_t unit) {
    const int shift = std::countr_zero(unit);
    std::array<uint32_t, 32> hashes;
    for (uint32_t lane = 0; lane < 32; ++lane) {
      hashes[lane] = static_cast<uint32_t>(addresses[lane] >> shift) * 0x9e3779b1U >> 20;
    }
    // The last lane to claim a hash leads. Those that only share its hash try again.
    std::array<uint8_t, 1 << 12> claims;
    while (mask != 0) {
      for (const uint32_t lane : Lanes(mask)) claims[hashes[lane]] = lane;
      uint32_t left = 0;
      for (const uint32_t lane : Lanes(mask)) {
        const uint32_t leader = leader_of[lane] = claims[hashes[lane]];
        leaders |= 1U << leader;
        left |= static_cast<uint32_t>((addresses[leader] ^ addresses[lane]) >= unit) << lane;
      }
      mask = left;
    }
  }

  uint32_t leaders = 0;
  std::array<uint8_t, 32> leader_of;
};

// Whether all 32 lanes, active or not, are `step` bytes apart.
bool has_step(const uint64_t* addresses, uint64_t step) {
  uint64_t misfits = 0;
  for (uint32_t lane = 1; lane < 32; ++lane)
    misfits |= addresses[lane] - addresses[lane - 1] - step;
  return misfits == 0;
}

// Leaves out the lanes that are in the same `unit` as the active lane before them.
uint32_t without_repeats(const uint64_t* addresses, uint32_t mask, uint32_t unit) {
  uint64_t changes = 1;
  for (uint64_t lane = 1; lane < 32; ++lane) {
    changes |= static_cast<uint64_t>((addresses[lane] ^ addresses[lane - 1]) >= unit) << lane;
  }
  return mask & (changes | ~(mask << 1));
}

void add_line(Footprint& footprint, uint64_t line, uint8_t sectors) {
  footprint.lines[footprint.count] = line;
  footprint.masks[footprint.count++] = sectors;
  footprint.sectors += std::popcount(sectors);
}

void add_run(Footprint& footprint, uint64_t address, uint32_t size) {
  const uint64_t first = address / kSectorBytes;
  const uint64_t count = (address + size - 1) / kSectorBytes - first + 1;
  uint64_t sectors = ((uint64_t{1} << count) - 1) << first % 4;
  for (uint64_t line = first / 4; sectors != 0; sectors >>= 4)
    add_line(footprint, line++, sectors & 15);
}

void set_ideal(Footprint& footprint, uint32_t mask, uint32_t width) {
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
  uint32_t banks = 0;
  for (uint32_t lane = 0; lane < 32; ++lane) {
    banks |= (mask >> lane & 1) << (addresses[lane] / kWordBytes % kBanks);
  }
  if (std::popcount(banks) == std::popcount(mask)) return 1;
  if (words_are_shared) mask = Groups(addresses, mask, kWordBytes).leaders;
  std::array<uint32_t, kBanks> depth{};
  uint32_t deepest = 0;
  for (const uint32_t lane : Lanes(mask)) {
    deepest = std::max(deepest, ++depth[addresses[lane] / kWordBytes % kBanks]);
  }
  return deepest;
}

}  // namespace

void find_global_footprint(const uint64_t* __restrict addresses, uint32_t mask, uint32_t width,
                           Footprint& footprint) {
  footprint.count = footprint.sectors = 0;
  const uint64_t step = addresses[1] - addresses[0];
  const bool is_regular = mask == ~0U && has_step(addresses, step);
  if (is_regular && step <= kSectorBytes) {
    add_run(footprint, addresses[0], 31 * step + 1);
  } else if (is_regular && step >= kLineBytes && step < UINT32_MAX) {
    footprint.count = footprint.sectors = 32;
    for (uint32_t lane = 0; lane < 32; ++lane) footprint.lines[lane] = addresses[lane] / kLineBytes;
    for (uint32_t lane = 0; lane < 32; ++lane)
      footprint.masks[lane] = 1 << (addresses[lane] / kSectorBytes % 4);
  } else {
    const uint32_t news = without_repeats(addresses, mask, kSectorBytes);
    const Groups groups(addresses, news, kLineBytes);
    // A flag for each sector, since lanes that all update one mask would wait for each other.
    std::array<std::array<uint8_t, 4>, 32> used{};
    for (const uint32_t lane : Lanes(news)) {
      used[groups.leader_of[lane]][addresses[lane] / kSectorBytes % 4] = 1;
    }
    uint32_t count = 0;
    uint32_t sectors = 0;
    for (const uint32_t lane : Lanes(groups.leaders)) {
      const auto flags = std::bit_cast<uint32_t>(used[lane]);
      footprint.lines[count] = addresses[lane] / kLineBytes;
      footprint.masks[count++] = flags * 0x01020408 >> 24;  // gathers the four low bits
      sectors += std::popcount(flags);
    }
    footprint.count = count;
    footprint.sectors = sectors;
  }
  set_ideal(footprint, mask, width);
  const uint32_t distinct =
      is_regular ? (step == 0 ? 1 : 32) : std::popcount(without_repeats(addresses, mask, 1));
  footprint.bytes = std::min(distinct * width, footprint.sectors * kSectorBytes);
}

void find_local_footprint(const uint64_t* addresses, uint32_t mask, uint32_t width,
                          Footprint& footprint) {
  footprint.count = footprint.sectors = 0;
  const uint32_t words = std::clamp(width / kWordBytes, 1U, Footprint::kMostLines / 32);
  std::array<uint8_t, 32> sectors{};
  uint32_t leaders = 1;
  if (mask == ~0U && has_step(addresses, 0)) {
    sectors[0] = 15;
  } else {
    const Groups groups(addresses, mask, kWordBytes);
    for (const uint32_t lane : Lanes(mask)) sectors[groups.leader_of[lane]] |= 1U << (lane / 8);
    leaders = groups.leaders;
  }
  for (const uint32_t lane : Lanes(leaders)) {
    for (uint32_t word = 0; word < words; ++word) {
      add_line(footprint, addresses[lane] / kWordBytes + word, sectors[lane]);
    }
  }
  set_ideal(footprint, mask, words * kWordBytes);
  footprint.bytes = std::popcount(mask) * width;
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

uint32_t distinct_addresses(const uint64_t* addresses, uint32_t mask) {
  return has_step(addresses, 0) ? 1 : std::popcount(Groups(addresses, mask, 1).leaders);
}

}  // namespace softwarp::profile
