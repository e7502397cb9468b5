// How the hardware serves one warp-wide access. `addresses` has an entry for each of 32 lanes.
#pragma once

#include <array>
#include <cstdint>

#include "profile/measurement.h"

namespace softwarp::profile {

// The 128-byte lines that a request touches, with a bit for each of their four sectors.
struct Footprint {
  // Enough for 32 lanes of local memory that each read eight words.
  static constexpr uint32_t kMostLines = 256;

  uint32_t count = 0;
  uint32_t sectors = 0;
  uint32_t ideal_sectors = 0;
  uint32_t bytes = 0;  // that are used; lanes with one address count once if they are neighbours
  std::array<uint64_t, kMostLines> lines;
  std::array<uint8_t, kMostLines> masks;
};

// `width` is at most a sector, and addresses are aligned to it.
void find_global_footprint(const uint64_t* addresses, uint32_t mask, uint32_t width,
                           Footprint& footprint);

// Local memory is interleaved: line w holds word w of each of the 32 lanes.
void find_local_footprint(const uint64_t* addresses, uint32_t mask, uint32_t width,
                          Footprint& footprint);

struct Wavefronts {
  uint32_t actual = 0;
  uint32_t ideal = 0;
};

// In an atomic, lanes with the same word take turns; in the other operations they share it.
Wavefronts shared_wavefronts(const uint64_t* addresses, uint32_t mask, uint32_t width,
                             Operation operation);

uint32_t distinct_addresses(const uint64_t* addresses, uint32_t mask);

}  // namespace softwarp::profile
