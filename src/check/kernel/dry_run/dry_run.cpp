#include "check/kernel/dry_run/dry_run.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <map>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "check/kernel/dry_run/tiling.h"
#include "check/kernel/screen/block_screen.h"
#include "check/kernel/screen/global_screen.h"
#include "engine/interpret_block.h"

namespace softwarp::check {
namespace {

using engine::Log;
using engine::LogEntry;

// An interpreted block costs as much as so many that log as compiled code.
constexpr uint64_t kBlocksPerSample = 12, kFreeSamples = 24;
// And a range as much as so many entries.
constexpr uint64_t kEntriesPerRange = 2, kFreeRanges = 4096, kMostRanges = 4 << 20;
constexpr size_t kLongestLog = 16 << 20;

using Index = std::array<uint32_t, kAxes>;

// The logs of one block. The interpreter gives each entry an address for each lane.
class Sample final : public engine::LogReaders, engine::LogReader {
 public:
  template <class Address>
  struct Entry : LogEntry {
    std::array<Address, ir::kWarpSize> lanes;
  };

  void take(engine::Launch launch, Index block) {
    for (std::vector<std::byte>& log : logs_) log.clear();
    launch.log_readers = this;
    if (engine::interpret_block(launch, {block[0], block[1], block[2]}))
      doubt("a block faults, or logs too much");
  }

  template <class Address>
  std::span<const Entry<Address>> entries() const {
    static_assert(sizeof(Entry<Address>) == LogEntry::size_of(kLogOf<Address>, 0));
    const std::vector<std::byte>& log = logs_[static_cast<size_t>(kLogOf<Address>)];
    return {reinterpret_cast<const Entry<Address>*>(log.data()),
            log.size() / sizeof(Entry<Address>)};
  }

 private:
  bool wants_one_thread() const override { return true; }
  LogReader& add_reader() override { return *this; }
  void begin_block(engine::Dim3) override {}
  void abandon(Log, std::span<const std::byte>) override {}
  void read(Log which, std::span<const std::byte> entries) override {
    std::vector<std::byte>& log = logs_[static_cast<size_t>(which)];
    if (log.size() > kLongestLog) throw engine::Fault{engine::FaultKind::Cancelled};
    log.insert(log.end(), entries.begin(), entries.end());
  }

  std::array<std::vector<std::byte>, 2> logs_;
};

template <class Address>
__int128 number_of(Address bits, ir::Type type) {
  if (ir::is_signed(type)) return static_cast<std::make_signed_t<Address>>(bits);
  return bits;
}

class DryRun {
 public:
  DryRun(LaunchState& launch, const Instrumented& code, const Slice& slice)
      : launch_(launch),
        events_(code.events),
        slice_(slice),
        sliced_(launch.launch),
        samples_left_(kFreeSamples + launch.launch.grid.count() / kBlocksPerSample) {
    sliced_.program = slice.program.get();
    sliced_.observer = nullptr;
  }

  Clearance run() {
    const engine::Dim3 grid = launch_.launch.grid;
    std::vector<std::pair<Index, Extents>> left{{{}, {grid.x, grid.y, grid.z}}};
    while (!left.empty()) {
      const auto [first, whole] = left.back();
      left.pop_back();
      find_box(first, whole);
      examine(first);
      Extents rest = box_;
      for (size_t axis = 0; axis < kAxes; ++axis) {
        Index start = first;
        start[axis] += box_[axis];
        rest[axis] = whole[axis] - box_[axis];
        if (rest[axis] != 0) left.emplace_back(start, rest);
        rest[axis] = whole[axis];
      }
    }
    Clearance clearance{{}, in_block_.constant_reads()};
    for (const auto& footprint : footprints_.all()) {
      if (const auto tiling = tilings_.find(footprint.get()); tiling != tilings_.end())
        clearance.imprints.push_back(tiling->second.finish());
    }
    return clearance;
  }

 private:
  template <class Address>
  using Entry = Sample::Entry<Address>;

  void take(Sample& sample, Index block) {
    if (samples_left_-- == 0) doubt("too many of its blocks differ");
    sample.take(sliced_, block);
  }

  void find_box(Index first, Extents whole) {
    box_ = whole;
    take(first_, first);
    for (size_t axis = 0; axis < kAxes; ++axis) {
      if (box_[axis] == 1) continue;
      Index next = first;
      ++next[axis];
      take(neighbours_[axis], next);
      if (!has_same_sites<uint32_t>(axis) || !has_same_sites<uint64_t>(axis)) box_[axis] = 1;
    }
    apply_guards<uint32_t>();
    apply_guards<uint64_t>();
  }

