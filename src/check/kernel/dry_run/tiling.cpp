#include "check/kernel/dry_run/tiling.h"

#include <algorithm>
#include <span>

#include "check/kernel/screen/events.h"

namespace softwarp::check {
namespace {

using ir::AccessKind;

// One user's ranges, on their way into an imprint.
struct Cursor {
  Tiling::User user;
  ByteRanges ranges;
  size_t next = 0;
};

// Adds the user's part of the page at `start`. Gives how many pages from there on it has alike.
uint64_t take_page(Cursor& cursor, uint64_t start, std::vector<Imprint::Draft>& parts) {
  const std::vector<Interval>& all = cursor.ranges.all();
  while (cursor.next < all.size() && all[cursor.next].end <= start) ++cursor.next;
  if (cursor.next == all.size()) return UINT64_MAX;
  const Interval first = all[cursor.next];
  const uint64_t end = start + kPageBytes;
  if (first.begin >= end) return (first.begin - start) / kPageBytes;
  parts.push_back({cursor.user.second, cursor.user.first});
  for (const Interval range : std::span(all).subspan(cursor.next)) {
    if (range.begin >= end) break;
    const uint64_t from = std::max(range.begin, start);
    add_bytes(parts.back().bytes, from - start, std::min(range.end, end) - from);
  }
  return first.begin <= start && first.end >= end ? (first.end - start) / kPageBytes : 1;
}

}  // namespace

ByteRanges Tiling::spread(ByteRanges ranges, const Steps& steps, const Extents& box,
                          uint64_t& budget) const {
  if (ranges.all().empty()) return ranges;
  __int128 low = ranges.all().front().begin, high = ranges.all().back().end;
  for (size_t axis = 0; axis < kAxes; ++axis)
    (steps[axis] < 0 ? low : high) += __int128{steps[axis]} * (box[axis] - 1);
  if (low < object_.begin || high > object_.begin + object_.size)
    doubt("an access leaves its object");
  // The short steps first, since those join ranges.
  std::array<size_t, kAxes> axes{0, 1, 2};
  std::ranges::sort(axes, {}, [&](size_t axis) { return std::max(steps[axis], ~steps[axis]); });
  for (const size_t axis : axes) {
    if (!ranges.repeat(steps[axis], box[axis], budget)) doubt("its accesses are too scattered");
  }
  return ranges;
}

void Tiling::demand_written(const ByteRanges& ranges) const {
  for (const auto [begin, end] : ranges.all()) {
    if (!object_.region->written.are_written(begin, end - begin))
      doubt("an access may read what nothing has written");
  }
}

// Without line information each access of an unrolled loop is a user. If they fill each other's
// gaps, the first stands for all.
void Tiling::join_neighbours(std::map<User, ByteRanges>& users, AccessKind kind) const {
  std::vector<User> nameless;
  ByteRanges together;
  size_t apart = 0;
  for (const auto& [user, ranges] : users) {
    const Site& site = facts_.sites[user.second];
    if (user.first != kind || site.is_strong || facts_.has_source_line(site)) continue;
    nameless.push_back(user);
    together.add(ranges);
    apart += ranges.all().size();
  }
  if (nameless.empty() || 2 * together.all().size() > apart) return;
  for (const User& user : nameless) users.erase(user);
  users[nameless[0]] = std::move(together);
}

void Tiling::add(Tile tile, const Steps& steps, const Extents& box, uint64_t& budget) {
  std::map<User, ByteRanges> users;
  for (auto& [user, ranges] : tile.ranges) users.emplace(user, std::move(ranges));
  for (const AccessKind kind : {AccessKind::Read, AccessKind::Write}) join_neighbours(users, kind);
  ByteRanges reads, writes, updates;
  for (auto& [user, ranges] : users) {
    (user.first == AccessKind::Read    ? reads
     : user.first == AccessKind::Write ? writes
                                       : updates)
        .add(ranges);
    users_[user].add(spread(std::move(ranges), steps, box, budget));
  }
  bytes_written_ += static_cast<unsigned __int128>(writes.bytes()) * box[0] * box[1] * box[2];
  read_.add(spread(reads.without(writes), steps, box, budget));
  updated_.add(spread(updates.without(writes), steps, box, budget));

  // If the first block has found its own bytes unwritten, it writes each before it reads it.
  const WrittenBytes& written = object_.region->written;
  const auto is_blank = [&](Interval range) {
    return written.count_written(range.begin, range.end - range.begin) == 0;
  };
  if (written.is_all_written() || std::ranges::all_of(writes.all(), is_blank)) return;
  reads.add(updates);
  demand_written(spread(tile.has_updates ? writes : writes.without(writes.without(reads)), steps,
                        box, budget));
}

Imprint Tiling::finish() const {
  // As with marks, one line of each kind stands for a byte.
  std::array<ByteRanges, kAccessKinds> touched;
  std::vector<Cursor> cursors;
  for (const auto& [user, ranges] : users_) {
    ByteRanges& earlier = touched[static_cast<size_t>(user.first)];
    cursors.push_back({user, ranges.without(earlier)});
    earlier.add(ranges);
  }
  const ByteRanges& written = touched[static_cast<size_t>(AccessKind::Write)];
  if (written.bytes() != bytes_written_ || read_.overlaps(written) || updated_.overlaps(written) ||
      read_.overlaps(updated_)) {
    doubt("blocks may race");
  }
  demand_written(read_);
  demand_written(updated_);

  Imprint imprint(object_.region);
  std::vector<Imprint::Draft> parts;
  for (uint64_t index = 0;; parts.clear()) {
    uint64_t count = UINT64_MAX;
    for (Cursor& cursor : cursors)
      count =
          std::min(count, take_page(cursor, object_.region->origin() + index * kPageBytes, parts));
    if (count == UINT64_MAX) return imprint;
    imprint.add(index, count, parts);
    index += count;
  }
}

}  // namespace softwarp::check
