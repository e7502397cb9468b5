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

bool is_signal(const Site& site) {
  return site.is_strong && site.scope >= ir::Scope::Device &&
         (site.op == ir::Op::Load || site.op == ir::Op::Store);
}

[[noreturn]] void want_tags() { doubt("a cell that is written has other accesses", kTags); }

template <size_t kCount>
using Marks = uint8_t __attribute__((ext_vector_type(kCount)));

// Covers so many marks with steps of fixed sizes, which may overlap. Gives whether any gave 1.
template <class Step>
[[gnu::always_inline]] inline bool for_cells(uint32_t count, Step step) {
  const auto both_ends = [&]<class T>(T type) __attribute__((always_inline)) {
    return step(type, 0) | step(type, count - sizeof type);
  };
  if (count == 1) return step(uint8_t{}, 0);
  if (count == 32) return step(Marks<32>{}, 0);
  if (count < 32) {
    if (count >= 16) return both_ends(Marks<16>{});
    if (count >= 8) return both_ends(Marks<8>{});
    return count >= 4 ? both_ends(Marks<4>{}) : both_ends(Marks<2>{});
  }
  int result = step(Marks<32>{}, count - 32);
  for (uint32_t at = 0; at + 32 < count; at += 32) result |= step(Marks<32>{}, at);
  return result;
}

// Whether any of the cells has a mark, or lacks one.
template <bool kMarked>
[[gnu::always_inline]] inline bool is_any(const uint8_t* marks, uint32_t count) {
  return for_cells(count, [&]<class T>(T cells, uint32_t at) __attribute__((always_inline)) -> int {
    std::memcpy(&cells, marks + at, sizeof cells);
    if constexpr (sizeof cells == 1) {
      return (cells != 0) == kMarked;
    } else {
      return __builtin_reduce_or(kMarked ? cells != 0 : cells == 0) < 0;
    }
  });
}

[[gnu::always_inline]] inline void set_marks(uint8_t* marks, uint32_t count, uint8_t mark) {
  for_cells(count, [&]<class T>(T, uint32_t at) __attribute__((always_inline)) {
    std::memset(marks + at, mark, sizeof(T));
    return 0;
  });
}

// A bit for each of 32 cells.
[[gnu::always_inline]] inline uint32_t unmarked_cells(const uint8_t* marks) {
  using Flags = bool __attribute__((ext_vector_type(32)));
  Marks<32> cells;
  std::memcpy(&cells, marks, sizeof cells);
  return __builtin_bit_cast(uint32_t, __builtin_convertvector(cells == 0, Flags));
}

template <bool kMarked>
[[gnu::always_inline]] inline bool is_any_of_row(const uint8_t* marks, uint32_t count) {
  if (count > Footprint::kOverread) return is_any<kMarked>(marks, count);
  return (kMarked ? ~unmarked_cells(marks) : unmarked_cells(marks)) << (32 - count) != 0;
}

// Whether all 32 lanes of a load would stay in what has been read before.
[[gnu::always_inline]] inline bool is_old_news(const LogEntry& entry,
                                               const Footprints::Shortcut& shortcut) {
  const uint64_t known = shortcut.read_so_far->load(std::memory_order_relaxed);
  const uint32_t rows = entry.rows;
  const uint64_t reach = shortcut.length + uint64_t{(ir::kWarpSize >> rows / 2) - 1} *
                                               static_cast<uint32_t>(entry.stride);
  if (known < reach || rows == 0 || entry.stride < 0) return false;
  const uint64_t* bases = entry.addresses<uint64_t>();
  const auto is_inside = [&](uint32_t row) { return bases[row] - shortcut.start <= known - reach; };
  return is_inside(0) && is_inside(rows - 1) && (rows <= 2 || (is_inside(1) && is_inside(2)));
}

