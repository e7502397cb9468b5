#include "check/kernel/screen/footprint.h"

#include <immintrin.h>

#include <algorithm>
#include <cstring>

namespace softwarp::check {
namespace {

using ir::AccessKind;

constexpr uint32_t kCoarsestGrain = 4;
constexpr uint32_t kMarksAtOnce = 32;
constexpr AccessKind kChanges[] = {AccessKind::Write, AccessKind::Atomic};

bool may_race(const Reachers& reachers) {
  const auto has = [&](AccessKind kind) {
    return !reachers.sites[static_cast<size_t>(kind)].empty();
  };
  return has(AccessKind::Write) || (has(AccessKind::Read) && has(AccessKind::Atomic));
}

// A bit for each of 32 cells.
uint32_t cells_marked(const uint8_t* marks, uint8_t mark) {
  const __m256i all = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(marks));
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(all, _mm256_set1_epi8(static_cast<char>(mark))));
}

// Sets the bytes of those of 32 cells, from `first` on, that have a bit.
void add_cells(Touch& touch, uint32_t first, uint64_t cells, uint32_t grain) {
  if (cells == ~0U) return touch.add(first << grain, kMarksAtOnce << grain);
  const uint64_t one_cell = low_bits(1U << grain), starts = ~uint64_t{0} / one_cell;
  for (uint32_t at = first << grain; cells != 0;
       at += 64, cells = cells >> (32 >> grain) >> (32 >> grain))
    touch.bytes[at / 64] |= _pdep_u64(cells, starts) * one_cell << at % 64;
}

void mark_written(WrittenBytes& written, uint64_t address, const Touch& touch) {
  for (uint64_t bytes : touch.bytes) {
    for (; bytes != 0; bytes &= bytes + (bytes & -bytes)) {
      const int first = std::countr_zero(bytes);
      written.mark(address + first, std::countr_one(bytes >> first));
    }
    address += 64;
  }
}

}  // namespace

uint8_t Reachers::add(const Probe& probe, const KernelFacts& facts) {
  sizes |= probe.size;
  std::vector<uint32_t>& known = sites[static_cast<size_t>(probe.kind)];
  const Site& site = facts.sites[probe.site];
  const auto is_alike = [&](uint32_t other) {
    const Site& earlier = facts.sites[other];
    return earlier.line == site.line && earlier.op == site.op && earlier.scope == site.scope &&
           earlier.is_strong == site.is_strong;
  };
  const size_t place = std::ranges::find_if(known, is_alike) - known.begin();
  if (place == UINT8_MAX) doubt("too many lines reach one object");
  if (place == known.size()) known.push_back(probe.site);
  return place + 1;
}

Footprint::Footprint(const Object& reached, Reachers reachers)
    : object(reached),
      origin(object.region->origin()),
      grain(std::countr_zero(reachers.sizes | 1U << kCoarsestGrain)),
      has_tags(may_race(reachers)),
      reachers_(std::move(reachers)),
      pages_(make_zeroed_array<Page>((object.region->end() - origin) / kPageBytes + 1)) {}

std::byte* Footprint::host_of(uint64_t index) const {
  return device::memory::host_view(object.begin) - (object.begin - origin) + index * kPageBytes;
}

uint8_t* Footprint::add_plane(Page& page, AccessKind kind, Arena& arena) {
  if (uint8_t* marks = page.marks(kind)) return marks;
  const Region& region = *object.region;
  if (region.is_freed || region.kind == device::MemoryKind::Internal ||
      (kind == AccessKind::Atomic && region.kind == device::MemoryKind::Imported)) {
    doubt("the memory is not the program's alone");
  }
  const uint64_t index = &page - pages_.get(), start = origin + index * kPageBytes;
  std::byte* original = nullptr;
  if (kind != AccessKind::Read && !page.marks(kChanges[0]) && !page.marks(kChanges[1])) {
    const uint64_t begin = std::max(start, region.begin) - start;
    const uint64_t end = std::min<uint64_t>(kPageBytes, region.end() - start);
    original = arena.take(end);
    std::memcpy(original + begin, host_of(index) + begin, end - begin);
  }
  if (page.number == 0) page.has_gaps = !region.written.are_written(start, kPageBytes);
  if (page.number == 0 || original != nullptr) {
    const std::scoped_lock lock(mutex_);
    if (page.number == 0) {
      touched_.push_back({index});
      page.number = touched_.size();
    }
    if (original != nullptr) touched_[page.number - 1].original = original;
  }
  const size_t size = (kPageBytes >> grain) * (has_tags ? 1 + sizeof(uint32_t) : 1);
  auto* marks = static_cast<uint8_t*>(std::memset(arena.take(size), 0, size));
  std::atomic_ref(page.planes[static_cast<size_t>(kind)]).store(marks, std::memory_order_release);
  return marks;
}

