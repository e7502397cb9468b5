#include "check/kernel/dry_run/byte_ranges.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace softwarp::check {

ByteRanges::ByteRanges(std::vector<Interval> ranges) : ranges_(std::move(ranges)) { sort(); }

void ByteRanges::sort() {
  if (!std::ranges::is_sorted(ranges_, {}, &Interval::begin))
    std::ranges::sort(ranges_, {}, &Interval::begin);
  join_neighbours();
}

void ByteRanges::join_neighbours() {
  size_t count = 0;
  for (const Interval range : ranges_) {
    if (count != 0 && range.begin <= ranges_[count - 1].end)
      ranges_[count - 1].add(range);
    else
      ranges_[count++] = range;
  }
  ranges_.resize(count);
}

uint64_t ByteRanges::bytes() const {
  uint64_t sum = 0;
  for (const Interval range : ranges_) sum += range.end - range.begin;
  return sum;
}

ByteRanges ByteRanges::without(const ByteRanges& other) const {
  ByteRanges rest;
  auto hole = other.ranges_.begin();
  for (auto [begin, end] : ranges_) {
    while (hole != other.ranges_.end() && hole->end <= begin) ++hole;
    for (auto next = hole; next != other.ranges_.end() && next->begin < end; ++next) {
      if (begin < next->begin) rest.ranges_.push_back({begin, next->begin});
      begin = next->end;
    }
    if (begin < end) rest.ranges_.push_back({begin, end});
  }
  return rest;
}

void ByteRanges::add(const ByteRanges& other) {
  std::vector<Interval> both(ranges_.size() + other.ranges_.size());
  std::ranges::merge(ranges_, other.ranges_, both.begin(), {}, &Interval::begin, &Interval::begin);
  ranges_ = std::move(both);
  join_neighbours();
}

bool ByteRanges::repeat(int64_t step, uint32_t count, uint64_t& budget) {
  if (step == 0 || count == 1) return true;
  const uint64_t stride = std::abs(step), reach = stride * (count - 1), back = step < 0 ? reach : 0;
  std::vector<Interval> apart;
  for (const auto [begin, end] : std::exchange(ranges_, {})) {
    if (end - begin >= stride)
      ranges_.push_back({begin - back, end - back + reach});
    else
      apart.push_back({begin - back, end - back});
  }
  if (apart.size() * count > budget) return false;
  budget -= apart.size() * count;
  for (uint64_t shift = 0; shift <= reach && !apart.empty(); shift += stride) {
    for (const auto [begin, end] : apart) ranges_.push_back({begin + shift, end + shift});
  }
  sort();
  return true;
}

}  // namespace softwarp::check
