// A log's entries, and their addresses as runs of memory.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "check/written_bytes.h"
#include "engine/event_log.h"
#include "engine/warp_call.h"

namespace softwarp::check {

template <class Address>
inline constexpr engine::Log kLogOf =
    sizeof(Address) == 8 ? engine::Log::Wide : engine::Log::Narrow;

template <class Address, class Visit>
[[gnu::always_inline]] inline void for_each_entry(std::span<const std::byte> log, Visit visit) {
  for (const std::byte* at = log.data(); at != log.data() + log.size();) {
    const auto& entry = *reinterpret_cast<const engine::LogEntry*>(at);
    at += engine::LogEntry::size_of(kLogOf<Address>, entry.rows);
    visit(entry);
  }
}

template <class Address>
Address address_of(const engine::LogEntry& entry, uint32_t lane) {
  if (entry.rows == 0) return entry.addresses<Address>()[lane];
  const uint32_t row = lane * entry.rows / ir::kWarpSize;
  const int64_t column = lane & ((ir::kWarpSize >> entry.rows / 2) - 1);
  return entry.addresses<uint64_t>()[row] + column * entry.stride;
}

template <class Address>
void copy_addresses(const engine::LogEntry& entry, std::array<Address, ir::kWarpSize>& to) {
  if (entry.rows == 0) {
    std::memcpy(to.data(), entry.addresses<Address>(), sizeof to);
  } else if (entry.rows == 1 && entry.stride == 0) {
    to.fill(address_of<Address>(entry, 0));
  } else {
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      to[lane] = address_of<Address>(entry, lane);
  }
}

// `count` elements side by side, of `lane` and the lanes after it.
struct Run {
  uint64_t address;
  uint32_t lane, count;
  bool is_crowded = false;  // its one element is that of several lanes
};

// The lanes whose address is `base` plus `stride` for each lane before them.
template <class Address>
[[gnu::always_inline]] inline uint32_t lanes_in_line(const Address* addresses, Address base,
                                                     Address stride) {
  using Vector = Address __attribute__((ext_vector_type(32)));
  using Flags = bool __attribute__((ext_vector_type(32)));
  constexpr Vector kLane = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                            16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
  Vector all;
  __builtin_memcpy(&all, addresses, sizeof all);
  const Vector line = stride == 0 ? Vector(base) : (kLane << std::countr_zero(stride)) + base;
  return __builtin_bit_cast(uint32_t, __builtin_convertvector(all == line, Flags));
}

// The lanes whose address is `step` more than that of the lane before. The first bit means nothing.
template <class Address>
[[gnu::always_inline]] inline uint32_t lanes_following(const engine::LogEntry& entry,
                                                       Address step) {
  using Vector = Address __attribute__((ext_vector_type(32)));
  using Flags = bool __attribute__((ext_vector_type(32)));
  Vector own, before;
  std::memcpy(&own, entry.addresses<Address>(), sizeof own);
  std::memcpy(&before, entry.addresses<std::byte>() - sizeof step, sizeof before);
  return __builtin_bit_cast(uint32_t, __builtin_convertvector(own - before == step, Flags));
}

// Calls `visit(value, lanes)` for each value that some lanes of `mask` have.
template <class T, class Visit>
void for_each_value(const std::array<T, ir::kWarpSize>& values, uint32_t mask, Visit visit) {
  while (mask != 0) {
    const T value = values[std::countr_zero(mask)];
    const uint32_t lanes = mask & lanes_in_line<T>(values.data(), value, 0);
    visit(value, lanes);
    mask &= ~lanes;
  }
}

// Calls `visit(run)` until all the accesses of `size` bytes by the lanes of `mask` are covered.
template <class Address, class Visit>
[[gnu::always_inline]] inline void for_each_run(const engine::LogEntry& entry, uint32_t mask,
                                                int64_t offset, uint32_t size, Visit visit) {
  uint32_t rows = entry.rows;
  int64_t stride = entry.stride;
  const uint64_t* bases = entry.addresses<uint64_t>();
  uint64_t found_base = 0;
  if (rows == 0) {
    const Address* addresses = entry.addresses<Address>();
    const uint32_t first = std::countr_zero(mask), last = std::bit_width(mask) - 1;
    stride = addresses[last] == addresses[first] ? 0 : size;
    const auto base = static_cast<Address>(addresses[first] - first * stride);
    if (addresses[last] != static_cast<Address>(base + last * stride) ||
        (mask & ~lanes_in_line<Address>(addresses, base, stride)) != 0) {
      const uint32_t following = lanes_following<Address>(entry, size) & mask & mask << 1;
      const uint32_t in_runs = following | following >> 1;
      for (const uint32_t lane : engine::Lanes(mask & ~in_runs))
        visit(Run{static_cast<Address>(addresses[lane] + offset), lane, 1});
      for (const uint32_t lane : engine::Lanes(in_runs & ~following))
        visit(Run{static_cast<Address>(addresses[lane] + offset), lane,
                  1U + std::countr_one(following >> lane >> 1)});
      return;
    }
    rows = 1;
    found_base = base;
    bases = &found_base;
  }

  const uint32_t width = ir::kWarpSize >> rows / 2;
  for (uint32_t row = 0; row < rows; ++row) {
    uint64_t lanes = mask >> row * width & ((uint64_t{1} << width) - 1);
    const auto run_at = [&](uint32_t column, uint32_t count) {
      return Run{static_cast<Address>(bases[row] + offset + column * stride), row * width + column,
                 count, stride == 0 && (lanes & (lanes - 1)) != 0};
    };
    if (stride == size) {
      for (; lanes != 0; lanes &= lanes + (lanes & -lanes)) {
        const uint32_t column = std::countr_zero(lanes);
        visit(run_at(column, std::countr_one(lanes >> column)));
      }
    } else {
      for (; lanes != 0; lanes = stride == 0 ? 0 : lanes & (lanes - 1))
        visit(run_at(std::countr_zero(lanes), 1));
    }
  }
}

}  // namespace softwarp::check
