// Races within a launch. Each word of shadow memory remembers the few accesses that a later one
// could race with. An access is checked against those, and then takes the place of the ones that it
// is ordered after.
#include <fmt/core.h>

#include <array>
#include <cstring>
#include <mutex>

#include "check/kernel/order/quick_runs.h"
#include "check/kernel/state/rule.h"

namespace softwarp::check {
namespace {

using engine::AccessKind;
using engine::Lanes;
using Format = RecordFormat;

constexpr uint32_t kBlockStrength = 1, kClusterStrength = 2, kDeviceStrength = 3;

// Readers of a page may look at its records without its lock.
void store(Record& slot, Record record) {
  std::atomic_ref(slot).store(record, std::memory_order_relaxed);
}

uint32_t bits_of_bytes(uint32_t bytes) { return (bytes * 0x204081 & 0x01010101) * 0xff; }

bool is_strong(Record record) { return (record & Format::kStrength) != 0; }

uint32_t thread_of(Record record) {
  return Format::thread(record, std::countr_zero(record & Format::kBytes));
}

struct Side {
  Actor actor;
  uint32_t block, thread;
  const Site& site;
  AccessKind kind;
};

constexpr const char* kAcquireFix =
    "The first access is fenced, but the side that reads the flag or counter needs a fence too, "
    "or it may use stale data. Put __threadfence() after that read.";

std::string fix_between_rounds(const KernelFacts& facts, const Side& first, const Side& second) {
  const std::vector<Frame> frames = facts.place(second.site.origin, {}).frames;
  return fmt::format(
      "The barrier orders the {0} before the {1}, but nothing orders the {1} before the {0} of the "
      "loop's next round. Put another __syncthreads() after {2}.",
      noun_of(first.kind), noun_of(second.kind),
      frames.size() == 1 ? fmt::format("line {}", frames[0].line) : "the second of the two");
}

std::string fix_for(const KernelFacts& facts, const Side& a, const Side& b) {
  if (a.actor == Actor::Product) {
    return "Wait for the wgmma (wgmma.commit_group and wgmma.wait_group), and then synchronise the "
           "threads, before its tile is written again. A barrier alone does not wait for it.";
  }
  if (a.actor == Actor::TensorCore) {
    return "Let the thread that issued it commit to an mbarrier (tcgen05.commit), and wait for "
           "that "
           "before the tile is written again. A barrier alone does not wait for the tensor core.";
  }
  if (a.actor != Actor::Thread) {
    return "Wait for the asynchronous copy (__pipeline_wait_prior, or its mbarrier), and then "
           "synchronise the threads. __syncthreads() alone does not wait for it.";
  }
  const bool are_volatile = a.site.may_be_data || b.site.may_be_data;
  if (are_volatile && a.site.line == b.site.line &&
      a.thread / ir::kWarpSize != b.thread / ir::kWarpSize) {
    return "volatile makes no update atomic. Use an atomic operation such as atomicAdd.";
  }
  if (a.site.is_strong && b.site.is_strong && a.block != b.block && !are_volatile) {
    return "Give both atomic operations a scope that holds both threads.";
  }
  if (a.site.line == b.site.line && a.kind != AccessKind::Read && b.kind != AccessKind::Read) {
    return "Give each thread a place of its own, or use an atomic operation such as atomicAdd.";
  }
  if (a.block == b.block && facts.comes_again_after(a.site, b.site))
    return fix_between_rounds(facts, a, b);
  if (a.block == b.block && facts.comes_again_after(b.site, a.site))
    return fix_between_rounds(facts, b, a);
  if (a.block != b.block) {
    return "__syncthreads() does not order blocks. Use atomic operations, a second buffer or a "
           "second launch; to pass data by a flag, put __threadfence() before setting it and "
           "after reading it.";
  }
  if (a.thread / ir::kWarpSize == b.thread / ir::kWarpSize && a.site.may_be_data) {
    return "The lanes of a warp need not run in step. Put __syncwarp() between the two accesses.";
  }
  return "Put __syncthreads() between the two accesses, or use an atomic operation.";
}

class Races final : public Rule {
 public:
  static constexpr bool kIsScreened = true;

  explicit Races(BlockState& block) : Rule(block), format_(launch_.format), order_(block.order) {}

  void visit(const Visit& visit) override;
  void end() override;

 private:
  // The access to one word that is being judged.
  struct Current {
    const Visit* visit = nullptr;
    bool writes = false;
    bool stores = false;  // its value is known
    bool takes_ticket = false;
    bool was_judged = false;  // against a record that may race with some lanes and not with others
    uint32_t lane = 0;
    uint64_t address = 0;  // of the word
    uint32_t value = 0;
  };

