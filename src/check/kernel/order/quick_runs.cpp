#include "check/kernel/order/quick_runs.h"

#include <cstring>
#include <mutex>

namespace softwarp::check {
namespace {

using Format = RecordFormat;

// Consecutive words of one page.
struct Run {
  ShadowPage& page;
  uint32_t first, count;
  Record record;  // of the first word
};

// The loops here have no branches, so that the compiler makes vector code of them.
class RunAdder {
 public:
  RunAdder(const Visit& visit, const Format& format, const BlockOrder& order)
      : log_size_(std::countr_zero(visit.size)),
        first_(format.first(order.block())),
        block_span_(format.span(order.floor())),
        warp_span_(format.span(order.warp_floor(visit.step.warp))),
        identity_(format.identity()),
        block_bits_(format.first(~0U)),
        warp_bits_(block_bits_ | Format::kWarp) {}

  // Two blocks have read each word and nobody writes nearby: any write races with one of those.
  bool has_nothing_to_add(const Run& run) const {
    const ShadowPage& page = run.page;
    if (page.reads.size() < 2 || page.writes.size() != 0) return false;
    for (uint32_t word = run.first; word < run.first + run.count; ++word) {
      const Record a = std::atomic_ref(page.reads.planes[0][word]).load(std::memory_order_relaxed);
      const Record b = std::atomic_ref(page.reads.planes[1][word]).load(std::memory_order_relaxed);
      if (((a ^ b) & block_bits_) == 0 || (a & b & Format::kBytes) != Format::kBytes ||
          ((a | b) & Format::kStrength) != 0) {
        return false;
      }
    }
    return true;
  }

  bool read(const Run& run, bool keeps_all) const {
    Planes& reads = run.page.reads;
    if (!all_ordered(run, run.page.writes)) return false;
    if (keeps_all && !all_ordered(run, reads)) return false;
    if (reads.size() == 0) run.page.add_plane(reads);
    Record* first = reads.planes[0] + run.first;
    if (reads.size() == 1) {
      if (all_ordered(run, reads)) return fill(run, first), true;
      run.page.add_plane(reads);
    }
    keep_farthest(run, first, reads.planes[1] + run.first);
    return true;
  }

  bool write(const Run& run, const std::byte* values) const {
    Planes& writes = run.page.writes;
    if (!all_ordered(run, writes) || !all_ordered(run, run.page.reads) ||
        run.page.has_more_readers()) {
      return false;
    }
    if (writes.size() == 0) run.page.add_plane(writes);
    fill(run, writes.planes[0] + run.first);
    for (uint32_t plane = 1; plane < writes.size(); ++plane) {
      std::fill_n(writes.planes[plane] + run.first, run.count, 0);
    }
    std::memcpy(run.page.values() + run.first, values, size_t{run.count} * 4);
    return true;
  }

 private:
  Record record_at(Record first, uint64_t word) const {
    return first + (word * 4 >> log_size_ << Format::kThreadShift);
  }

  static bool either(bool a, bool b) { return (static_cast<int>(a) | static_cast<int>(b)) != 0; }
  static bool both(bool a, bool b) { return (static_cast<int>(a) & static_cast<int>(b)) != 0; }

  bool is_ordered(Record old, Record record) const {
    const Record difference = old ^ record;
    const Record span = (difference & warp_bits_) == 0 ? warp_span_ : block_span_;
    return either(either(old == 0, (difference & identity_) == 0), old - first_ < span);
  }

  bool all_ordered(const Run& run, const Planes& planes) const {
    uint64_t unordered = 0;
    for (uint32_t plane = 0, count = planes.size(); plane < count; ++plane) {
      const Record* old = planes.planes[plane] + run.first;
      for (uint64_t i = 0; i < run.count; ++i) {
        unordered |= uint64_t{!is_ordered(old[i], record_at(run.record, i))};
      }
    }
    return unordered == 0;
  }

  void fill(const Run& run, Record* __restrict to) const {
    for (uint64_t i = 0; i < run.count; ++i) to[i] = record_at(run.record, i);
  }

  // As the race rule does.
  void keep_farthest(const Run& run, Record* __restrict first, Record* __restrict second) const {
    for (uint64_t i = 0; i < run.count; ++i) {
      const Record record = record_at(run.record, i);
      const Record a = first[i];
      const Record b = second[i];
      const auto is_as_far = [&](Record bits) {
        return either(((a ^ b) & bits) == 0, ((a ^ record) & bits) != 0);
      };
      const bool takes_first = is_ordered(a, record);
      const bool takes_second =
          either(is_ordered(b, record), both(is_as_far(block_bits_), is_as_far(warp_bits_)));
      first[i] = takes_first ? record : a;
      second[i] = both(!takes_first, takes_second) ? record : b;
    }
  }

  const uint64_t log_size_;
  const Record first_, block_span_, warp_span_, identity_, block_bits_, warp_bits_;
};

// The lanes whose address is `step` more than that of the lane before.
uint32_t lanes_following(const Visit& visit, uint64_t step) {
  uint32_t lanes = 0;
  for (uint32_t lane = 1; lane < ir::kWarpSize; ++lane) {
    lanes |= uint32_t{visit.addresses[lane] - visit.addresses[lane - 1] == step} << lane;
  }
  return lanes & visit.mask & visit.mask << 1;
}

}  // namespace

uint32_t add_quick_runs(const Visit& visit, Shadow& shadow, const RecordFormat& format,
                        const BlockOrder& order, Record stamp, const std::byte* values,
                        bool keeps_all_readers) {
  const RunAdder adder(visit, format, order);
  const bool is_common = visit.space == ir::Space::Global;
  const uint32_t following = lanes_following(visit, visit.size);
  uint32_t rest = visit.mask;
  if (values == nullptr && following != ~1U) {
    // The first and last readers of an address stand for all.
    const uint32_t repeating = lanes_following(visit, 0);
    rest &= ~(repeating & repeating >> 1);
  }

  uint32_t left = 0;
  std::unique_lock<device::SpinLock> lock;
  while (rest != 0) {
    const uint32_t lane = std::countr_zero(rest);
    const uint64_t begin = visit.addresses[lane] - shadow.origin();
    const uint32_t offset = begin % kPageBytes;
    const uint32_t length =
        std::min<uint32_t>(1 + std::countr_one(following >> lane >> 1),
                           (kPageBytes - offset) >> std::countr_zero(visit.size));
    const uint32_t lanes = low_bits(length) << lane;
    rest &= ~lanes;
    if ((offset | length * visit.size) % 4 != 0) {
      left |= lanes;
      continue;
    }
    const Record thread = visit.thread(lane) + Format::kThreadBias;
    const Run run{shadow.page(begin / kPageBytes), offset / 4, length * visit.size / 4,
                  stamp | thread << Format::kThreadShift | Format::kBytes};
    if (is_common && lock.mutex() != &run.page.lock) {
      if (values == nullptr && !keeps_all_readers && adder.has_nothing_to_add(run)) continue;
      if (lock) lock.unlock();
      lock = std::unique_lock(run.page.lock);
    }
    if (!(values != nullptr ? adder.write(run, values + size_t{lane} * visit.size)
                            : adder.read(run, keeps_all_readers))) {
      left |= lanes;
    }
  }
  return left;
}

}  // namespace softwarp::check
