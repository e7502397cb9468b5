#include "check/kernel/screen/footprint.h"

#include <immintrin.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "check/host/watch.h"

namespace softwarp::check {
namespace {

using ir::AccessKind;

constexpr uint32_t kCoarsestGrain = 4;
constexpr uint32_t kMarksAtOnce = 32;
constexpr uint64_t kBackupPerThread = 256;  // bytes that cost little beside running it

Proof proof_for(const Reachers& reachers, const Tactics& tactics) {
  using enum AccessKind;
  if (!reachers.has(Write) && !(reachers.has(Read) && reachers.has(Atomic))) return Proof::None;
  return tactics.uses_tags ? Proof::Tags : Proof::Marks;
}

// An object that is only stored to needs none, since the launch stores the same when it runs again.
bool needs_backup(const Reachers& reachers, const Tactics& tactics, device::MemoryKind kind) {
  const bool may_have_alias =
      kind == device::MemoryKind::Mapped || kind == device::MemoryKind::Imported;
  return reachers.has(AccessKind::Atomic) ||
         (reachers.has(AccessKind::Write) &&
          (reachers.has(AccessKind::Read) || reachers.has_updates || !tactics.is_repeatable ||
           may_have_alias));
}

// A bit for each of 32 cells.
uint32_t cells_marked(const uint8_t* marks, uint8_t mark) {
  const __m256i all = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(marks));
  return _mm256_movemask_epi8(_mm256_cmpeq_epi8(all, _mm256_set1_epi8(static_cast<char>(mark))));
}

// Sets the bytes of those of 32 cells, from `first` on, that have a bit.
void add_cells(PageBytes& bytes, uint32_t first, uint64_t cells, uint32_t grain) {
  if (cells == ~0U) return add_bytes(bytes, first << grain, kMarksAtOnce << grain);
  const uint64_t one_cell = low_bits(1U << grain), starts = ~uint64_t{0} / one_cell;
  for (uint32_t at = first << grain; cells != 0;
       at += 64, cells = cells >> (32 >> grain) >> (32 >> grain))
    bytes[at / 64] |= _pdep_u64(cells, starts) * one_cell << at % 64;
}

}  // namespace

uint8_t Reachers::add(const Probe& probe, const KernelFacts& facts) {
  sizes |= probe.size;
  std::vector<uint32_t>& known = sites[static_cast<size_t>(probe.kind)];
  const Site& site = facts.sites[probe.site];
  has_strong |= site.is_strong;
  has_updates |= probe.kind == AccessKind::Write && site.op != ir::Op::Store;
  const auto is_alike = [&](uint32_t other) {
    const Site& earlier = facts.sites[other];
    return earlier.line == site.line && earlier.op == site.op && earlier.scope == site.scope &&
           earlier.is_strong == site.is_strong && earlier.may_be_data == site.may_be_data;
  };
  const size_t place = std::ranges::find_if(known, is_alike) - known.begin();
  if (place == UINT8_MAX) doubt("too many lines reach one object");
  if (place == known.size()) known.push_back(probe.site);
  return place + 1;
}

Footprint::Footprint(const Object& reached, Reachers reachers, const Tactics& tactics)
    : object(reached),
      origin(object.region->origin()),
      grain(std::countr_zero(reachers.sizes | 1U << kCoarsestGrain)),
      proof(proof_for(reachers, tactics)),
      reachers_(std::move(reachers)),
      may_signal_(tactics.polls && reachers_.has_strong),
      pages_(make_zeroed_array<Page>((object.region->end() - origin) / kPageBytes + 1)) {
  if (needs_backup(reachers_, tactics, object.region->kind))
    backup_.emplace(object, tactics.threads * kBackupPerThread);
}

// What the host has heard from a kernel that then waits for it cannot be taken back.
bool Footprint::is_usable() const {
  const Region& region = *object.region;
  return can_screen(region, may_signal_ || reachers_.has(AccessKind::Atomic)) &&
         !(may_signal_ && HostWatch::can_watch(region));
}

engine::Span Footprint::open_for_writing(uint64_t address) {
  if (!is_usable()) return {};
  if (backup_) return backup_->secure(address);
  if (!reachers_.has(AccessKind::Write)) return {};
  return {object.begin, object.size, device::memory::host_view(object.begin)};
}

