// Races within a launch. Each word of shadow memory remembers the few accesses that a later one
// could race with. An access is checked against those, and then takes the place of the ones that it
// is ordered after.
//
// Where whole warps and blocks synchronise, two readers that lie farthest apart stand for all.
// Where some threads can without the others, the rest of the readers are kept in a list.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "check/kernel/order/quick_runs.h"
#include "check/kernel/state/race_report.h"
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

// Beside the two that a word of global memory always has.
constexpr size_t kMostGlobalReaders = 64;
// Words that are searched for on behalf of two lines, in case some turn out to be flags.
constexpr uint32_t kMostSuspects = 64;

class Races final : public Rule {
 public:
  static constexpr bool kIsScreened = true;

  struct Common {
    explicit Common(const LaunchState& launch);

    std::unordered_set<const Object*> written;  // that the code names as targets
    // Pairs of lines. Used only with the ReleaseGraph, and so by one thread.
    std::set<std::pair<uint32_t, uint32_t>> reported;
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> suspected;  // at so many unpolled words
    // Where the code does not tell flags from volatile data, the end of the launch does. By word:
    std::mutex mutex;
    std::unordered_set<uint64_t> polled;
    std::map<std::tuple<uint64_t, uint32_t, uint32_t>, Race> unless_polled;  // with the two lines
  };

  Races(BlockState& block, Common& common)
      : Rule(block), common_(common), format_(launch_.format), order_(block.order) {}

  static void end_launch(LaunchState& launch, Common& common);

  void visit(const Visit& visit) override;
  void end() override;

 private:
  // The access to one word that is being judged.
  struct Current {
    const Visit* visit = nullptr;
    bool writes = false;
    bool stores = false;  // its value is known
    bool takes_ticket = false;
    bool keeps_all_readers = false;
    bool was_judged = false;  // against a record that may race with some lanes and not with others
    bool has_read = false;    // the word; known only for a volatile store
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
  uint32_t unordered_bytes(Record old, Record record, bool is_read, Effort effort) const;
  void check_against(ShadowPage& page, const Planes& planes, uint32_t word, Record record);
  void judge(ShadowPage& page, uint32_t word, Record old, Record record, bool is_read);
  bool are_atomic_together(Record old, Record record) const;
  bool is_excused(Record old, Record record, uint32_t byte, Effort effort) const;
  bool may_be_signals(Record old, Record record) const;
  void note_polls(const Visit& visit);
  bool keeps_all_readers(const Visit& visit) const;
  void keep_reader(ShadowPage& page, uint32_t word, Record reader) const;
  void check_against_readers(ShadowPage& page, uint32_t word, Record record);
  void remember(ShadowPage& page, Planes& planes, uint32_t word, Record record);
  bool follows_in_count(Record old, Record record) const;
  uint32_t distance(Record a, Record b) const;
  void check_visitor(Record record);
  Race race_of(Record old, Record record, bool is_read, uint32_t byte, Effort effort) const;

  Common& common_;
  const RecordFormat format_;
  const BlockOrder& order_;

