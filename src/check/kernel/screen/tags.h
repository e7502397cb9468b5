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
#include <type_traits>
#include <utility>

#include "check/kernel/screen/events.h"
#include "check/kernel/screen/runs.h"

namespace softwarp::check {

// By AccessKind. Null if there has been no such access.
using TagPlanes = std::array<uint32_t*, kAccessKinds>;

inline constexpr uint32_t kForeignTag = ~0U;  // ordered before nothing

// Where a warp stands among the times of its block.
struct TagTimes {
  static constexpr uint32_t kThreadShift = 2;

  uint32_t unit;
  uint32_t oldest = 0, first = 0;  // the tags between these two are of no account
  uint32_t floor = 0;              // the time of the block's last barrier
  uint32_t warp_floor = 0;
  uint32_t now = 0;
  uint32_t warp = 0;

  uint32_t tag_of(uint32_t lane) const {
    return now + ((warp * ir::kWarpSize + lane) << kThreadShift);
  }
};

class TagClock {
 public:
  // The bits below the time.
  static uint32_t shift_for(uint32_t threads) {
    return TagTimes::kThreadShift + std::bit_width(std::max(threads, ir::kWarpSize) - 1);
  }

  explicit TagClock(uint32_t threads) : times_{1U << shift_for(threads)} {}

  // The block has the tags from `first` to `end`.
  void begin_block(uint32_t oldest, uint32_t first, uint32_t end) {
    times_ = {times_.unit, oldest, first, first, first, first};
    last_ = end - times_.unit;
    epoch_ = 0;
    if (std::exchange(has_warp_floors_, false)) warp_floors_ = {};
  }
  uint32_t next_time() const { return times_.now + times_.unit; }

  // An entry's epoch counts the barriers before it. A block that runs out of times sees no more.
  void enter(uint16_t epoch) {
    if (epoch == epoch_) return;
    if (static_cast<int16_t>(epoch - epoch_) < 0) doubt("threads have passed different barriers");
    epoch_ = epoch;
    if (times_.now != last_) times_.floor = times_.now += times_.unit;
  }
  void sync_warp(uint32_t warp) {
    has_warp_floors_ = true;
    if (times_.now != last_) warp_floors_[warp] = times_.now += times_.unit;
  }

  TagTimes of_warp(uint32_t warp) const {
    TagTimes times = times_;
    times.warp_floor = std::max(warp_floors_[warp], times.floor);
    times.warp = warp;
    return times;
  }

 private:
  TagTimes times_;
  uint32_t last_ = 0;
  uint16_t epoch_ = 0;
  bool has_warp_floors_ = false;
  std::array<uint32_t, ir::kWarpSize> warp_floors_{};
};

// One warp's access. It is a value, so that the compiler can keep it in registers.
template <ir::AccessKind kKind>
class Tagger {
 public:
  Tagger(TagTimes times, Demand demand, TagPlanes planes)
      : times_(times), demand_(demand), planes_(planes) {}

  // Once several warps have made this kind of access to a cell since the last barrier, another
  // changes nothing, and follows all that they did.
  template <class T>
  [[gnu::always_inline]] auto is_crowd(T old) const {
    return +((old & kManyWarps) != 0) & is_recent(old);
  }
  uint32_t own_tag(size_t cell) const { return planes_[kOwn][cell]; }

  // Each lane of the run has 2^`spread` cells, from `cell` on.
  [[gnu::always_inline]] void add(const Run& run, size_t cell, uint32_t spread) const {
    const uint32_t tag = times_.tag_of(run.lane) | (run.is_crowded ? kManyLanes : 0);
    const uint32_t count = run.count << spread;
    if (run.is_crowded && kOwn == kWrites && demand_ == Demand::None) refuse(kWrites);
    if (count < kWidth) {
      for (uint32_t i = 0; i < count; ++i) update(cell + i, tag + (i >> spread << kThreadShift));
      return;
    }
    constexpr Vector kCells = {0, 1, 2, 3, 4, 5, 6, 7};
    // To add an access twice changes nothing, so the last vector may overlap.
    for (uint32_t next = 0; next < count; next += kWidth) {
      const uint32_t i = std::min(next, count - kWidth);
      update(cell + i, tag + ((kCells + i) >> spread << kThreadShift));
    }
  }