uint8_t* Footprint::add_plane(Page& page, AccessKind kind, Arena& arena) {
  if (uint8_t* marks = page.marks(kind)) return marks;
  if (!is_usable()) doubt("the memory is freed, or is not the program's alone");
  if (!std::exchange(page.is_touched, true)) {
    const uint64_t index = &page - pages_.get();
    page.has_gaps = !object.region->written.are_written(origin + index * kPageBytes, kPageBytes);
    const std::scoped_lock lock(mutex_);
    touched_.push_back(index);
  }
  const size_t size = (kPageBytes >> grain) * (proof == Proof::Tags ? 1 + sizeof(uint32_t) : 1);
  auto* marks = static_cast<uint8_t*>(std::memset(arena.take(size + kOverread), 0, size));
  std::atomic_ref(page.planes[static_cast<size_t>(kind)]).store(marks, std::memory_order_release);
  return marks;
}

bool Footprint::are_written(uint64_t position, uint32_t size) const {
  const WrittenBytes& before = object.region->written;
  const uint8_t* marks = pages_[position / kPageBytes].marks(AccessKind::Write);
  // Without tags, a store is marked before the load that it follows.
  if (marks == nullptr || proof != Proof::Tags) return before.are_written(origin + position, size);
  if (std::memchr(marks + cell_at(position), 0, size >> grain) == nullptr) return true;
  for (uint64_t at = position; at < position + size; at += 1U << grain) {
    if (marks[cell_at(at)] == 0 && !before.are_written(origin + at, 1U << grain)) return false;
  }
  return true;
}

void Footprint::measure_reads() {
  const uint64_t skew = object.begin - origin, end = skew + object.size;
  const uint64_t start = skew + read_so_far.load(std::memory_order_relaxed);
  uint64_t position = start;
  while (position < end) {
    const uint8_t* marks = pages_[position / kPageBytes].marks(AccessKind::Read);
    const uint64_t size = std::min(end - position, kPageBytes - position % kPageBytes);
    if (marks == nullptr || ((position | size) & low_bits(grain)) != 0 ||
        std::memchr(marks + cell_at(position), 0, size >> grain) != nullptr) {
      break;
    }
    position += size;
  }
  if (position != start) read_so_far.store(position - skew, std::memory_order_relaxed);
}

// Only what the launch has written: a copy in another stream may be filling the rest.
void Footprint::undo() const {
  for (size_t i = 0; backup_ && i < touched_.size(); ++i) {
    for (const AccessKind kind : {AccessKind::Write, AccessKind::Atomic}) {
      const uint8_t* marks = pages_[touched_[i]].marks(kind);
      for (uint32_t at = 0; marks != nullptr && at < kPageBytes; at += 1U << grain) {
        if (marks[at >> grain] != 0) undo(origin + touched_[i] * kPageBytes + at, 1U << grain);
      }
    }
  }
}

void add_parts(std::vector<Imprint::Draft>& parts, const uint8_t* marks, uint32_t grain,
               std::span<const uint32_t> sites, AccessKind kind) {
  const uint32_t cells = kPageBytes >> grain;
  uint8_t differences = 0;
  for (uint32_t cell = 0; cell < cells; ++cell) differences |= marks[cell] ^ marks[0];
  if (differences == 0) {
    if (marks[0] != 0) parts.emplace_back(sites[marks[0] - 1], kind).bytes.fill(~uint64_t{0});
    return;
  }
  std::array<uint16_t, UINT8_MAX + 1> ends{};  // by mark: the parts up to its own
  for (uint32_t first = 0; first < cells; first += kMarksAtOnce) {
    for (uint32_t rest = ~cells_marked(marks + first, 0); rest != 0;) {
      const uint8_t mark = marks[first + std::countr_zero(rest)];
      if (ends[mark] == 0) {
        parts.emplace_back(sites[mark - 1], kind);
        ends[mark] = parts.size();
      }
      const uint32_t same = cells_marked(marks + first, mark);
      add_cells(parts[ends[mark] - 1].bytes, first, same, grain);
      rest &= ~same;
    }
  }
}

Imprint Footprint::imprint() {
  std::ranges::sort(touched_);
  Imprint imprint(object.region);
  std::vector<Imprint::Draft> parts;
  for (const uint64_t index : touched_) {
    parts.clear();
    for (size_t kind = 0; kind < kAccessKinds; ++kind) {
      if (const uint8_t* marks = pages_[index].planes[kind])
        add_parts(parts, marks, grain, reachers_.sites[kind], static_cast<AccessKind>(kind));
    }
    imprint.add(index, 1, parts);
  }
  return imprint;
}

}  // namespace softwarp::check