// For loads whose lanes lie apart. Gives the lanes that are left.
[[gnu::noinline]] uint32_t mark_gathered(const LogEntry& entry,
                                         const Footprints::Shortcut shortcut) {
  const uint64_t* addresses = entry.addresses<uint64_t>();
  const uint64_t end = shortcut.size - std::min<uint64_t>(shortcut.size, shortcut.length - 1);
  const uint32_t count = shortcut.length >> shortcut.grain;
  uint32_t left = 0;
  for (const uint32_t lane : engine::Lanes(entry.mask)) {
    const uint64_t offset = addresses[lane] - shortcut.start, position = offset + shortcut.skew;
    if (offset >= end) return entry.mask;
    const Footprint::Page& page = shortcut.pages[position / kPageBytes];
    uint8_t* marks = page.marks(AccessKind::Read);
    if (marks == nullptr || page.has_gaps || position % kPageBytes + shortcut.length > kPageBytes) {
      left |= 1U << lane;
      continue;
    }
    marks += position % kPageBytes >> shortcut.grain;
    if (is_any<false>(marks, count)) set_marks(marks, count, shortcut.read_mark);
  }
  return left;
}

bool is_gather(const LogEntry& entry, const Footprints::Shortcut& shortcut) {
  const uint64_t* first = entry.addresses<uint64_t>() + std::countr_zero(entry.mask | 1U << 30);
  return entry.rows == 0 && shortcut.write_mark == 0 && shortcut.length != 0 &&
         first[1] - first[0] > shortcut.length;
}

Footprints::Shortcut shortcut_for(std::vector<Footprints::MarkedProbe> probes, Footprint& footprint,
                                  const KernelFacts& facts) {
  const Footprints::MarkedProbe last = probes.back();
  const bool writes = last.kind == AccessKind::Write;
  if (footprint.proof != (writes ? Proof::Marks : Proof::None)) return {};
  if (writes && (probes.size() > 2 || last.must_be_written)) return {};
  std::ranges::sort(probes, {},
                    [](const Probe& probe) { return std::pair(probe.offset, probe.kind); });
  const Footprints::MarkedProbe& first = probes[0];
  int64_t end = first.offset;
  for (const Footprints::MarkedProbe& probe : probes) {
    // Without line information, the first of an unrolled loop's loads may stand for all.
    const bool is_alike =
        writes || probe.mark == first.mark ||
        (!facts.sites[probe.site].is_strong && !facts.sites[first.site].is_strong &&
         !facts.has_source_line(facts.sites[probe.site]));
    if (probe.kind == AccessKind::Atomic || probe.offset > end || !is_alike) return {};
    end = std::max(end, probe.offset + probe.size);
  }
  const Object& object = footprint.object;
  return {footprint.pages(),
          &footprint.read_so_far,
          object.begin - first.offset,
          object.size,
          static_cast<uint32_t>(object.begin - footprint.origin),
          static_cast<uint32_t>(end - first.offset),
          static_cast<uint8_t>(footprint.grain),
          first.kind == AccessKind::Read ? first.mark : uint8_t{0},
          writes ? last.mark : uint8_t{0}};
}

}  // namespace