bool Footprint::are_written(uint64_t position, uint32_t size) const {
  const WrittenBytes& before = object.region->written;
  const uint8_t* marks = page_at(position).marks(AccessKind::Write);
  if (marks == nullptr) return before.are_written(origin + position, size);
  if (std::memchr(marks + cell_at(position), 0, size >> grain) == nullptr) return true;
  for (uint64_t at = position; at < position + size; at += 1U << grain) {
    if (marks[cell_at(at)] == 0 && !before.are_written(origin + at, 1U << grain)) return false;
  }
  return true;
}

void Footprint::undo() const {
  for (const auto [index, original] : touched_) {
    std::byte* host = host_of(index);
    for (const AccessKind kind : kChanges) {
      const uint8_t* marks = pages_[index].marks(kind);
      for (uint32_t at = 0; marks != nullptr && at < kPageBytes; at += 1U << grain) {
        // A store that has faulted may have gone to memory that nobody can write.
        if (marks[at >> grain] != 0 && std::memcmp(host + at, original + at, 1U << grain) != 0)
          std::memcpy(host + at, original + at, 1U << grain);
      }
    }
  }
}

void Footprint::add_touches(TouchedPage& summary, AccessKind kind, const UseOf& use_of) const {
  const uint8_t* marks = pages_[summary.index].marks(kind);
  if (marks == nullptr) return;
  std::array<uint16_t, UINT8_MAX + 1> places{};  // of each mark's touch, plus 1
  const auto touch_of = [&](uint8_t mark) -> Touch& {
    std::vector<Touch>& touches = summary.touches;
    if (places[mark] == 0) {
      const UseRef& use = use_of(reachers_.sites[static_cast<size_t>(kind)][mark - 1],
                                 kind != AccessKind::Read, origin + summary.index * kPageBytes);
      places[mark] = std::ranges::find(touches, use, &Touch::use) - touches.begin() + 1;
      if (places[mark] > touches.size()) touches.push_back({use});
    }
    return touches[places[mark] - 1];
  };
  const uint32_t cells = kPageBytes >> grain;
  if (marks[0] != 0 && std::memcmp(marks, marks + 1, cells - 1) == 0)
    return touch_of(marks[0]).bytes.fill(~uint64_t{0});
  for (uint32_t first = 0; first < cells; first += kMarksAtOnce) {
    for (uint32_t rest = ~cells_marked(marks + first, 0); rest != 0;) {
      const uint8_t mark = marks[first + std::countr_zero(rest)];
      const uint32_t same = cells_marked(marks + first, mark);
      add_cells(touch_of(mark), first, same, grain);
      rest &= ~same;
    }
  }
}

void Footprint::commit(const UseOf& use_of, const std::function<void(const TouchedPage&)>& add) {
  std::ranges::sort(touched_, {}, &Touched::index);
  Region& region = *object.region;
  TouchedPage summary{&region};
  for (const auto [index, original] : touched_) {
    summary.index = index;
    summary.values = reinterpret_cast<const uint32_t*>(host_of(index));
    summary.touches.clear();
    for (const AccessKind kind : {AccessKind::Read, AccessKind::Write, AccessKind::Atomic})
      add_touches(summary, kind, use_of);
    for (const Touch& touch : summary.touches) {
      if (touch.use->writes() && pages_[index].has_gaps)
        mark_written(region.written, origin + index * kPageBytes, touch);
    }
    add(summary);
  }
}

}  // namespace softwarp::check
