// Whether a run of accesses is ordered after all earlier ones, eight cells of memory at a time.
//
// A cell has a tag for its last write, one for its reads and one for its atomic updates, or 0. From
// the lowest bit up, a tag has two flags, the thread, and a time. The times of one block are a
// range of their own. A flag says that the tag stands for several accesses which nothing orders.
//
// Only barriers of a whole block or warp count, so what passes here passes the race rule too.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "check/kernel/screen/events.h"
#include "check/kernel/screen/runs.h"

namespace softwarp::check {

// By AccessKind. Null if there has been no such access.
using TagPlanes = std::array<uint32_t*, kAccessKinds>;

class TagClock {
 public:
  static constexpr uint32_t kForeign = ~0U;  // ordered before nothing

  // The bits below the time.
  static uint32_t shift_for(uint32_t threads) {
    return kThreadShift + std::bit_width(std::max(threads, ir::kWarpSize) - 1);
  }

  explicit TagClock(uint32_t threads) : unit_(1U << shift_for(threads)) {}

  // The block has the tags from `first` to `end`. Those from `oldest` to `first` are of no account.
  void begin_block(uint32_t oldest, uint32_t first, uint32_t end) {
    oldest_ = oldest;
    first_ = floor_ = now_ = first;
    last_ = end - unit_;
    epoch_ = 0;
    if (std::exchange(has_warp_floors_, false)) warp_floors_ = {};
  }
  uint32_t next_time() const { return now_ + unit_; }

  // An entry's epoch counts the barriers before it. A block that runs out of times sees no more.
  void enter(uint16_t epoch) {
    if (epoch == epoch_) return;
    if (static_cast<int16_t>(epoch - epoch_) < 0) doubt("threads have passed different barriers");
    epoch_ = epoch;
    if (now_ != last_) floor_ = now_ += unit_;
  }
  void sync_warp(uint32_t warp) {
    has_warp_floors_ = true;
    if (now_ != last_) warp_floors_[warp] = now_ += unit_;
  }

  // Each lane of the run has 2^`spread` cells, from `cell` on.
  [[gnu::always_inline]] void add(const TagPlanes& planes, ir::AccessKind kind, Demand demand,
                                  uint32_t warp, const Run& run, size_t cell,
                                  uint32_t spread) const {
    const uint32_t tag = tag_of(warp, run.lane) | (run.is_crowded ? kManyLanes : 0);
    const Access access{planes, kind, demand, std::max(warp_floors_[warp], floor_) - floor_};
    const uint32_t count = run.count << spread;
    bool is_sound = !run.is_crowded || kind != ir::AccessKind::Write;
    if (count < kWidth) {
      for (uint32_t i = 0; i < count; ++i)
        is_sound &= update(access, cell + i, tag + (i >> spread << kThreadShift)) != 0;
    } else {
      constexpr Vector kCells = {0, 1, 2, 3, 4, 5, 6, 7};
      auto sound = kCells < kWidth;
      // To add an access twice changes nothing, so the last vector may overlap.
      for (uint32_t next = 0; next < count; next += kWidth) {
        const uint32_t i = std::min(next, count - kWidth);
        sound &= update(access, cell + i, tag + ((kCells + i) >> spread << kThreadShift));
      }
      is_sound &= __builtin_reduce_and(sound) != 0;
    }
    if (!is_sound) doubt("an access may race, or read what nothing has written");
  }

  uint32_t tag_of(uint32_t warp, uint32_t lane) const {
    return now_ + ((warp * ir::kWarpSize + lane) << kThreadShift);
  }

 private:
  static constexpr uint32_t kManyLanes = 1, kManyWarps = 2, kThreadShift = 2;
  static constexpr uint32_t kLaneBits = (ir::kWarpSize - 1) << kThreadShift | kManyLanes;
  static constexpr uint32_t kWidth = 8;
  using Vector = uint32_t __attribute__((vector_size(kWidth * sizeof(uint32_t))));

  struct Access {
    const TagPlanes& planes;
    ir::AccessKind kind;
    Demand demand;
    uint32_t warp_span;  // of the times from the block's last barrier to the warp's
  };

  // The rest takes one tag or a Vector of them, and gives flags of the like.
  template <class T>
  using Flags = decltype(+(T{} == T{}));
  template <class T>
  [[gnu::always_inline]] Flags<T> is_recent(T old) const {
    return old - floor_ < now_ + unit_ - floor_;
  }
  template <class T>
  [[gnu::always_inline]] Flags<T> is_of_warp(T old, T tag) const {
    return ((old ^ tag) & (unit_ - 1) & ~kLaneBits) == 0;
  }
  template <class T>
  [[gnu::always_inline]] Flags<T> is_ordered(const Access& access, T old, T tag) const {
    const auto is_own = (((old ^ tag) | (old & kManyLanes)) & (unit_ - 1)) == 0;
    return +(old == 0) | +(old - oldest_ < floor_ - oldest_) | (is_recent(old) & +is_own) |
           (+(old - floor_ < access.warp_span) & is_of_warp(old, tag));
  }

  template <class T>
  [[gnu::always_inline]] Flags<T> update(const Access& access, size_t cell, T tag) const {
    const auto load = [&](size_t plane) {
      T old;
      std::memcpy(&old, access.planes[plane] + cell, sizeof old);
      return old;
    };
    constexpr auto kWrites = static_cast<size_t>(ir::AccessKind::Write);
    const auto own = static_cast<size_t>(access.kind);
    auto sound = +(tag == tag);
    if (access.planes[kWrites] != nullptr) {
      const T old = load(kWrites);
      sound &= is_ordered(access, old, tag);
      if (access.demand == Demand::SomeBefore) sound &= +(old >= first_);
      if (access.demand >= Demand::NoneBefore) sound &= +(old == 0);
    }
    for (const size_t plane : {size_t{0}, kAccessKinds - 1}) {
      if (plane == own || access.planes[plane] == nullptr) continue;
      const T old = load(plane);
      sound &= access.demand >= Demand::NoneBefore ? +(old == 0) : is_ordered(access, old, tag);
    }
    if (own != kWrites) {
      const T old = load(own);
      const T crowd = is_of_warp(old, tag) ? tag | kManyLanes : tag | kManyLanes | kManyWarps;
      tag = is_ordered(access, old, tag) ? tag : is_recent(old) ? crowd : tag | kForeign;
      if (access.demand == Demand::NoneAtAll) tag |= kForeign;
    }
    std::memcpy(access.planes[own] + cell, &tag, sizeof tag);
    return sound;
  }

  const uint32_t unit_;  // of time
  uint32_t oldest_ = 0, first_ = 0, last_ = 0;
  uint32_t floor_ = 0;  // the time of the block's last barrier
  uint32_t now_ = 0;
  uint16_t epoch_ = 0;
  bool has_warp_floors_ = false;
  std::array<uint32_t, ir::kWarpSize> warp_floors_{};
};

}  // namespace softwarp::check