  Record first_ = 0, span_ = 0;
  Current current_;
  std::array<std::byte, size_t{32} * ir::kWarpSize> values_;
};

uint32_t strength_of(const Site& site) {
  return std::min(static_cast<uint32_t>(site.scope) + 1, kDeviceStrength);
}

Races::Common::Common(const LaunchState& launch) {
  if (!launch.facts->has_partial_order) return;
  for (const auto [write, block] : launch.plan->code().places) {
    if (write->op != ir::Op::Store && write->op != ir::Op::Atomic) continue;
    const Derivation from = launch.plan->of(write->operands[0]);
    if (from.kind == Derivation::Kind::Parameter) written.insert(launch.parameters[from.index]);
    if (from.kind == Derivation::Kind::Symbol) written.insert(launch.objects.of_symbol(from.index));
  }
}

void Races::end_launch(LaunchState& launch, Common& common) {
  for (const auto& [key, race] : common.unless_polled) {
    if (!common.polled.contains(std::get<0>(key))) report_race(launch, race);
  }
}

void Races::note_polls(const Visit& visit) {
  const std::scoped_lock lock(common_.mutex);
  for (const uint32_t lane : Lanes(visit.mask)) {
    const uint64_t location = block_.location_of(visit, lane);
    for (uint64_t word = location / 4; word * 4 < location + visit.size; ++word)
      common_.polled.insert(word);
  }
}

bool Races::keeps_all_readers(const Visit& visit) const {
  return launch_.facts->has_partial_order && visit.kind == AccessKind::Read &&
         (visit.object == nullptr || visit.shadow->may_have_writes() ||
          common_.written.contains(visit.object));
}

void Races::visit(const Visit& visit) {
  if (visit.shadow == nullptr) return;
  Shadow& shadow = *visit.shadow;
  const Actor actor = visit.actor;
  bool is_strong = visit.is_strong;
  if (is_strong && launch_.flags.has_unsure()) {
    if (visit.site.decides) note_polls(visit);
    is_strong = !visit.site.may_be_data ||
                launch_.flags.surely_overlap(visit.space, visit.lowest, visit.extent);
  }
  const bool keeps_all = !is_strong && keeps_all_readers(visit);
  const uint32_t number = launch_.facts->site_numbers[visit.step.pc];
  const Site& site = visit.site;
  const uint32_t strength = is_strong ? strength_of(site) : 0;
  const uint32_t grain =
      std::has_single_bit(visit.size) ? std::min(std::countr_zero(visit.size), 2) : 2;
  const Record stamp = format_.make(order_.block(), actor, order_.now(), number, strength) |
                       grain << Format::kGrainShift;
  const std::byte* values = site.op == ir::Op::Store ? gather_values(visit) : nullptr;
  Visit rest = visit;
  if (!is_strong && site.op != ir::Op::Call && order_.knows_only_floors(visit.step.warp)) {
    rest.mask = add_quick_runs(visit, shadow, format_, order_, stamp, values, keeps_all);
    if (rest.mask == 0) return;
  }
  first_ = format_.first(order_.block());
  span_ = format_.span(order_.floor());
  current_ = {&rest, visit.kind != AccessKind::Read, values != nullptr, site.takes_ticket,
              keeps_all};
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
  uint64_t previous = ~uint64_t{0};
  uint32_t repeats = 0;

  for (const uint32_t lane : Lanes(visit.mask)) {
    const uint64_t begin = visit.addresses[lane] - shadow.origin();
    // Of a crowd of readers that know the same, the first and last will do. So they will of atomic
    // operations, once the second has shown that they meet only their like.
    repeats = std::exchange(previous, begin) == begin ? repeats + 1 : 0;
    if (skips_repeats ? repeats > 0 : repeats > 1 && is_atomic && !current_.was_judged) {
      const uint32_t later = visit.mask >> lane >> 1;
      if (later != 0 &&
          visit.addresses[lane + 1 + std::countr_zero(later)] == visit.addresses[lane])
        continue;
    }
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
      if (kWrites && page->has_more_readers()) check_against_readers(*page, word, record);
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

// The write takes their place.
void Races::check_against_readers(ShadowPage& page, uint32_t word, Record record) {
  std::vector<Record>& readers = page.more_readers(word);
  for (Record& old : readers) {
    if ((old & record & Format::kBytes) != 0 && !is_plainly_ordered(old, record))
      judge(page, word, old, record, true);
    old &= ~(record & Format::kBytes);
  }
  std::erase_if(readers, [](Record old) { return (old & Format::kBytes) == 0; });
}

void Races::keep_reader(ShadowPage& page, uint32_t word, Record reader) const {
  std::vector<Record>& readers = page.more_readers(word);
  const bool is_global = current_.visit->space == ir::Space::Global;
  if (is_global && readers.size() == kMostGlobalReaders) {
    const Record who = format_.block(reader) * 33 + thread_of(reader) / ir::kWarpSize;
    readers[who % kMostGlobalReaders] = reader;
    return;
  }
  if (readers.size() == readers.capacity() && readers.size() >= kMostGlobalReaders / 4) {
    // Only the latest of each thread is needed, and none from before the block's last barrier.
    const Record who = format_.identity() | Format::kBytes;
    std::erase_if(readers, [&](Record old) { return old - first_ < span_; });
    std::ranges::sort(readers, {}, [&](Record old) { return std::pair(old & who, ~old); });
    const auto repeats = std::ranges::unique(readers, {}, [&](Record old) { return old & who; });
    readers.erase(repeats.begin(), repeats.end());
    readers.reserve(readers.size() * 2);
  }
  readers.push_back(reader);
}

inline bool Races::are_atomic_together(Record old, Record record) const {
  const uint32_t strength = std::min(Format::strength(old), Format::strength(record));
  if (strength == kBlockStrength) return format_.block(old) == order_.block();
  if (strength != kClusterStrength) return strength == kDeviceStrength;
  return format_.block(old) / launch_.cluster_size() == order_.block() / launch_.cluster_size();
}

inline uint32_t Races::unordered_bytes(Record old, Record record, bool is_read,
                                       Effort effort) const {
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
      is_known = order_.knows(me, event, effort);
    }
    unordered |= uint32_t{!is_known} << byte;
  }
  return unordered;
}

// Unordered accesses that do no harm.
bool Races::is_excused(Record old, Record record, uint32_t byte, Effort effort) const {
  const Site& earlier = launch_.facts->sites[format_.site(old)];
  const Visit& visit = *current_.visit;
  const uint32_t unused = earlier.unused_bytes | visit.site.unused_bytes;
  if ((unused >> (current_.address + byte) % 32 & 1) != 0) return true;
  // CUB publishes a new mbarrier with a relaxed barrier of the cluster alone.
  if (earlier.role == ir::Role::InitMbarrier && is_strong(record))
    return order_.holds({&block_.cluster->signals.met}, event_of(format_, old), effort);
  // The Programming Guide reads what was fenced before a flag as volatile, in place of a fence.
  // It then stores where it has read, which coherence orders. A lock must have its fence.
  const bool follows_read = current_.has_read && !launch_.facts->has_locks;
  return visit.site.may_be_data && (!current_.writes || follows_read) &&
         order_.has_observed(visit.thread(current_.lane), event_of(format_, old), effort);
}

// Whether they would be atomic together, if their word were a flag.
bool Races::may_be_signals(Record old, Record record) const {
  const Site& earlier = launch_.facts->sites[format_.site(old)];
  const Visit& visit = *current_.visit;
  const auto as_strong = [](Record access, const Site& site) {
    return site.may_be_data ? access | kDeviceStrength << Format::kStrengthShift : access;
  };
  return are_atomic_together(as_strong(old, earlier), as_strong(record, visit.site)) &&
         launch_.flags.may_overlap(visit.space, current_.address, 4);
}

// An exact denial of order can take long, so all that is cheaper comes first.
void Races::judge(ShadowPage& page, uint32_t word, Record old, Record record, bool is_read) {
  current_.was_judged = true;

  uint32_t bytes = unordered_bytes(old, record, is_read, Effort::Quick);
  if (bytes == 0) return;
  const Site& earlier = launch_.facts->sites[format_.site(old)];
  const Visit& visit = *current_.visit;
  const auto stores_the_same = [&] {
    return current_.stores && earlier.op == ir::Op::Store &&
           ((page.values()[word] ^ current_.value) & bits_of_bytes(bytes)) == 0;
  };
  if (stores_the_same()) return;
  const bool may_be_flag = may_be_signals(old, record);
  const uint64_t flag = (block_.location_of(visit, current_.lane) - visit.addresses[current_.lane] +
                         current_.address) /
                        4;
  std::unique_lock lock(common_.mutex, std::defer_lock);
  if (may_be_flag) lock.lock();
  if (may_be_flag && common_.polled.contains(flag)) return;

  // Once two lines are known to race, their count may be a little high.
  const std::pair<uint32_t, uint32_t> lines = std::minmax(earlier.line, visit.site.line);
  const bool searches = order_.searches() && !common_.reported.contains(lines);
  if (may_be_flag && searches && common_.suspected[lines] == kMostSuspects) return;
  const Effort effort = searches ? Effort::Exact : Effort::Quick;
  current_.has_read = false;
  for (uint32_t plane = 0; visit.site.may_be_data && plane < page.reads.size(); ++plane) {
    const Record read = page.reads.planes[plane][word];
    current_.has_read |=
        (read & record & Format::kBytes) != 0 && format_.block(read) == order_.block();
  }
  uint32_t excused = 0;
  for (const uint32_t byte : Lanes(bytes))
    excused |= uint32_t{is_excused(old, record, byte, effort)} << byte;
  if (bytes == excused) return;
  if (searches) bytes = unordered_bytes(old, record, is_read, effort);
  if ((bytes & ~excused) == 0 || stores_the_same()) return;

  const Race race = race_of(old, record, is_read, *Lanes(bytes & ~excused), effort);
  if (may_be_flag) {
    const bool is_new =
        common_.unless_polled.try_emplace({flag, lines.first, lines.second}, race).second;
    if (is_new && searches) ++common_.suspected[lines];
    return;
  }
  if (searches) common_.reported.insert(lines);
  report_race(launch_, race);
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
inline void Races::remember(ShadowPage& page, Planes& planes, uint32_t word, Record record) {
  const uint32_t count = planes.size();
  Record* vacant = nullptr;
  std::array<Record*, 2> rivals{};
  for (uint32_t plane = 0; plane < count; ++plane) {
    Record& slot = planes.planes[plane][word];
    Record old = slot;
    if (old != 0 && (old ^ record) <= Format::kBytes) return store(slot, old | record);
    if ((old & record & Format::kBytes) != 0 && (is_strong(old) || !is_strong(record))) {
      const Effort effort = is_strong(record) ? Effort::None : Effort::Quick;
      const uint32_t unordered = follows_in_count(old, record)
                                     ? 0
                                     : unordered_bytes(old, record, !current_.writes, effort);
      if (unordered != 0 && is_strong(old) == is_strong(record)) rivals[rivals[0] ? 1 : 0] = &slot;
      old &= ~(record & Format::kBytes) | unordered;
      if ((old & Format::kBytes) == 0) old = 0;
      store(slot, old);
    }
    if (old == 0 && vacant == nullptr) vacant = &slot;
  }
  if (rivals[1] != nullptr) {
    Record spare = record;
    if (distance(record, *rivals[0]) >= distance(*rivals[0], *rivals[1])) {
      spare = *rivals[1];
      store(*rivals[1], record);
    }
    if (current_.keeps_all_readers) keep_reader(page, word, spare);
    return;
  }
  if (vacant == nullptr) {
    vacant = &(count < Planes::kMost ? page.add_plane(planes) : planes.planes[count - 1])[word];
  }
  if (current_.keeps_all_readers && *vacant != 0) keep_reader(page, word, *vacant);
  store(*vacant, record);
}

void Races::end() {
  if (format_.has_run_out(order_.now())) {
    launch_.note(Kind::Unsupported, 0, 0, [&](Finding& finding) {
      finding.message = fmt::format(
          "{} synchronises more often than can be counted in a grid of {} blocks, so its later "
          "races are not seen",
          launch_.block_name(order_.block()), launch_.launch.grid.count());
      finding.fix = "Check it with a smaller grid, or with fewer rounds.";
      finding.places.push_back({"in", launch_.facts->name});
    });
  }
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

Race Races::race_of(Record old, Record record, bool is_read, uint32_t byte, Effort effort) const {
  const Visit& visit = *current_.visit;
  const Site& site = launch_.facts->sites[format_.site(old)];
  const AccessKind write = site.op != ir::Op::Store && is_strong(old) ? AccessKind::Atomic  //
                                                                      : AccessKind::Write;
  const BlockOrder::Event event{format_.block(old), format_.actor(old), Format::thread(old, byte),
                                format_.time(old)};
  const uint32_t thread = visit.thread(current_.lane);
  return {{event.actor, event.block, event.thread, site, is_read ? AccessKind::Read : write},
          {format_.actor(record), order_.block(), thread, visit.site, visit.kind},
          visit.space,
          current_.address + byte,
          visit.object,
          order_.has_observed(thread, event, effort)};
}

const Registration<Races> registration("races");

}  // namespace
}  // namespace softwarp::check