  template <class Address>
  bool has_same_sites(size_t axis) const {
    return std::ranges::equal(
        first_.entries<Address>(), neighbours_[axis].entries<Address>(),
        [](const LogEntry& a, const LogEntry& b) { return std::memcmp(&a, &b, sizeof a) == 0; });
  }

  template <class Address>
  Affine affine_of(size_t entry, uint32_t lane, ir::Type type) const {
    Affine number{number_of(first_.entries<Address>()[entry].lanes[lane], type)};
    for (size_t axis = 0; axis < kAxes; ++axis) {
      if (box_[axis] == 1) continue;
      number.steps[axis] =
          number_of(neighbours_[axis].entries<Address>()[entry].lanes[lane], type) - number.value;
    }
    return number;
  }

  // The step that all the entry's lanes take along an axis.
  template <class Address>
  std::optional<Address> common_step(size_t entry, size_t axis) const {
    if (box_[axis] == 1) return 0;
    const Entry<Address>& own = first_.entries<Address>()[entry];
    const Entry<Address>& next = neighbours_[axis].entries<Address>()[entry];
    const uint32_t first = std::countr_zero(own.mask);
    const Address step = next.lanes[first] - own.lanes[first];
    Address differences = 0;
    for (uint32_t lane = 0; lane < ir::kWarpSize; ++lane)
      differences |= (next.lanes[lane] - own.lanes[lane] - step) & -Address{own.mask >> lane & 1};
    return differences == 0 ? std::optional(step) : std::nullopt;
  }

  // If all lanes take the same steps, a test or a widening fails first in the lanes that are
  // nearest to the ends of the type, or to the other outcome.
  template <class Address>
  bool apply_to_extremes(const Guard& guard, size_t entry, size_t second) {
    if (sizeof(Address) != 4 || (guard.op != ir::Op::Convert && guard.op != ir::Op::Compare))
      return false;
    Affine a, b;
    for (size_t axis = 0; axis < kAxes; ++axis) {
      const auto of_a = common_step<Address>(entry, axis),
                 of_b = common_step<Address>(second, axis);
      if (!of_a || !of_b) return false;
      a.steps[axis] = static_cast<int32_t>(*of_a);
      b.steps[axis] = static_cast<int32_t>(*of_b);
    }
    const Entry<Address>&left = first_.entries<Address>()[entry],
          &right = first_.entries<Address>()[second];
    // Each has a key to be least, and below that the lane.
    constexpr int64_t kNobody = INT64_MAX;
    std::array<int64_t, 7> least;
    least.fill(kNobody);
    for (const uint32_t lane : engine::Lanes(left.mask)) {
      const auto x = static_cast<int64_t>(number_of(left.lanes[lane], guard.type));
      const auto y = static_cast<int64_t>(number_of(right.lanes[lane], guard.type));
      const auto offer = [&](size_t place, int64_t key) {
        least[place] = std::min(least[place], key * ir::kWarpSize + lane);
      };
      offer(0, x);
      offer(1, -x);
      offer(2, y);
      offer(3, -y);
      offer(x < y ? 4 : x == y ? 5 : 6, std::abs(x - y));
    }
    uint32_t lanes = 0;
    for (const int64_t found : least) {
      if (found != kNobody) lanes |= 1U << (found & (ir::kWarpSize - 1));
    }
    for (const uint32_t lane : engine::Lanes(lanes)) {
      a.value = number_of(left.lanes[lane], guard.type);
      b.value = number_of(right.lanes[lane], guard.type);
      keep_within_guard(box_, guard, a, b);
    }
    return true;
  }

  template <class Address>
  void apply_guards() {
    const std::span<const Entry<Address>> entries = first_.entries<Address>();
    for (size_t entry = 0; entry < entries.size() && box_ != Extents{1, 1, 1}; ++entry) {
      const uint32_t site = entries[entry].site;
      if (site < events_.size()) {
        // Only an address in global memory may move.
        const bool may_move = kLogOf<Address> == Log::Wide && !events_[site].probes.empty();
        for (size_t axis = 0; axis < kAxes; ++axis) {
          const std::optional<Address> step = common_step<Address>(entry, axis);
          if (!step || (*step != 0 && !may_move)) box_[axis] = 1;
        }
        continue;
      }
      const Guard& guard = slice_.guards[site - events_.size()];
      const size_t second = guard.is_binary() ? entry + 1 : entry;
      if (entries.subspan(second).empty() || entries[second].site != site ||
          entries[second].mask != entries[entry].mask ||
          entries[second].warp != entries[entry].warp)
        doubt("a guard's operands are apart");
      if (!apply_to_extremes<Address>(guard, entry, second)) {
        for (const uint32_t lane : engine::Lanes(entries[entry].mask)) {
          keep_within_guard(box_, guard, affine_of<Address>(entry, lane, guard.type),
                            affine_of<Address>(second, lane, guard.type));
        }
      }
      entry = second;
    }
  }

