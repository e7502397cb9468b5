#include "check/kernel/screen/global_screen.h"

#include <cstring>
#include <utility>

namespace softwarp::check {
namespace {

using engine::LogEntry;
using ir::AccessKind;
using From = Derivation::Kind;

// Tags start at the second block's place, and end before TagClock::kForeign.
int block_shift_of(const LaunchState& launch) {
  return 32 - static_cast<int>(std::bit_width(launch.launch.grid.count() + 1));
}

const Object* global_object(const Object* object) {
  return object != nullptr && object->region ? object : nullptr;
}

const Object* object_of(const LaunchState& launch, Derivation from) {
  if (from.kind == From::Parameter) return launch.parameters[from.index];
  return from.kind == From::Symbol ? global_object(launch.objects.of_symbol(from.index)) : nullptr;
}

// Threads on other cores mark the same cells, so a mark is written only if it is news.
template <size_t kCount>
[[gnu::always_inline]] inline void mark_some(uint8_t* marks, uint8_t mark) {
  using Marks = uint8_t __attribute__((vector_size(kCount)));
  Marks old;
  std::memcpy(&old, marks, sizeof old);
  if (__builtin_reduce_or(old < mark) != 0) std::memset(marks, mark, kCount);
}

template <size_t kCount>
[[gnu::always_inline]] inline void mark_ends(uint8_t* marks, uint32_t count, uint8_t mark) {
  mark_some<kCount>(marks, mark);
  if (count != kCount) mark_some<kCount>(marks + count - kCount, mark);
}

[[gnu::always_inline]] inline void mark_cells(uint8_t* marks, uint32_t count, uint8_t mark) {
  if (count < 4) {
    for (uint32_t i = 0; i < count; ++i) {
      if (marks[i] < mark) marks[i] = mark;
    }
  } else if (count >= 32) {
    for (; count > 64; count -= 32, marks += 32) mark_some<32>(marks, mark);
    mark_ends<32>(marks, count, mark);
  } else if (count >= 16) {
    mark_ends<16>(marks, count, mark);
  } else if (count >= 8) {
    mark_ends<8>(marks, count, mark);
  } else {
    mark_ends<4>(marks, count, mark);
  }
}

}  // namespace

Footprints::Footprints(LaunchState& launch, std::span<const Event> events)
    : routes_(events.size()) {
  const auto add_probes = [&](size_t event, Reachers& reachers) {
    for (const Probe& probe : events[event].probes)
      routes_[event].probes.push_back({probe, reachers.add(probe, *launch.facts)});
  };
  std::vector<std::pair<const Object*, std::vector<size_t>>> known;  // with their events
  for (size_t event = 0; event < events.size(); ++event) {
    if (events[event].space != ir::Space::Global) continue;
    routes_[event].has_roots = events[event].from.kind == From::Varies;
    if (const Object* object = object_of(launch, events[event].from)) {
      auto uses = std::ranges::find(known, object, [](const auto& entry) { return entry.first; });
      if (uses == known.end()) uses = known.insert(uses, {object, {}});
      uses->second.push_back(event);
    } else {
      add_probes(event, of_any_);
    }
  }
  for (const auto& [object, uses] : known) {
    Reachers reachers = of_any_;
    for (const size_t event : uses) add_probes(event, reachers);
    Footprint& footprint = add(*object, std::move(reachers));
    for (const size_t event : uses) routes_[event].footprint = &footprint;
  }
}

Footprint& Footprints::add(const Object& object, Reachers reachers) {
  all_.push_back(std::make_unique<Footprint>(object, std::move(reachers)));
  return *(by_object_[&object] = all_.back().get());
}

Footprint& Footprints::of(const Object& object) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_object_.find(&object);
  return found != by_object_.end() ? *found->second : add(object, of_any_);
}

bool GlobalScreen::can_tag(const LaunchState& launch) {
  return block_shift_of(launch) >=
         static_cast<int>(TagClock::shift_for(launch.threads_per_block()));
}

GlobalScreen::GlobalScreen(LaunchState& launch, Footprints& footprints)
    : launch_(launch),
      footprints_(footprints),
      routes_(footprints.routes().data()),
      block_shift_(block_shift_of(launch)),
      clock_(launch.threads_per_block()) {}

inline void GlobalScreen::hold(Footprint::Page& page) {
  if (held_ == &page) return;
  release();
  page.lock.lock();
  held_ = &page;
}

inline void GlobalScreen::release() {
  if (held_ != nullptr) std::exchange(held_, nullptr)->lock.unlock();
}