Footprints::Footprints(LaunchState& launch, std::span<const Event> events, const Tactics& tactics)
    : launch_(launch), tactics_(tactics), routes_(events.size()) {
  const auto add_probes = [&](size_t event, Reachers& reachers) {
    for (const Probe& probe : events[event].probes)
      routes_[event].probes.push_back(
          {probe, reachers.add(probe, *launch.facts),
           probe.kind != AccessKind::Write || launch.facts->sites[probe.site].op != ir::Op::Store,
           tactics.polls && probe.kind != AccessKind::Atomic &&
               is_signal(launch.facts->sites[probe.site])});
  };
  std::vector<std::pair<const Object*, std::vector<size_t>>> known;  // with their events
  for (size_t event = 0; event < events.size(); ++event) {
    if (events[event].space != ir::Space::Global) continue;
    routes_[event].has_roots = events[event].from.kind == From::Varies;
    if (const Object* object = launch.object_of(events[event].from)) {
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
    named_.push_back(&footprint);
    for (const size_t event : uses) {
      routes_[event].footprint = &footprint;
      routes_[event].shortcut = shortcut_for(routes_[event].probes, footprint, *launch.facts);
    }
  }
}

Footprint& Footprints::add(const Object& object, Reachers reachers) {
  all_.push_back(std::make_unique<Footprint>(object, std::move(reachers), tactics_));
  return *(by_object_[&object] = all_.back().get());
}

Footprint* Footprints::at(uint64_t address) {
  for (Footprint* footprint : named_) {
    if (footprint->object.holds(address, 1)) return footprint;
  }
  const Object* object = launch_.objects.global_at(address);
  if (object == nullptr) return nullptr;
  const std::scoped_lock lock(mutex_);
  const auto found = by_object_.find(object);
  return found != by_object_.end() ? found->second : &add(*object, of_any_);
}

engine::Span Footprints::find(uint64_t address, bool for_writing) {
  if (address - scratch.begin < scratch.size) return scratch;
  const engine::Span allowed = launch_.launch.memory->find(address, for_writing);
  if (!for_writing || allowed.size == 0) return allowed;
  Footprint* footprint = at(address);
  if (footprint == nullptr || !footprint->object.holds(address, 1)) return {};
  // The object is copied as a whole, so all of it must be there.
  const Object& object = footprint->object;
  if (object.begin < allowed.begin || object.begin + object.size > allowed.begin + allowed.size)
    return {};
  return footprint->open_for_writing(address);
}

void Footprints::measure_reads() {
  for (Footprint* footprint : named_) {
    if (footprint->proof == Proof::None) footprint->measure_reads();
  }
}

void Footprints::keep_for_undoing(std::span<const std::byte> entries) {
  const std::scoped_lock lock(mutex_);
  unmarked_.insert(unmarked_.end(), entries.begin(), entries.end());
}

void Footprints::undo() {
  for (const auto& footprint : all_) footprint->undo();
  for_each_entry<uint64_t>(unmarked_, [&](const LogEntry& entry) {
    for (const MarkedProbe& probe : routes_[entry.site].probes) {
      for (const uint32_t lane : engine::Lanes(probe.kind != AccessKind::Read ? entry.mask : 0)) {
        const uint64_t address = address_of<uint64_t>(entry, lane) + probe.offset;
        if (const Footprint* footprint = at(address)) footprint->undo(address, probe.size);
      }
    }
  });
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

// A strong load does not race with a strong store, which is `volatile` data unless it is polled.
// The mark tells the last store to a cell, so no other kind may come before a strong one.
[[gnu::noinline]] void GlobalScreen::add_beside_signals(const LogEntry& entry,
                                                        const MarkedProbe& probe,
                                                        Footprint& footprint, Footprint::Page& page,
                                                        const Run& run, uint32_t first,
                                                        uint32_t spread) {
  const std::vector<Site>& sites = launch_.facts->sites;
  const Site& own = sites[probe.site];
  const uint8_t* stores = page.marks(AccessKind::Write);
  for (uint32_t cell = first; cell < first + (run.count << spread); ++cell) {
    TagPlanes planes = footprint.tags_of(page);
    if (stores != nullptr && stores[cell] != 0) {
      const Site& store = sites[footprint.site_of(AccessKind::Write, stores[cell])];
      if (probe.kind == AccessKind::Write) {
        if (!is_signal(store) || store.may_be_data != own.may_be_data)
          doubt("a flag has other stores");
      } else if (is_signal(store) && (own.polls || !(own.may_be_data || store.may_be_data))) {
        planes[static_cast<size_t>(AccessKind::Write)] = nullptr;
      }
    }
    with_kind(probe.kind, [&]<AccessKind kKind>() {
      Tagger<kKind>(clock_.of_warp(entry.warp), probe.demand, planes)
          .add({0, run.lane + ((cell - first) >> spread), 1, run.is_crowded}, cell, 0);
    });
  }
}

// The page has a plane for the probe.
template <Proof kProof>
[[gnu::always_inline]] inline void GlobalScreen::add_in_page(const LogEntry& entry,
                                                             const MarkedProbe& probe,
                                                             Footprint& footprint,
                                                             Footprint::Page& page, const Run& run,
                                                             uint32_t cell, uint32_t spread) {
  const uint32_t count = run.count << spread;
  const auto own = static_cast<size_t>(probe.kind);
  const bool writes = probe.kind == AccessKind::Write;
  if constexpr (kProof != Proof::None) hold(page);
  if (kProof == Proof::Tags && probe.is_signal) {
    add_beside_signals(entry, probe, footprint, page, run, cell, spread);
  } else if (kProof == Proof::Tags) {
    with_kind(probe.kind, [&]<AccessKind kKind>() __attribute__((always_inline)) {
      Tagger<kKind>(clock_.of_warp(entry.warp), probe.demand, footprint.tags_of(page))
          .add(run, cell, spread);
    });
  } else if (kProof == Proof::Marks && !probe.is_overwritten) {
    if (writes && run.is_crowded) want_tags();
    for (size_t kind = 0; kind < kAccessKinds; ++kind) {
      const uint8_t* marks = page.planes[kind];
      if (marks != nullptr && (writes || kind != own) && is_any<true>(marks + cell, count))
        want_tags();
    }
  }
  // Threads on other cores read the same cells, so such a mark is written only if it is news.
  uint8_t* marks = page.marks(probe.kind) + cell;
  if ((kProof != Proof::None && writes) || is_any<false>(marks, count))
    set_marks(marks, count, probe.mark);
}

template <Proof kProof>
[[gnu::noinline]] void GlobalScreen::add_slowly(const LogEntry& entry, const MarkedProbe& probe,
                                                Footprint& footprint, Run run) {
  const uint32_t log_size = std::countr_zero(probe.size);
  if (!footprint.object.holds(run.address, run.count << log_size) || run.address % probe.size != 0)
    doubt("an access leaves its object");
  for (uint32_t left = run.count; left != 0;) {
    const uint64_t position = run.address - footprint.origin;
    const uint32_t room = kPageBytes - position % kPageBytes;
    run.count = std::min(left, room >> log_size);
    Footprint::Page& page = footprint.pages()[position / kPageBytes];
    if (kProof != Proof::None || page.marks(probe.kind) == nullptr) {
      hold(page);
      footprint.add_plane(page, probe.kind, arena_);
    }
    if (page.has_gaps && probe.must_be_written &&
        !footprint.are_written(position, run.count << log_size))
      doubt("an access reads what nothing has written");
    add_in_page<kProof>(entry, probe, footprint, page, run, footprint.cell_at(position),
                        log_size - footprint.grain);
    left -= run.count;
    run.lane += run.count;
    run.address += room;
  }
}

template <Proof kProof>
[[gnu::always_inline]] inline void GlobalScreen::access_with(const LogEntry& entry,
                                                             const MarkedProbe& shared_probe,
                                                             uint32_t mask, Footprint& footprint) {
  // Copies, since a store to a mark might change anything else, for all that the compiler knows.
  const MarkedProbe probe = shared_probe;
  const uint64_t origin = footprint.origin, first = footprint.object.begin - origin;
  const uint64_t end = first + footprint.object.size;
  const uint32_t grain = footprint.grain, spread = std::countr_zero(probe.size) - grain;
  Footprint::Page* const pages = footprint.pages();
  for_each_run<uint64_t>(
      entry, mask, probe.offset, probe.size, [&](const Run& run) __attribute__((always_inline)) {
        const uint64_t position = run.address - origin, size = run.count * probe.size;
        if (position >= first && position < end && position + size <= end &&
            position % kPageBytes + size <= kPageBytes) [[likely]] {
          Footprint::Page& page = pages[position / kPageBytes];
          if (page.marks(probe.kind) != nullptr && !(page.has_gaps && probe.must_be_written))
              [[likely]]
            return add_in_page<kProof>(entry, probe, footprint, page, run,
                                       position % kPageBytes >> grain, spread);
        }
        add_slowly<kProof>(entry, shared_probe, footprint,
                           {run.address, run.lane, run.count, run.is_crowded});
      });
}

template <Proof kProof>
[[gnu::noinline]] void GlobalScreen::access_all(const LogEntry& entry,
                                                const Footprints::Route& route, uint32_t mask,
                                                Footprint& footprint) {
  if constexpr (kProof == Proof::Tags) clock_.enter(entry.epoch);
  const std::span<const MarkedProbe> probes = route.probes;
  // With marks alone, a store must come before the load that it stands for.
  for (size_t i = 0; i < probes.size(); ++i)
    access_with<kProof>(entry, probes[kProof == Proof::Marks ? probes.size() - 1 - i : i], mask,
                        footprint);
}

inline void GlobalScreen::access(const LogEntry& entry, const Footprints::Route& route,
                                 uint32_t mask, Footprint& footprint) {
  if (footprint.proof == Proof::None) return access_all<Proof::None>(entry, route, mask, footprint);
  if (footprint.proof == Proof::Marks)
    return access_all<Proof::Marks>(entry, route, mask, footprint);
  access_all<Proof::Tags>(entry, route, mask, footprint);
}

Footprint* GlobalScreen::footprint_at(uint64_t address) {
  for (Footprint* footprint : recent_) {
    if (footprint != nullptr && footprint->object.holds(address, 1)) return footprint;
  }
  release();
  return recent_[next_recent_++ % recent_.size()] = footprints_.at(address);
}

// Null if only the address can tell.
Footprint* GlobalScreen::footprint_of_root(uint64_t root) {
  if (root == kMixedRoot) doubt("an address is made of several pointers");
  if (root == kNoRoot) return nullptr;
  if (root < kMixedRoot) {
    const bool is_symbol = root < kFirstParameterRoot;
    const auto index =
        static_cast<uint32_t>(root - (is_symbol ? kFirstSymbolRoot : kFirstParameterRoot));
    const Object* object = launch_.object_of({is_symbol ? From::Symbol : From::Parameter, index});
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
  try {
    examine(entries);
  } catch (...) {
    release();
    footprints_.keep_for_undoing(entries);
    throw;
  }
  release();
  // A block with a long log has a loop, and then others often read the same.
  constexpr size_t kLongLog = 4096;
  if (entries.size() >= kLongLog) footprints_.measure_reads();
}

// False, and nothing is marked, if there is more to do or to doubt. Unless `cells` is 0, it has a
// bit for each of the row's 32 that counts.
template <bool kWrites>
[[gnu::always_inline]] inline bool GlobalScreen::add_row(const Footprints::Shortcut& shortcut,
                                                         uint64_t base, uint32_t bytes,
                                                         uint32_t cells) {
  const uint64_t offset = base - shortcut.start, position = offset + shortcut.skew;
  if (offset >= shortcut.size || offset + bytes > shortcut.size ||
      position % kPageBytes + bytes > kPageBytes)
    return false;
  Footprint::Page& page = shortcut.pages[position / kPageBytes];
  const uint32_t cell = position % kPageBytes >> shortcut.grain, count = bytes >> shortcut.grain;
  const auto has_any = [&]<bool kMarked>(const uint8_t* marks) __attribute__((always_inline)) {
    if (cells == 0) return is_any_of_row<kMarked>(marks + cell, count);
    return ((kMarked ? ~unmarked_cells(marks + cell) : unmarked_cells(marks + cell)) & cells) != 0;
  };
  const auto set = [&](uint8_t* marks, uint8_t mark) __attribute__((always_inline)) {
    if (cells == 0) set_marks(marks + cell, count, mark);
    for (const uint32_t lane : engine::Lanes(cells)) marks[cell + lane] = mark;
  };
  const uint8_t read_mark = shortcut.read_mark;
  uint8_t* reads = page.marks(AccessKind::Read);
  if (!kWrites || read_mark != 0) {
    if (reads == nullptr || page.has_gaps) return false;
  }
  if constexpr (kWrites) {
    hold(page);
    uint8_t* writes = page.marks(AccessKind::Write);
    if (writes == nullptr || page.marks(AccessKind::Atomic) != nullptr) return false;
    reads = page.marks(AccessKind::Read);
    if (has_any.template operator()<true>(writes) ||
        (reads != nullptr && has_any.template operator()<true>(reads)))
      return false;
    set(writes, shortcut.write_mark);
    if (read_mark != 0) set(reads, read_mark);
  } else if (has_any.template operator()<false>(reads)) {
    set(reads, read_mark);
  }
  return true;
}

// The common case: a whole warp, each row of which covers one range, or some lanes of one such row.
// Gives the lanes that are left.
template <bool kWrites>
[[gnu::always_inline]] inline uint32_t GlobalScreen::take_shortcut(
    const LogEntry& entry, const Footprints::Shortcut& shortcut) {
  const uint32_t rows = entry.rows, length = shortcut.length;
  const uint64_t* bases = entry.addresses<uint64_t>();
  if (entry.mask != ir::kAllLanes) {
    const bool has_cells = rows == 1 && length == 1U << shortcut.grain &&
                           static_cast<uint32_t>(entry.stride) == length;
    return has_cells && add_row<kWrites>(shortcut, bases[0], ir::kWarpSize * length, entry.mask)
               ? 0
               : entry.mask;
  }
  if (rows == 0) {
    const bool is_run = std::has_single_bit(length) && bases[1] - bases[0] == length &&
                        lanes_in_line<uint64_t>(bases, bases[0], length) == ir::kAllLanes;
    return is_run && add_row<kWrites>(shortcut, bases[0], ir::kWarpSize * length) ? 0
                                                                                  : ir::kAllLanes;
  }
  const auto stride = static_cast<uint32_t>(entry.stride);
  if (kWrites ? stride != length : stride > length) return ir::kAllLanes;
  const uint32_t width = ir::kWarpSize >> rows / 2, bytes = length + (width - 1) * stride;
  for (uint32_t row = 0; row < rows; ++row) {
    if (!add_row<kWrites>(shortcut, bases[row], bytes)) return ir::kAllLanes << row * width;
  }
  return 0;
}

void GlobalScreen::examine(std::span<const std::byte> entries) {
  const Footprints::Route* const routes = routes_;
  for_each_entry<uint64_t>(entries, [&](const LogEntry& entry) __attribute__((always_inline)) {
    const Footprints::Shortcut& shortcut = routes[entry.site].shortcut;
    if (shortcut.length != 0 && is_old_news(entry, shortcut)) return;
    uint32_t mask = entry.mask;
    if (is_gather(entry, shortcut))
      mask = mark_gathered(entry, shortcut);
    else if (shortcut.length != 0)
      mask = shortcut.write_mark != 0 ? take_shortcut<true>(entry, shortcut)
                                      : take_shortcut<false>(entry, shortcut);
    if (mask != 0) examine(entry, mask);
  });
}

[[gnu::noinline]] void GlobalScreen::examine(const LogEntry& entry, uint32_t mask) {
  const Footprints::Route& route = routes_[entry.site];
  if (route.footprint != nullptr) return access(entry, route, mask, *route.footprint);
  if (route.probes.empty()) return copy_addresses(entry, roots_);
  if (!route.has_roots) return access_anywhere(entry, route, mask);
  for_each_value(roots_, mask, [&](uint64_t root, uint32_t lanes) {
    Footprint* footprint = footprint_of_root(root);
    if (footprint == nullptr) return access_anywhere(entry, route, lanes);
    access(entry, route, lanes, *footprint);
  });
}

}  // namespace softwarp::check
