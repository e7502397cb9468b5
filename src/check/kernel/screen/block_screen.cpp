#include "check/kernel/screen/block_screen.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace softwarp::check {
namespace {

using engine::Lanes;
using engine::LogEntry;
using ir::AccessKind;
using ir::Space;

constexpr size_t kLongestKnownLog = 8 << 20;
constexpr uint32_t kCoarsestGrain = 4;
constexpr uint32_t kLastTag = 1U << 31;
constexpr auto kWrites = static_cast<size_t>(AccessKind::Write);

uint32_t grain_of(std::span<const Event> events, Space space) {
  uint32_t sizes = 1U << kCoarsestGrain;
  for (const Event& event : events) {
    for (const Probe& probe : event.probes) sizes |= event.space == space ? probe.size : 0;
  }
  return std::countr_zero(sizes);
}

void demand_inside(Interval bounds, uint64_t address, uint32_t size, uint32_t count) {
  if (address < bounds.begin || address + size * count > bounds.end)
    doubt("an access leaves its object");
  if ((address & (size - 1)) != 0) doubt("an address is not aligned");
}

uint32_t lanes_of(const Run& run) { return low_bits(run.count) << run.lane; }

// The lanes whose access is sound, and adds nothing to its cell.
template <AccessKind kKind>
uint32_t lanes_in_crowds(const LogEntry& entry, const Probe& probe, Interval bounds,
                         const Tagger<kKind>& tagger) {
  using Vector = uint32_t __attribute__((ext_vector_type(32)));
  using Flags = bool __attribute__((ext_vector_type(32)));
  if (bounds.begin + probe.size > bounds.end) return 0;
  const auto first = static_cast<uint32_t>(bounds.begin);
  const auto reach = static_cast<uint32_t>(bounds.end - probe.size - first);
  Vector addresses;
  std::memcpy(&addresses, entry.addresses<uint32_t>(), sizeof addresses);
  addresses += static_cast<uint32_t>(probe.offset);
  const auto is_sound = (addresses - first <= reach) & ((addresses & (probe.size - 1)) == 0);
  const Vector cells = (is_sound ? addresses : 0) >> std::countr_zero(probe.size);
  Vector tags;
#pragma unroll
  for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane) tags[lane] = tagger.own_tag(cells[lane]);
  return __builtin_bit_cast(uint32_t,
                            __builtin_convertvector(is_sound & tagger.is_crowd(tags), Flags));
}

}  // namespace

BlockScreen::BlockScreen(const LaunchState& launch, std::span<const Event> events)
    : launch_(launch),
      events_(events),
      clock_(launch.threads_per_block()),
      shared_grain_(grain_of(events, Space::Shared)),
      local_grain_(grain_of(events, Space::Local)),
      warps_(launch.warps_per_block()) {
  for (const Event& event : events) {
    const bool is_symbol = event.from.kind == Derivation::Kind::Symbol;
    bounds_.push_back(
        bounds_of(event.space, is_symbol ? kFirstSymbolRoot + event.from.index : kNoRoot));
    if (event.space != Space::Shared) continue;
    for (const Probe& probe : event.probes) {
      for (const size_t plane : {kWrites, static_cast<size_t>(probe.kind)}) {
        tags_[plane].resize((launch.shared_end() >> shared_grain_) + 1);
        planes_[plane] = tags_[plane].data();
      }
    }
  }
}

Interval BlockScreen::bounds_of(Space space, uint32_t root) const {
  if (root == kMixedRoot) doubt("an address is made of several pointers");
  Interval bounds{0, launch_.launch.parameters.size()};
  if (space == Space::Shared) bounds.end = launch_.shared_end();
  if (space == Space::Local) bounds.end = launch_.local_end();
  if (space == Space::Const) bounds.end = launch_.launch.constants.size();
  if (root == kNoRoot || root >= kFirstParameterRoot) return bounds;
  const Object* object = launch_.objects.of_symbol(root - kFirstSymbolRoot);
  if (object == nullptr || object->space != space) return bounds;
  return {object->begin, std::min(bounds.end, object->begin + object->size)};
}

void BlockScreen::read(std::span<const std::byte> entries) {
  if (is_repeating_) {
    if (entries.size() <= known_.size() - repeated_ &&
        std::memcmp(entries.data(), &known_[repeated_], entries.size()) == 0) {
      repeated_ += entries.size();
      return;
    }
    is_repeating_ = false;
    is_known_whole_ = true;
    known_.resize(repeated_);
    start_afresh();
    examine(known_);
  }
  examine(entries);
  is_known_whole_ = is_known_whole_ && known_.size() < kLongestKnownLog;
  if (is_known_whole_) known_.insert(known_.end(), entries.begin(), entries.end());
}