  // What the lanes store, side by side.
  const std::byte* gather_values(const Visit& visit);
  template <bool kWrites>
  void visit_lanes(const Visit& visit, Shadow& shadow, Record stamp, const std::byte* values);
  bool is_plainly_ordered(Record old, Record record) const {
    return old - first_ < span_ || ((old ^ record) & format_.identity()) == 0;
  }
  uint32_t unordered_bytes(Record old, Record record, bool is_read) const;
  void check_against(ShadowPage& page, const Planes& planes, uint32_t word, Record record);
  void judge(ShadowPage& page, uint32_t word, Record old, Record record, bool is_read);
  bool are_atomic_together(Record old, Record record) const;
  bool is_excused(Record old, Record record, uint32_t byte) const;
  void remember(const ShadowPage& page, Planes& planes, uint32_t word, Record record);
  bool follows_in_count(Record old, Record record) const;
  uint32_t distance(Record a, Record b) const;
  void check_visitor(Record record);
  void report(Record old, Record record, bool is_read, uint32_t byte);

  const RecordFormat format_;
  const BlockOrder& order_;

  Record first_ = 0, span_ = 0;
  Current current_;
  std::array<std::byte, size_t{32} * ir::kWarpSize> values_;
};

void Races::visit(const Visit& visit) {
  if (visit.shadow == nullptr) return;
  Shadow& shadow = *visit.shadow;
  const Actor actor = visit.actor;
  const bool is_strong = visit.is_strong;
  const uint32_t number = launch_.facts->site_numbers[visit.step.pc];
  const Site& site = visit.site;
  const uint32_t strength =
      is_strong ? std::min(static_cast<uint32_t>(site.scope) + 1, kDeviceStrength) : 0;
  const uint32_t grain =
      std::has_single_bit(visit.size) ? std::min(std::countr_zero(visit.size), 2) : 2;
  const Record stamp = format_.make(order_.block(), actor, order_.now(), number, strength) |
                       grain << Format::kGrainShift;
  const std::byte* values = site.op == ir::Op::Store ? gather_values(visit) : nullptr;
  Visit rest = visit;
  if (!is_strong && site.op != ir::Op::Call && order_.knows_only_floors(visit.step.warp)) {
    rest.mask = add_quick_runs(visit, shadow, format_, order_, stamp, values);
    if (rest.mask == 0) return;
  }
  first_ = format_.first(order_.block());
  span_ = format_.span(order_.floor());
  current_ = {&rest, visit.kind != AccessKind::Read, values != nullptr, site.takes_ticket};
  if (current_.writes) {
    visit_lanes<true>(rest, shadow, stamp, values);
  } else {
    visit_lanes<false>(rest, shadow, stamp, nullptr);
  }
}

const std::byte* Races::gather_values(const Visit& visit) {
  const ir::Instruction& instruction = visit.step.instruction;
  for (size_t element = 0; element + 1 < instruction.operands.size(); ++element) {
    const ir::Value operand = instruction.operands[element + 1];
    const auto* lanes = block_.lanes<std::byte>(visit.step.warp, operand);
    const size_t stride = operand.width == ir::Width::B64 ? 8 : 4;
    if (instruction.size == stride && visit.size == stride) return lanes;
    for (const size_t lane : Lanes(visit.mask)) {
      std::memcpy(&values_[lane * visit.size + element * instruction.size], lanes + lane * stride,
                  instruction.size);
    }
  }
  return values_.data();
}

template <bool kWrites>
void Races::visit_lanes(const Visit& visit, Shadow& shadow, Record stamp, const std::byte* values) {
  const uint32_t grain = std::min(std::countr_zero(visit.size), 2);
  const bool is_small = visit.size < 4 && std::has_single_bit(visit.size);
  const bool is_common = visit.space == ir::Space::Global;
  const bool skips_repeats = !kWrites && !order_.lanes_differ(visit.step.warp);
  const bool is_atomic = visit.kind == AccessKind::Atomic && is_strong(stamp);
  ShadowPage* page = nullptr;
  std::unique_lock<device::SpinLock> lock;
  std::array<uint64_t, 2> previous{~uint64_t{0}, ~uint64_t{0}};

  for (const uint32_t lane : Lanes(visit.mask)) {
    const uint64_t begin = visit.addresses[lane] - shadow.origin();
    if (begin == previous[0] && begin == previous[1]) {
      // Two readers of an address stand for all the lanes that know the same as they do.
      if (skips_repeats) continue;
      // Of a crowd of atomic operations that meet only their like, the first and last will do.
      const uint32_t later = visit.mask >> lane >> 1;
      if (is_atomic && !current_.was_judged && later != 0 &&
          visit.addresses[lane + 1 + std::countr_zero(later)] == visit.addresses[lane]) {
        continue;
      }
    }
    previous = {begin, previous[0]};
    const uint64_t end = begin + visit.size;
    const uint32_t thread =
        visit.agent(lane) + Format::kThreadBias - (is_small ? begin % 4 >> grain : 0);
    current_.lane = lane;

    for (uint64_t at = begin; at < end; at = (at | 3) + 1) {
      if (page == nullptr || page->index != at / kPageBytes) {
        if (lock) lock.unlock();
        page = &shadow.page(at / kPageBytes);
      }
      const uint32_t word = at % kPageBytes / 4;
      const uint32_t bytes = (low_bits(std::min<uint64_t>(end - at, 4)) << at % 4) & Format::kBytes;
      const Record record = stamp | thread << Format::kThreadShift | bytes;
      if (is_common && !lock) lock = std::unique_lock(page->lock);

      current_.address = shadow.origin() + at - at % 4;
      if (kWrites && current_.stores) {
        std::memcpy(&current_.value, values + size_t{lane} * visit.size + (at - begin), 4);
        current_.value <<= at % 4 * 8;
      }
      check_against(*page, page->writes, word, record);
      if (kWrites) check_against(*page, page->reads, word, record);
      remember(*page, kWrites ? page->writes : page->reads, word, record);
      if (kWrites && current_.stores) {
        uint32_t& value = page->values()[word];
        value ^= (value ^ current_.value) & bits_of_bytes(bytes);
      }
    }
  }
}

inline void Races::check_against(ShadowPage& page, const Planes& planes, uint32_t word,
                                 Record record) {
  for (uint32_t plane = 0, count = planes.size(); plane < count; ++plane) {
    const Record old = planes.planes[plane][word];
    if ((old & record & Format::kBytes) == 0 || is_plainly_ordered(old, record)) continue;
    if (are_atomic_together(old, record)) continue;
    judge(page, word, old, record, &planes == &page.reads);
  }
}

inline bool Races::are_atomic_together(Record old, Record record) const {
  const uint32_t strength = std::min(Format::strength(old), Format::strength(record));
  if (strength == kBlockStrength) return format_.block(old) == order_.block();
  if (strength != kClusterStrength) return strength == kDeviceStrength;
  return format_.block(old) / launch_.cluster_size() == order_.block() / launch_.cluster_size();
}

inline uint32_t Races::unordered_bytes(Record old, Record record, bool is_read) const {
  if (is_plainly_ordered(old, record)) return 0;
  const uint32_t common = old & record & Format::kBytes;
  const uint32_t block = format_.block(old);
  const uint32_t me = current_.visit->thread(current_.lane);
  if (order_.knows_nothing_of(me, block, thread_of(old))) return common;
  BlockOrder::Event event{block, format_.actor(old), ~0U, format_.time(old), is_read};
  uint32_t unordered = 0;
  bool is_known = false;
  for (const uint32_t byte : Lanes(common)) {
    if (const uint32_t thread = Format::thread(old, byte); thread != event.thread) {
      event.thread = thread;
      is_known = order_.knows(me, event);
    }
    unordered |= uint32_t{!is_known} << byte;
  }
  return unordered;
}

// Unordered accesses that do no harm.
bool Races::is_excused(Record old, Record record, uint32_t byte) const {
  const Site& earlier = launch_.facts->sites[format_.site(old)];
  const Visit& visit = *current_.visit;
  const uint32_t unused = earlier.unused_bytes | visit.site.unused_bytes;
  if ((unused >> (current_.address + byte) % 32 & 1) != 0) return true;
  // CUB publishes a new mbarrier with a relaxed barrier of the cluster alone.
  if (earlier.role == ir::Role::InitMbarrier && is_strong(record))
    return event_of(format_, old).is_in(block_.cluster->signals.met);
  // The Programming Guide reads what was fenced before a flag as volatile, in place of a fence.
  return visit.site.may_be_data && !current_.writes &&
         order_.has_observed(visit.thread(current_.lane), event_of(format_, old));
}

void Races::judge(ShadowPage& page, uint32_t word, Record old, Record record, bool is_read) {
  current_.was_judged = true;

  const uint32_t bytes = unordered_bytes(old, record, is_read);
  if (bytes == 0) return;
  if (current_.stores && launch_.facts->sites[format_.site(old)].op == ir::Op::Store &&
      ((page.values()[word] ^ current_.value) & bits_of_bytes(bytes)) == 0) {
    return;
  }
  for (const uint32_t byte : Lanes(bytes)) {
    if (!is_excused(old, record, byte)) return report(old, record, is_read, byte);
  }
}

// Whoever takes a ticket has seen the earlier updates of the counter, and may then reset it with a
// plain store. The memory model says so of every atomic read, but for the others that would only
// hide a race whenever this run's order happened to be kind.
inline bool Races::follows_in_count(Record old, Record record) const {
  return current_.takes_ticket && are_atomic_together(old, record);
}

// How wide a synchronisation it takes to order both.
inline uint32_t Races::distance(Record a, Record b) const {
  if (format_.block(a ^ b) != 0) return 2;
  return thread_of(a) / ir::kWarpSize != thread_of(b) / ir::kWarpSize ? 1 : 0;
}

// A record replaces those that it is ordered after, unless it is strong and they are weak. Of
// unordered ones, the two that lie farthest apart are kept: barriers that order those order all.
inline void Races::remember(const ShadowPage& page, Planes& planes, uint32_t word, Record record) {
  const uint32_t count = planes.size();
  Record* vacant = nullptr;
  std::array<Record*, 2> rivals{};
  for (uint32_t plane = 0; plane < count; ++plane) {
    Record& slot = planes.planes[plane][word];
    Record old = slot;
    if (old != 0 && (old ^ record) <= Format::kBytes) return store(slot, old | record);
    if ((old & record & Format::kBytes) != 0 && (is_strong(old) || !is_strong(record))) {
      const uint32_t unordered =
          follows_in_count(old, record) ? 0 : unordered_bytes(old, record, !current_.writes);
      if (unordered != 0 && is_strong(old) == is_strong(record)) rivals[rivals[0] ? 1 : 0] = &slot;
      old &= ~(record & Format::kBytes) | unordered;
      if ((old & Format::kBytes) == 0) old = 0;
      store(slot, old);
    }
    if (old == 0 && vacant == nullptr) vacant = &slot;
  }
  if (rivals[1] != nullptr) {
    if (distance(record, *rivals[0]) >= distance(*rivals[0], *rivals[1])) store(*rivals[1], record);
    return;
  }
  if (vacant == nullptr) {
    vacant = &(count < Planes::kMost ? page.add_plane(planes) : planes.planes[count - 1])[word];
  }
  store(*vacant, record);
}

void Races::end() {
  SharedMemory& memory = block_.cluster->shared[block_.rank];
  if (!memory.has_visitors) return;
  for (const auto& page : memory.shadow.pages()) {
    for (const Planes* planes : {&page->reads, &page->writes}) {
      for (uint32_t plane = 0; plane < planes->size(); ++plane) {
        for (const Record record : std::span(planes->planes[plane], page->words)) {
          if (record != 0 && format_.block(record) != order_.block()) check_visitor(record);
        }
      }
    }
  }
}

void Races::check_visitor(Record record) {
  const Site& site = launch_.facts->sites[format_.site(record)];
  const uint32_t block = format_.block(record);
  // A signal on an mbarrier is itself what orders the exit.
  if ((is_strong(record) && uses_mbarrier(site.role)) ||
      order_.knows(0, event_of(format_, record))) {
    return;
  }
  launch_.note(Kind::UseAfterFree, site.origin, site.origin, [&](Finding& finding) {
    finding.message = fmt::format("{} uses the shared memory of {}, which may have exited by then",
                                  launch_.thread_name(block, thread_of(record)),
                                  launch_.block_name(order_.block()));
    finding.fix = "End the kernel with cluster.sync(), so that no block leaves too early.";
    finding.places.push_back(launch_.facts->place(site.origin, "used"));
  });
}

void Races::report(Record old, Record record, bool is_read, uint32_t byte) {
  const Visit& visit = *current_.visit;
  const Site& site = launch_.facts->sites[format_.site(old)];
  const AccessKind write = site.op != ir::Op::Store && is_strong(old) ? AccessKind::Atomic  //
                                                                      : AccessKind::Write;
  const Side earlier{format_.actor(old), format_.block(old), Format::thread(old, byte), site,
                     is_read ? AccessKind::Read : write};
  const Side later{format_.actor(record), order_.block(), visit.thread(current_.lane), visit.site,
                   visit.kind};
  launch_.note(Kind::Race, site.origin, later.site.origin, [&](Finding& finding) {
    const auto name_of = [&](const Side& side) {
      return launch_.actor_name(side.actor, side.block, side.thread);
    };
    finding.message = fmt::format(
        "{} {} {}, {} {} it, and nothing orders the two", name_of(earlier), verb_of(earlier.kind),
        launch_.byte_name(visit.space, current_.address + byte, visit.object), name_of(later),
        verb_of(later.kind));
    const bool lacks_acquire = order_.has_observed(
        later.thread, {earlier.block, earlier.actor, earlier.thread, format_.time(old)});
    finding.fix = lacks_acquire ? kAcquireFix : fix_for(*launch_.facts, earlier, later);
    for (const Side* side : {&earlier, &later}) {
      finding.places.push_back(launch_.facts->place(
          side->site.origin, fmt::format("{} by {}", noun_of(side->kind), name_of(*side))));
    }
    if (visit.object != nullptr) visit.object->region->add_context(finding);
  });
}

const Registration<Races> registration("races");

}  // namespace
}  // namespace softwarp::check
