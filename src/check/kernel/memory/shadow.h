// The accesses that one launch has made to one piece of memory: a few records for each word.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "check/region.h"
#include "check/zeroed_array.h"
#include "device/base/spin_lock.h"

namespace softwarp::check {

// Who makes an access. A thread's asynchronous copies run beside it, like threads of their own, and
// so do the products of a warpgroup beside its first thread, and what a thread gives the
// TensorCore.
enum class Actor : uint8_t { Thread, Copy, BulkCopy, BulkSource, Product, TensorCore };

// One access, or 0 for none. From the lowest bit up:
//   4  the bytes of the word that it touched
//   2  0 if weak, else 1 + its scope, of which Device stands for System too
//   2  log2 of the bytes that each thread touched: lanes side by side in a word share a record
//   11 the thread that has, or would have, byte 0, plus 32
// and then, as wide as the launch needs: the site, the block's time, the Actor, the block.
using Record = uint64_t;

class RecordFormat {
 public:
  static constexpr Record kBytes = 0xf;
  static constexpr uint32_t kStrengthShift = 4, kGrainShift = 6, kThreadShift = 8, kSiteShift = 19;
  static constexpr Record kStrength = 3U << kStrengthShift;
  static constexpr uint32_t kThreadBias = 32;
  static constexpr Record kWarp = Record{0x7e0} << kThreadShift;

  RecordFormat(size_t sites, uint64_t blocks);

  // A block that outlives its time bits stays at the last time, and passes for ordered.
  Record make(uint32_t block, Actor actor, uint32_t time, uint32_t site, uint32_t strength) const {
    return first(block) | Record{static_cast<uint8_t>(actor)} << actor_shift_ |
           Record{std::min(time, last_time_)} << time_shift_ | Record{site} << kSiteShift |
           strength << kStrengthShift;
  }
  bool has_run_out(uint32_t time) const { return time > last_time_; }
  // The records of a block's threads before `time` are the `span(time)` from `first(block)` on.
  Record first(uint32_t block) const { return Record{block} << block_shift_; }
  Record span(uint32_t time) const { return Record{std::min(time, last_time_ + 1)} << time_shift_; }
  // The bits that two records share when one actor made both.
  Record identity() const { return identity_; }

  uint32_t block(Record record) const { return record >> block_shift_; }
  Actor actor(Record record) const { return static_cast<Actor>(record >> actor_shift_ & 7); }
  uint32_t time(Record record) const { return record >> time_shift_ & last_time_; }
  uint32_t site(Record record) const { return (record & site_mask_) >> kSiteShift; }
  Record site_mask() const { return site_mask_; }
  static uint32_t strength(Record record) { return record >> kStrengthShift & 3; }
  static uint32_t thread(Record record, uint32_t byte) {
    return (record >> kThreadShift & 0x7ff) - kThreadBias + (byte >> (record >> kGrainShift & 3));
  }

 private:
  uint32_t time_shift_, actor_shift_, block_shift_, last_time_;
  Record site_mask_, identity_;
};

// A plane has one record for each word of a page. A page gets more of them as words need them.
struct Planes {
  static constexpr uint32_t kMost = 4;

  std::array<Record*, kMost> planes{};
  std::atomic<uint32_t> count{0};

  uint32_t size() const { return count.load(std::memory_order_acquire); }
};

class ShadowPage {
 public:
  ShadowPage(uint64_t page_index, uint32_t word_count) : index(page_index), words(word_count) {}
  ShadowPage(const ShadowPage&) = delete;
  ShadowPage& operator=(const ShadowPage&) = delete;
  ~ShadowPage();

  Record* add_plane(Planes& to) const;
  // What the last store left in each word.
  uint32_t* values() { return values_ != nullptr ? values_ : make_values(); }
  const uint32_t* values_if_any() const { return values_; }

  // Of a word: the unordered reads that the planes have no room for.
  std::vector<Record>& more_readers(uint32_t word) {
    more_readers_.resize(words);
    return more_readers_[word];
  }
  bool has_more_readers() const { return !more_readers_.empty(); }

  const uint64_t index;
  const uint32_t words;
  device::SpinLock lock;
  Planes reads, writes;

 private:
  uint32_t* make_values();

  uint32_t* values_ = nullptr;
  std::vector<std::vector<Record>> more_readers_;
};

class Shadow {
 public:
  // `origin` is a multiple of 32.
  Shadow(uint64_t origin, uint64_t end) : origin_(origin), size_(end - origin) {}

  uint64_t origin() const { return origin_; }
  // May be called from many threads.
  ShadowPage& page(uint64_t index) {
    ShadowPage** table = table_.load(std::memory_order_acquire);
    ShadowPage* page =
        table != nullptr ? std::atomic_ref(table[index]).load(std::memory_order_acquire) : nullptr;
    return page != nullptr ? *page : add_page(index);
  }
  std::vector<std::unique_ptr<ShadowPage>>& pages() { return pages_; }

  void note_write() {
    if (!may_have_writes()) has_writes_.store(true, std::memory_order_relaxed);
  }
  bool may_have_writes() const { return has_writes_.load(std::memory_order_relaxed); }
  // Calls `is_wanted(record, address)` for the writes to a range until it holds.
  template <class Test>
  void find_write(uint64_t address, uint64_t size, const Test& is_wanted) {
    for (uint64_t at = address - origin_, end = at + size; at < end; at = (at | 3) + 1) {
      const Planes& writes = page(at / kPageBytes).writes;
      const uint32_t planes = writes.size();
      const uint32_t bytes = low_bits(end - at) << at % 4 & RecordFormat::kBytes;
      if (planes == 0) at |= kPageBytes - 1;
      for (uint32_t plane = 0; plane < planes; ++plane) {
        const Record record = std::atomic_ref(writes.planes[plane][at % kPageBytes / 4])
                                  .load(std::memory_order_relaxed);
        if ((record & bytes) == 0) continue;
        if (is_wanted(record, origin_ + at - at % 4 + std::countr_zero(record & bytes))) return;
      }
    }
  }

 private:
  ShadowPage& add_page(uint64_t index);

  const uint64_t origin_, size_;
  std::atomic<ShadowPage**> table_{nullptr};
  std::atomic<bool> has_writes_{false};
  device::SpinLock lock_;
  ZeroedArray<ShadowPage*> table_storage_;
  std::vector<std::unique_ptr<ShadowPage>> pages_;
};

}  // namespace softwarp::check