  template <class Address>
  std::span<const std::byte> events_of_first() {
    events_only_.clear();
    for (const Entry<Address>& entry : first_.entries<Address>()) {
      const auto bytes = std::as_bytes(std::span(&entry, 1));
      if (entry.site < events_.size())
        events_only_.insert(events_only_.end(), bytes.begin(), bytes.end());
    }
    return events_only_;
  }

  void examine(Index first) {
    in_block_.begin_block();
    in_block_.read(events_of_first<uint32_t>());
    global_.begin_block({first[0], first[1], first[2]});
    global_.read(events_of_first<uint64_t>());
    const uint64_t blocks = uint64_t{box_[0]} * box_[1] * box_[2];
    const uint64_t spared = events_only_.size() / sizeof(Entry<uint64_t>) * blocks;
    ranges_left_ = std::min(ranges_left_ + spared / kEntriesPerRange, kMostRanges);

    const std::span<const Entry<uint64_t>> entries = first_.entries<uint64_t>();
    for (size_t entry = 0; entry < entries.size(); ++entry) {
      if (entries[entry].site >= events_.size()) continue;
      Steps steps{};
      for (size_t axis = 0; axis < kAxes; ++axis)
        steps[axis] = static_cast<int64_t>(common_step<uint64_t>(entry, axis).value_or(0));
      add_to_tiles(entries[entry], steps);
    }
    for (auto& [key, tile] : std::exchange(tiles_, {})) {
      Tiling& tiling =
          tilings_.try_emplace(key.first, key.first->object, *launch_.facts).first->second;
      tiling.add(std::move(tile), key.second, box_, ranges_left_);
    }
  }

  const Footprint* footprint_at(uint64_t address) {
    const Footprint* footprint = footprints_.at(address);
    if (footprint == nullptr || footprint->object.region->is_undivided)
      doubt("an address does not tell its object");
    return footprint;
  }

  void add_to_tiles(const LogEntry& entry, const Steps& steps) {
    const Footprints::Route& route = footprints_.routes()[entry.site];
    for (const Footprints::MarkedProbe& probe : route.probes) {
      const Footprint* footprint = nullptr;
      std::vector<Interval>* ranges = nullptr;
      for_each_run<uint64_t>(entry, entry.mask, probe.offset, probe.size, [&](const Run& run) {
        const Interval range{run.address, run.address + uint64_t{run.count} * probe.size};
        if ((run.address | steps[0] | steps[1] | steps[2]) % probe.size != 0)
          doubt("an address is not aligned");
        if (footprint == nullptr || !footprint->object.holds(run.address, 1)) {
          footprint = route.footprint != nullptr ? route.footprint : footprint_at(run.address);
          Tiling::Tile& tile = tiles_[{footprint, steps}];
          tile.has_updates |= probe.kind == ir::AccessKind::Write && probe.must_be_written;
          ranges = &tile.ranges[{probe.kind, footprint->site_of(probe.kind, probe.mark)}];
        }
        if (!ranges->empty() && range.begin <= ranges->back().end &&
            ranges->back().begin <= range.end)
          ranges->back().add(range);
        else
          ranges->push_back(range);
      });
    }
  }

  LaunchState& launch_;
  const std::span<const Event> events_;
  const Slice& slice_;
  engine::Launch sliced_;
  uint64_t samples_left_, ranges_left_ = kFreeRanges;

  Extents box_{};
  Sample first_;
  std::array<Sample, kAxes> neighbours_;
  std::vector<std::byte> events_only_;
  std::map<std::pair<const Footprint*, Steps>, Tiling::Tile> tiles_;  // of the box's first block

  BlockScreen in_block_{launch_, events_};
  Footprints footprints_{launch_, events_, Tactics{.uses_tags = true}};
  GlobalScreen global_{launch_, footprints_};
  std::map<const Footprint*, Tiling> tilings_;
};

}  // namespace

Clearance dry_run(LaunchState& launch, const Instrumented& code, const Slice& slice) {
  return DryRun(launch, code, slice).run();
}

}  // namespace softwarp::check