// The tags of earlier blocks stay, since they are older than any of this one's.
void BlockScreen::start_afresh() {
  for (Warp& warp : warps_) {
    for (const Copy& copy : warp.copies) std::ranges::fill(cells_of(copy), 0);
    warp.copies.clear();
    warp.absent = 0;
  }
  if (clock_.next_time() > kLastTag / 2) {
    for (std::vector<uint32_t>& plane : tags_) std::ranges::fill(plane, 0);
    clock_.begin_block(0, 0, kLastTag);
  }
  clock_.begin_block(0, clock_.next_time(), kLastTag);
  local_written_.assign(warps_.size() * (launch_.local_end() >> local_grain_), 0);
  table_tags_.assign(events_.size(), 0);
  barrier_epoch_ = ~0U;
}

void BlockScreen::examine(std::span<const std::byte> entries) {
  for_each_entry<uint32_t>(entries, [&](const LogEntry& entry) { examine(entry); });
}

inline void BlockScreen::examine(const LogEntry& entry) {
  const Event& event = events_[entry.site];
  clock_.enter(entry.epoch);
  switch (event.kind) {
    case Event::Kind::Access:
    case Event::Kind::Copy:
      if (event.from.kind != Derivation::Kind::Varies)
        return access(entry, event, entry.mask, bounds_[entry.site]);
      return for_each_value(roots_, entry.mask, [&](uint32_t root, uint32_t lanes) {
        access(entry, event, lanes, bounds_of(event.space, root));
      });
    case Event::Kind::Table:
      return access_table(entry, event);
    case Event::Kind::Roots:
      return copy_addresses(entry, roots_);
    case Event::Kind::Barrier:
      if (std::exchange(barrier_epoch_, entry.epoch) != entry.epoch) barrier_ = event.number;
      if (barrier_ != event.number) doubt("threads wait at different barriers");
      return;
    case Event::Kind::SyncWarp:
      if (entry.mask == low_bits(launch_.threads_per_block() - entry.warp * ir::kWarpSize))
        clock_.sync_warp(entry.warp);
      return;
    case Event::Kind::Meeting:
      return meet(entry);
    case Event::Kind::CommitCopies:
    case Event::Kind::WaitForCopies:
      return end_copies(entry, event);
    case Event::Kind::Doubt:
      doubt("a value may be undefined, a copy is partial, or it prints", event.number);
  }
}

template <AccessKind kKind>
[[gnu::noinline]] void BlockScreen::access_shared(const LogEntry& entry, const Probe& probe,
                                                  uint32_t mask, Interval bounds) {
  const Tagger<kKind> tagger(clock_.of_warp(entry.warp), probe.demand, planes_);
  const uint32_t size = probe.size, grain = shared_grain_;
  if (kKind != AccessKind::Write && entry.rows == 0 && size == 1U << grain) {
    mask &= ~lanes_in_crowds(entry, probe, bounds, tagger);
    if (mask == 0) return;
  }
  const auto add_all = [&](uint32_t spread) __attribute__((always_inline)) {
    for_each_run<uint32_t>(entry, mask, probe.offset, size,
                           [=](const Run& run) __attribute__((always_inline)) {
                             demand_inside(bounds, run.address, size, run.count);
                             tagger.add(run, run.address >> grain, spread);
                           });
  };
  size == 1U << grain ? add_all(0) : add_all(std::countr_zero(size) - grain);
}

void BlockScreen::access_table(const LogEntry& entry, const Event& event) {
  const Probe& probe = event.probes[0];
  const auto [begin, end] = bounds_[entry.site];
  if (event.space == Space::Local) {
    const uint32_t* cells = &local_written_[entry.warp * (launch_.local_end() >> local_grain_)];
    uint32_t lanes = entry.mask;
    for (uint64_t cell = begin >> local_grain_; cell < end >> local_grain_; ++cell)
      lanes &= cells[cell];
    if (lanes != entry.mask) doubt("local memory may be read before it is written");
    return;
  }
  // Whatever came between two such accesses has been checked against the first.
  const TagTimes times = clock_.of_warp(entry.warp);
  if (std::exchange(table_tags_[entry.site], times.tag_of(0)) == times.tag_of(0)) return;
  with_kind(probe.kind, [&]<AccessKind kKind>() {
    const Tagger<kKind> tagger(times, probe.demand, planes_);
    for (uint64_t cell = begin >> shared_grain_, last = end >> shared_grain_; cell < last;) {
      const uint32_t spread = std::bit_width(last - cell) - 1;
      tagger.add({.lane = 0, .count = 1, .is_crowded = true}, cell, spread);
      cell += 1U << spread;
    }
  });
}

