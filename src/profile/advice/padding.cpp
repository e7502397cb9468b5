// The length of a row is read off the site's worst request. Each padding that keeps the alignment
// of all accesses to the tile is then tried on that request, and the least that does best is named.
#include "profile/advice/padding.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "engine/warp_call.h"
#include "profile/count/memory_rules.h"

namespace softwarp::profile {
namespace {

constexpr uint32_t kMostPadding = 64;
constexpr uint32_t kMostStaticBytes = 48 << 10;

struct Tile {
  Extent extent;
  uint32_t alignment = 4;  // that its rows must keep; less would not change the bank
  bool is_dense = false;   // the hardware lays it out, without gaps
};

// Sites that reach the same bytes, directly or through others, use one array.
Tile tile_of(const Measurement& measurement, const Site& site) {
  Tile tile{site.extent};
  for (Extent before; before.low != tile.extent.low || before.high != tile.extent.high;) {
    before = tile.extent;
    for (const Site& other : measurement.sites) {
      if (other.memory != Memory::Shared || !other.extent.overlaps(tile.extent)) continue;
      tile.extent.add(other.extent);
      tile.alignment = std::max(tile.alignment, other.form == Form::Plain ? other.width : 16);
      tile.is_dense |= other.form == Form::Tensor;
    }
  }
  return tile;
}

// The least distance between two runs of consecutive bytes. 0 if they are too close to be rows.
uint64_t row_length(const Request& request, uint32_t width) {
  std::vector<uint64_t> offsets;
  for (const uint32_t lane : engine::Lanes(request.mask)) offsets.push_back(request.offsets[lane]);
  std::ranges::sort(offsets);
  uint64_t length = UINT64_MAX;
  for (uint64_t start = offsets[0], end = start; const uint64_t offset : offsets) {
    if (offset > end) length = std::min(length, offset - std::exchange(start, offset));
    end = offset + width;
  }
  return length >= kSectorBytes && length != UINT64_MAX ? length : 0;
}

uint32_t wavefronts_with(const Site& site, uint64_t row, uint32_t padding) {
  std::array<uint64_t, 32> offsets = site.worst.offsets;
  uint64_t first = UINT64_MAX;
  for (const uint32_t lane : engine::Lanes(site.worst.mask)) first = std::min(first, offsets[lane]);
  for (const uint32_t lane : engine::Lanes(site.worst.mask))
    offsets[lane] += (offsets[lane] - first) / row * padding;
  const bool may_pair = site.operation == Operation::Load && site.form == Form::Plain;
  return shared_wavefronts(offsets.data(), site.worst.mask, site.width,
                           may_pair ? Operation::Load : Operation::Store)
      .actual;
}

std::string describe_padding(const Site& site, const Tile& tile, uint32_t bytes) {
  if (site.form == Form::Plain && bytes == site.width && bytes == tile.alignment)
    return fmt::format("one element ({} bytes)", bytes);
  if (site.form == Form::Plain && site.width < tile.alignment)
    return fmt::format("{} bytes ({} elements)", bytes, bytes / site.width);
  return fmt::format("{} bytes ({} halves or {} floats)", bytes, bytes / 2, bytes / 4);
}

}  // namespace

std::string remedy_for_conflict(const Measurement& measurement, const Site& site) {
  const Tile tile = tile_of(measurement, site);
  if (tile.is_dense) {
    return "Choose a swizzle in the tensor map, and index the tile to match. A tensor copy leaves "
           "no room for padding.";
  }
  const uint64_t found = row_length(site.worst, site.width);
  const uint64_t row = found != 0 ? found : kLineBytes;
  const uint32_t in_use = measurement.shape.resources.static_shared;
  uint32_t best = 0;
  for (uint32_t padding = tile.alignment; padding <= kMostPadding; padding += tile.alignment) {
    // The kernel must still build, even if all its arrays are padded alike.
    const bool fits =
        in_use > kMostStaticBytes || in_use + in_use / row * padding <= kMostStaticBytes;
    if (fits && wavefronts_with(site, row, padding) < wavefronts_with(site, row, best))
      best = padding;
  }
  const bool is_strict = tile.alignment > std::max(site.width, 4U) || tile.alignment >= 16;
  const std::string limit =
      is_strict
          ? fmt::format(" Accesses to this tile need rows that start at multiples of {} bytes.",
                        tile.alignment)
          : "";
  const bool can_swizzle = !is_fragment(site.form);
  if (best == 0) {
    return (can_swizzle
                ? "Swizzle the index, or change which lane takes which element, so that the "
                  "lanes fall in different banks."
                : "Use smaller tiles or dynamic shared memory, so that rows can be padded.") +
           limit;
  }
  const uint32_t left = wavefronts_with(site, row, best);
  return fmt::format(
      "{} {}{}{}.{}", found != 0 ? "Pad each row by" : "After every 128 bytes, leave a gap of",
      describe_padding(site, tile, best),
      left > site.worst.ideal_units ? fmt::format(", which leaves {} wavefronts", left) : "",
      can_swizzle ? ", or swizzle the index, so that the lanes fall in different banks"
                  : ", and give wmma the new stride",
      limit);
}

}  // namespace softwarp::profile
