#include "check/kernel/screen/imprint.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace softwarp::check {

void Imprint::add(uint64_t index, uint64_t count, std::span<const Draft> drafts) {
  if (drafts.empty()) return;
  std::vector<Part> parts;
  parts.reserve(drafts.size());
  for (const Draft& draft : drafts) {
    parts.push_back({draft.site, draft.kind, ByteSet(draft.bytes)});
    kinds_ |= 1U << static_cast<int>(draft.kind);
  }
  if (!runs_.empty() && runs_.back().index + runs_.back().count == index &&
      runs_.back().parts == parts) {
    runs_.back().count += count;
    return;
  }
  runs_.push_back({index, count, std::move(parts)});
}

// Calls `visit(address, size)` for the longest ranges that accesses of these kinds cover.
template <class Visit>
void Imprint::for_each_range(uint64_t origin, uint32_t kinds, Visit visit) const {
  uint64_t from = 0, to = 0;
  const auto add = [&](uint64_t address, uint64_t length) {
    if (address != to) {
      if (from != to) visit(from, to - from);
      from = address;
    }
    to = address + length;
  };
  for (const Pages& pages : runs_) {
    PageBytes bytes{};
    for (const Part& part : pages.parts) {
      if ((kinds >> static_cast<int>(part.kind) & 1) != 0) part.bytes.add_to(bytes);
    }
    const uint64_t start = origin + pages.index * kPageBytes;
    if (std::ranges::all_of(bytes, [](uint64_t word) { return word == ~uint64_t{0}; })) {
      add(start, pages.count * kPageBytes);
      continue;
    }
    for (uint64_t word = 0; word < pages.count * bytes.size(); ++word) {
      for (uint64_t rest = bytes[word % bytes.size()]; rest != 0; rest &= rest + (rest & -rest)) {
        const int first = std::countr_zero(rest);
        add(start + word * 64 + first, std::countr_one(rest >> first));
      }
    }
  }
  if (from != to) visit(from, to - from);
}

bool Imprint::is_all_written(const Region& touched) const {
  const WrittenBytes& written = touched.written;
  bool is = true;
  if (!written.is_all_written()) {
    for_each_range(touched.origin(), kinds_, [&](uint64_t address, uint64_t length) {
      is = is && written.are_written(address, length);
    });
  }
  return is;
}

// In one range, if it can be: an object that is all written needs no bits any more.
void Imprint::mark_written(Region& touched) const {
  WrittenBytes& written = touched.written;
  const uint32_t kinds = kinds_ & ~(1U << static_cast<int>(ir::AccessKind::Read));
  if (kinds == 0 || written.is_all_written()) return;
  for_each_range(touched.origin(), kinds,
                 [&](uint64_t address, uint64_t length) { written.mark(address, length); });
}

bool can_screen(const Region& region, bool has_atomics) {
  return !region.is_freed && region.kind != device::MemoryKind::Internal &&
         !(region.kind == device::MemoryKind::Imported && has_atomics);
}

}  // namespace softwarp::check