template <bool kHasTags>
[[gnu::always_inline]] inline void GlobalScreen::access(const LogEntry& entry,
                                                        const MarkedProbe& probe, uint32_t mask,
                                                        Footprint& footprint) {
  const uint64_t begin = footprint.object.begin, size = footprint.object.size;
  const uint32_t log_size = std::countr_zero(probe.size), spread = log_size - footprint.grain;
  const auto in_page = [&](const Run& run) __attribute__((always_inline)) {
    const uint64_t position = run.address - footprint.origin;
    Footprint::Page& page = footprint.page_at(position);
    uint8_t* marks = page.marks(probe.kind);
    if (kHasTags || marks == nullptr) hold(page);
    if (marks == nullptr) [[unlikely]]
      marks = footprint.add_plane(page, probe.kind, arena_);
    if (page.has_gaps && probe.kind != AccessKind::Write &&
        !footprint.are_written(position, run.count << log_size)) {
      doubt("an access reads what nothing has written");
    }
    const uint32_t cell = footprint.cell_at(position);
    if constexpr (kHasTags)
      clock_.add(footprint.tags_of(page), probe.kind, probe.demand, entry.warp, run, cell, spread);
    mark_cells(marks + cell, run.count << spread, probe.mark);
  };
  for_each_run<uint64_t>(
      entry, mask, probe.offset, probe.size, [&](Run run) __attribute__((always_inline)) {
        const uint64_t offset = run.address - begin;
        if (offset >= size || run.count << log_size > size - offset ||
            (run.address & (probe.size - 1)) != 0)
          doubt("an access leaves its object");
        for (uint32_t left = run.count; left != 0;) {
          const uint32_t room = kPageBytes - (run.address - footprint.origin) % kPageBytes;
          run.count = left == 1 ? 1 : std::min(left, room >> log_size);
          in_page(run);
          left -= run.count;
          run.lane += run.count;
          run.address += room;
        }
      });
}

void GlobalScreen::access(const LogEntry& entry, const Footprints::Route& route, uint32_t mask,
                          Footprint& footprint) {
  if (footprint.has_tags) {
    clock_.enter(entry.epoch);
    for (const MarkedProbe& probe : route.probes) access<true>(entry, probe, mask, footprint);
  } else {
    for (const MarkedProbe& probe : route.probes) access<false>(entry, probe, mask, footprint);
  }
}

Footprint* GlobalScreen::footprint_at(uint64_t address) {
  for (Footprint* footprint : recent_) {
    if (footprint != nullptr && footprint->object.holds(address, 1)) return footprint;
  }
  release();
  const Object* object = launch_.objects.global_at(address);
  if (object == nullptr) return nullptr;
  return recent_[next_recent_++ % recent_.size()] = &footprints_.of(*object);
}

// Null if only the address can tell.
Footprint* GlobalScreen::footprint_of_root(uint64_t root) {
  if (root == kMixedRoot) doubt("an address is made of several pointers");
  if (root == kNoRoot) return nullptr;
  if (root < kMixedRoot) {
    const bool is_symbol = root < kFirstParameterRoot;
    const auto index =
        static_cast<uint32_t>(root - (is_symbol ? kFirstSymbolRoot : kFirstParameterRoot));
    const Object* object = object_of(launch_, {is_symbol ? From::Symbol : From::Parameter, index});
    if (object == nullptr) return nullptr;
    if (object->size == 0) doubt("an access leaves its object");
    root = object->begin;
  }
  return footprint_at(root);
}

void GlobalScreen::access_anywhere(const LogEntry& entry, const Footprints::Route& route,
                                   uint32_t mask) {
  while (mask != 0) {
    const int64_t offset = route.probes[0].offset;
    Footprint* footprint = footprint_at(address_of<uint64_t>(entry, *engine::Lanes(mask)) + offset);
    if (footprint == nullptr) doubt("an access goes to no object");
    uint32_t inside = mask & -mask;
    for (const uint32_t lane : engine::Lanes(mask))
      inside |= uint32_t{footprint->object.holds(address_of<uint64_t>(entry, lane) + offset, 1)}
                << lane;
    access(entry, route, inside, *footprint);
    mask &= ~inside;
  }
}

void GlobalScreen::read(std::span<const std::byte> entries) {
  const std::unique_ptr<GlobalScreen, void (*)(GlobalScreen*)> unlocker(
      this, [](GlobalScreen* screen) { screen->release(); });
  for_each_entry<uint64_t>(entries, [&](const LogEntry& entry) {
    const Footprints::Route& route = routes_[entry.site];
    if (route.footprint != nullptr) return access(entry, route, entry.mask, *route.footprint);
    if (route.probes.empty()) return copy_addresses(entry, roots_);
    if (!route.has_roots) return access_anywhere(entry, route, entry.mask);
    for_each_value(roots_, entry.mask, [&](uint64_t root, uint32_t lanes) {
      Footprint* footprint = footprint_of_root(root);
      if (footprint == nullptr) return access_anywhere(entry, route, lanes);
      access(entry, route, lanes, *footprint);
    });
  });
}

}  // namespace softwarp::check