void BlockScreen::begin_copies(const LogEntry& entry, uint32_t size, uint32_t mask) {
  for_each_run<uint32_t>(entry, mask, 0, size, [&](const Run& run) {
    std::ranges::fill(cells_of(warps_[entry.warp].copies.emplace_back(Copy{run, size})),
                      kForeignTag);
  });
}

void BlockScreen::access(const LogEntry& entry, const Event& event, uint32_t mask,
                         Interval bounds) {
  for (const Probe& probe : event.probes) {
    if (event.space == Space::Local) {
      access_local(entry, probe, mask, bounds);
    } else if (event.space == Space::Shared) {
      with_kind(probe.kind,
                [&]<AccessKind kKind>() { access_shared<kKind>(entry, probe, mask, bounds); });
      if (event.kind == Event::Kind::Copy) begin_copies(entry, probe.size, mask);
    } else {
      Interval read;
      for_each_run<uint32_t>(entry, mask, probe.offset, probe.size, [&](const Run& run) {
        demand_inside(bounds, run.address, probe.size, run.count);
        read.add({run.address, run.address + probe.size * run.count});
      });
      if (event.space == Space::Const)
        constant_reads_[launch_.facts->sites[probe.site].origin].add(read);
    }
  }
}

void BlockScreen::access_local(const LogEntry& entry, const Probe& probe, uint32_t mask,
                               Interval bounds) {
  const size_t first = size_t{entry.warp} * (launch_.local_end() >> local_grain_);
  const bool is_uniform = entry.rows == 1 && entry.stride == 0;
  for (const uint32_t lane : Lanes(is_uniform ? mask & -mask : mask)) {
    const uint32_t address = address_of<uint32_t>(entry, lane) + probe.offset;
    const uint32_t lanes = is_uniform ? mask : 1U << lane;
    demand_inside(bounds, address, probe.size, 1);
    for (uint32_t& written : std::span(&local_written_[first + (address >> local_grain_)],
                                       probe.size >> local_grain_)) {
      if (probe.kind == AccessKind::Write) written |= lanes;
      if ((lanes & ~written) != 0) doubt("local memory is read before it is written");
    }
  }
}

// Lanes that are named and not here must be about to exit. If they came to meet, they would be
// logged.
void BlockScreen::meet(const LogEntry& entry) {
  uint32_t& absent = warps_[entry.warp].absent;
  std::array<uint32_t, ir::kWarpSize> members{};
  copy_addresses(entry, members);
  if ((entry.mask & absent) != 0) doubt("lanes meet at different instructions");
  for_each_value(members, entry.mask, [&](uint32_t named, uint32_t lanes) {
    if ((named & entry.mask) != lanes) doubt("a mask does not fit its lanes");
    absent |= named & ~entry.mask;
  });
}

std::span<uint32_t> BlockScreen::cells_of(const Copy& copy) {
  return {planes_[kWrites] + (copy.run.address >> shared_grain_),
          copy.run.count * copy.size >> shared_grain_};
}

// A copy that has been waited for counts as a store that its thread makes then.
void BlockScreen::end_copies(const LogEntry& entry, const Event& event) {
  std::vector<Copy>& copies = warps_[entry.warp].copies;
  for (Copy& copy : copies) {
    const uint32_t present = lanes_of(copy.run) & entry.mask;
    if (present != 0 && present != lanes_of(copy.run)) doubt("lanes part between their copies");
    if (present != 0 && event.kind == Event::Kind::CommitCopies) ++copy.commits;
  }
  if (event.kind == Event::Kind::CommitCopies) return;
  std::erase_if(copies, [&](const Copy& copy) {
    if ((lanes_of(copy.run) & entry.mask) == 0 || copy.commits <= event.number) return false;
    const std::span<uint32_t> cells = cells_of(copy);
    const uint32_t spread = std::countr_zero(copy.size) - shared_grain_;
    for (uint32_t cell = 0; cell < cells.size(); ++cell)
      cells[cell] = clock_.of_warp(entry.warp).tag_of(copy.run.lane + (cell >> spread));
    return true;
  });
}

}  // namespace softwarp::check