 private:
  static constexpr auto kOwn = static_cast<size_t>(kKind);
  static constexpr auto kWrites = static_cast<size_t>(ir::AccessKind::Write);
  static constexpr uint32_t kManyLanes = 1, kManyWarps = 2, kThreadShift = TagTimes::kThreadShift;
  static constexpr uint32_t kLaneBits = (ir::kWarpSize - 1) << kThreadShift | kManyLanes;
  static constexpr uint32_t kWidth = 8;
  using Vector = uint32_t __attribute__((vector_size(kWidth * sizeof(uint32_t))));

  [[noreturn]] static void refuse(size_t plane) {
    doubt("an access may race", kOwn == kWrites && plane == kWrites ? kComparesStores : 0);
  }
  // Whether accesses of its kind may be unordered.
  bool joins_others() const { return kOwn != kWrites || demand_ == Demand::Agrees; }

  // The rest takes one tag or a Vector of them, and gives flags of the like.
  template <class T>
  using Flags = decltype(+(T{} == T{}));
  template <class F>
  [[gnu::always_inline]] static bool all(F flags) {
    if constexpr (std::is_integral_v<F>) {
      return flags != 0;
    } else {
      return __builtin_reduce_and(flags) < 0;
    }
  }

  template <class T>
  [[gnu::always_inline]] Flags<T> is_earlier(T old) const {
    return old - times_.oldest < times_.floor - times_.oldest;
  }
  template <class T>
  [[gnu::always_inline]] Flags<T> is_recent(T old) const {
    return old - times_.floor < times_.now + times_.unit - times_.floor;
  }
  template <class T>
  [[gnu::always_inline]] Flags<T> is_of_warp(T old, T tag) const {
    return ((old ^ tag) & (times_.unit - 1) & ~kLaneBits) == 0;
  }
  template <class T>
  [[gnu::always_inline]] Flags<T> is_ordered(T old, T tag) const {
    const Flags<T> is_own = (((old ^ tag) | (old & kManyLanes)) & (times_.unit - 1)) == 0;
    const Flags<T> has_met = old - times_.floor < times_.warp_floor - times_.floor;
    return +(old == 0) | is_earlier(old) | (is_recent(old) & is_own) |
           (has_met & is_of_warp(old, tag));
  }

  template <class T>
  [[gnu::always_inline]] T load(size_t plane, size_t cell) const {
    T old;
    std::memcpy(&old, planes_[plane] + cell, sizeof old);
    return old;
  }

  template <class T>
  [[gnu::always_inline]] void follow(size_t plane, size_t cell, T tag) const {
    if (planes_[plane] == nullptr || (plane == kOwn && joins_others())) return;
    const T old = load<T>(plane, cell);
    if (demand_ >= Demand::NoneBefore && !all(old == 0)) refuse(plane);
    if (plane == kWrites && demand_ == Demand::SomeBefore && !all(old >= times_.first))
      doubt("an access reads what nothing has written", kFollowsShared);
    if (!all(is_earlier(old)) && !all(is_ordered(old, tag))) refuse(plane);
  }

  template <class T>
  [[gnu::always_inline]] void update(size_t cell, T tag) const {
    follow(0, cell, tag);
    follow(1, cell, tag);
    follow(2, cell, tag);
    if (kOwn == kWrites && demand_ == Demand::Changes) return;
    if (joins_others()) {
      const T old = load<T>(kOwn, cell);
      if (all(is_crowd(old)) && demand_ != Demand::NoneAtAll) return;
      const T crowd = is_of_warp(old, tag) ? tag | kManyLanes : tag | kManyLanes | kManyWarps;
      tag = is_ordered(old, tag) ? tag : is_recent(old) ? crowd : tag | kForeignTag;
      if (demand_ == Demand::NoneAtAll) tag |= kForeignTag;
    }
    std::memcpy(planes_[kOwn] + cell, &tag, sizeof tag);
  }

  const TagTimes times_;
  const Demand demand_;
  const TagPlanes planes_;
};

// Calls `action.operator()<kKind>()`.
template <class Action>
[[gnu::always_inline]] inline void with_kind(ir::AccessKind kind, Action action) {
  using enum ir::AccessKind;
  if (kind == Read) return action.template operator()<Read>();
  if (kind == Write) return action.template operator()<Write>();
  action.template operator()<Atomic>();
}

}  // namespace softwarp::check
