// Tensor memory: columns are used only while they are allocated, a warp keeps to its quarter of the
// lanes, and two uses of a cell are ordered if one writes.
//
// Products, copies and shifts run in the order in which they were issued, so among them it is
// enough to know of the issue. For all others they end with their thread's next commit. A load or a
// store belongs to its whole warp.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "check/kernel/state/rule.h"
#include "ir/intrinsic.h"

namespace softwarp::check {
namespace {

using engine::CellAccess;
using engine::Step;
using ir::Role;
using By = CellUse::By;

std::string columns_name(uint32_t first, uint32_t count) {
  if (count == 1) return fmt::format("column {} of tensor memory", first);
  return fmt::format("columns {} to {} of tensor memory", first, first + count - 1);
}

const char* verb_of(CellAccess::Kind kind) {
  using enum CellAccess::Kind;
  return kind == Read ? "reads" : kind == Release ? "releases" : "writes";
}

template <class Visit>
void for_each_group(CellMemory& memory, ir::Cells cells, Visit visit) {
  for (uint32_t group = 0; group < CellMemory::kGroups; ++group) {
    if (static_cast<uint16_t>(cells.lanes >> group * CellMemory::kGroupLanes) == 0) continue;
    for (uint32_t column = cells.column; column < cells.column + cells.columns; ++column)
      visit(memory.columns[column].groups[group], column);
  }
}

class TensorMemory final : public Rule {
 public:
  using Rule::Rule;

  static bool applies(const LaunchState& launch) { return launch.facts->has_tensor_memory; }

  void access_cells(const Step& step, const CellAccess& access) override;
  void after(const Step& step) override;
  void end() override;

 private:
  struct Now {
    const CellAccess& access;
    CellUse use;
  };

  static std::span<CellMemory::Granule> granules_of(CellMemory& memory, ir::Cells cells) {
    const uint32_t first = cells.column / ir::kColumnGranule;
    const uint32_t last = (cells.column + cells.columns - 1) / ir::kColumnGranule;
    return std::span(memory.granules).subspan(first, last - first + 1);
  }
  std::string name_of(const CellUse& use) const;
  std::string describe(const Now& now, uint32_t column, uint32_t columns) const;
  bool knows(uint32_t thread, Actor actor, const CellUse& use) const;
  bool comes_before(const CellUse& earlier, const Now& now) const;
  void check_quarter(const Step& step, const Now& now) const;
  bool check_allocation(const Now& now) const;
  void check_order(const Now& now);
  void report_race(const CellUse& earlier, bool wrote, const Now& now, uint32_t column) const;

  std::array<std::vector<ir::Cells>, ir::kWarpSize> unfinished_stores_;  // by warp
};

std::string TensorMemory::name_of(const CellUse& use) const {
  const uint32_t block = block_.block_of_rank(use.rank);
  if (use.by == By::TensorCore) return launch_.actor_name(Actor::TensorCore, block, use.thread);
  return fmt::format("warp {} of {}", use.thread / ir::kWarpSize, launch_.block_name(block));
}

std::string TensorMemory::describe(const Now& now, uint32_t column, uint32_t columns) const {
  const std::string owner =
      now.access.rank == block_.rank
          ? ""
          : " in " + launch_.block_name(block_.block_of_rank(now.access.rank));
  return fmt::format("{} {} {}{}", name_of(now.use), verb_of(now.access.kind),
                     columns_name(column, columns), owner);
}

void TensorMemory::access_cells(const Step& step, const CellAccess& access) {
  const Role role = info_of(step.instruction).role;
  const Now now{access,
                {block_.order.now(), step.instruction.origin,
                 static_cast<uint16_t>(step.warp * ir::kWarpSize + access.lane),
                 static_cast<uint8_t>(block_.rank),
                 role == Role::TensorWork   ? By::TensorCore
                 : role == Role::StoreCells ? By::UnfinishedStore
                                            : By::Warp}};
  // The engine faults at columns that do not exist.
  if (access.cells.column + access.cells.columns > ir::kCellColumns) return;
  CellMemory& memory = block_.cluster->cells_of(access.rank);
  if (access.kind == CellAccess::Kind::Allocate) {
    for (CellMemory::Granule& granule : granules_of(memory, access.cells))
      granule = {true, access.rank == block_.rank ? now.use : CellUse{}};
    return;
  }
  if (role != Role::TensorWork && access.kind != CellAccess::Kind::Release)
    check_quarter(step, now);
  if (!check_allocation(now)) return;
  check_order(now);
  if (role == Role::StoreCells) unfinished_stores_[step.warp].push_back(access.cells);
  if (access.kind != CellAccess::Kind::Release) return;
  for (CellMemory::Granule& granule : granules_of(memory, access.cells))
    granule = {false, granule.allocation, now.use};
  for_each_group(memory, access.cells, [](CellMemory::Group& group, uint32_t) { group = {}; });
}

void TensorMemory::check_quarter(const Step& step, const Now& now) const {
  const uint64_t address =
      block_.value_of(step.warp, step.instruction.operands[0], now.access.lane);
  const uint32_t first = ir::Cell::at(static_cast<uint32_t>(address)).lane;
  const uint32_t last = first + lanes_of(step.instruction.options.tensor.transfer) - 1;
  const uint32_t quarter = step.warp % ir::kQuarters;
  if (first / ir::kQuarterLanes == quarter && last / ir::kQuarterLanes == quarter) return;
  launch_.note(Kind::OutOfBounds, now.use.origin, now.use.origin, [&](Finding& finding) {
    finding.message =
        fmt::format("{} names lanes {} to {} of tensor memory, and can reach only lanes {} to {}",
                    name_of(now.use), first, last, quarter * ir::kQuarterLanes,
                    (quarter + 1) * ir::kQuarterLanes - 1);
    finding.fix =
        "Add (32 * (warp % 4)) << 16 to the address. It takes four warps to reach all 128 lanes.";
    finding.places.push_back(
        block_.facts().place(now.use.origin, now.use.by == By::Warp ? "read" : "write"));
  });
}

bool TensorMemory::check_allocation(const Now& now) const {
  const ir::Cells cells = now.access.cells;
  CellMemory& memory = block_.cluster->cells_of(now.access.rank);
  for (const CellMemory::Granule& granule : granules_of(memory, cells)) {
    const CellUse& allocation = granule.allocation;
    const bool is_early = granule.is_allocated && now.access.rank == block_.rank &&
                          (allocation.by == By::Nobody || !comes_before(allocation, now));
    if (granule.is_allocated && !is_early) continue;
    const bool is_released = granule.release.by != By::Nobody;
    const CellUse& other = is_released ? granule.release : allocation;
    const Kind kind = is_early ? Kind::Race : is_released ? Kind::UseAfterFree : Kind::OutOfBounds;
    launch_.note(kind, now.use.origin, now.use.origin, [&](Finding& finding) {
      const auto first =
          static_cast<uint32_t>(&granule - memory.granules.data()) * ir::kColumnGranule;
      finding.message = describe(now, cells.column, cells.columns) +
                        (is_early      ? ", and nothing orders that after their allocation"
                         : is_released ? fmt::format(" after {} has released column {}",
                                                     name_of(other), std::max(first, cells.column))
                                       : fmt::format(", and column {} is not allocated",
                                                     std::max(first, cells.column)));
      finding.fix = is_released
                        ? "Release tensor memory once, after all threads that use it have "
                          "finished and have synchronised with the warp that releases it."
                        : "Allocate enough columns with tcgen05.alloc, synchronise the threads, "
                          "and then start from the address that it wrote.";
      finding.places.push_back(block_.facts().place(now.use.origin, "use by " + name_of(now.use)));
      if (other.by != By::Nobody)
        finding.places.push_back(
            block_.facts().place(other.origin, is_released ? "released" : "allocated"));
    });
    return false;
  }
  return true;
}

bool TensorMemory::knows(uint32_t thread, Actor actor, const CellUse& use) const {
  return block_.order.knows(thread, {block_.block_of_rank(use.rank), actor, use.thread, use.time});
}

bool TensorMemory::comes_before(const CellUse& earlier, const Now& now) const {
  const uint32_t thread = now.use.thread;
  const bool is_queued = now.use.by == By::TensorCore;
  if (earlier.by == By::TensorCore)
    return knows(thread, is_queued ? Actor::Thread : Actor::TensorCore, earlier);
  if (earlier.by == By::UnfinishedStore && is_queued) return false;
  const uint32_t warp = earlier.thread / ir::kWarpSize;
  if (earlier.rank == block_.rank && warp == thread / ir::kWarpSize) return true;
  for (CellUse by_lane = earlier; by_lane.thread / ir::kWarpSize == warp; ++by_lane.thread) {
    if (knows(thread, Actor::Thread, by_lane)) return true;
  }
  return false;
}

void TensorMemory::check_order(const Now& now) {
  const bool writes = now.access.kind != CellAccess::Kind::Read;
  // Neighbouring cells mostly have the same uses.
  CellMemory::Group judged;
  const auto judge = [&](const CellUse& earlier, CellUse& last, bool wrote, uint32_t column) {
    if (earlier.by == By::Nobody || std::exchange(last, earlier) == earlier) return;
    if (!comes_before(earlier, now)) report_race(earlier, wrote, now, column);
  };
  for_each_group(block_.cluster->cells_of(now.access.rank), now.access.cells,
                 [&](CellMemory::Group& group, uint32_t column) {
                   judge(group.write, judged.write, true, column);
                   auto& reads = group.reads;
                   if (writes) {
                     for (size_t i = 0; i < reads.size(); ++i)
                       judge(reads[i], judged.reads[i], false, column);
                     group = {now.use};
                     return;
                   }
                   const auto own =
                       std::find_if(reads.begin(), reads.end() - 1, [&](const CellUse& read) {
                         return read.thread == now.use.thread && read.rank == now.use.rank &&
                                read.by == now.use.by;
                       });
                   std::move_backward(reads.begin(), own, own + 1);
                   reads[0] = now.use;
                 });
}

void TensorMemory::report_race(const CellUse& earlier, bool wrote, const Now& now,
                               uint32_t column) const {
  launch_.note(Kind::Race, earlier.origin, now.use.origin, [&](Finding& finding) {
    const bool is_unfinished = earlier.by == By::UnfinishedStore && now.use.by == By::TensorCore;
    finding.message = fmt::format("{} while {} may still be {} it", describe(now, column, 1),
                                  name_of(earlier), wrote ? "writing" : "reading");
    if (earlier.by == By::TensorCore && now.use.by != By::TensorCore) {
      finding.fix =
          "Let the thread that issued the work commit it to an mbarrier (tcgen05.commit), and wait "
          "for that mbarrier. A barrier alone does not wait for the tensor core.";
    } else if (is_unfinished) {
      finding.fix = "Put tcgen05.wait::st after the store, and then synchronise the threads.";
    } else {
      finding.fix = "Synchronise the two, with a barrier or an mbarrier, between these uses.";
    }
    finding.places.push_back(block_.facts().place(
        earlier.origin, (wrote ? "write by " : "read by ") + name_of(earlier)));
    const CellAccess::Kind kind = now.access.kind;
    const char* noun = kind == CellAccess::Kind::Read      ? "read by "
                       : kind == CellAccess::Kind::Release ? "release by "
                                                           : "write by ";
    finding.places.push_back(block_.facts().place(now.use.origin, noun + name_of(now.use)));
  });
}

// Only the tensor core needs a store's wait: CUTLASS hands stores to other warps without one.
void TensorMemory::after(const Step& step) {
  if (info_of(step.instruction).role != Role::WaitForCells) return;
  for (const ir::Cells cells : std::exchange(unfinished_stores_[step.warp], {})) {
    for_each_group(
        block_.cluster->cells_of(block_.rank), cells, [&](CellMemory::Group& group, uint32_t) {
          CellUse& write = group.write;
          if (write.by == By::UnfinishedStore && write.thread / ir::kWarpSize == step.warp)
            write.by = By::Warp;
        });
  }
}

void TensorMemory::end() {
  const auto& granules = block_.cluster->cells_of(block_.rank).granules;
  for (auto first = granules.begin(), end = first; first != granules.end(); first = end) {
    end = std::find_if(first + 1, granules.end(), [&](const CellMemory::Granule& other) {
      return !other.is_allocated || other.allocation != first->allocation;
    });
    if (!first->is_allocated) {
      end = first + 1;
      continue;
    }
    const uint32_t origin = first->allocation.origin;
    launch_.note(Kind::Leak, origin, origin, [&](Finding& finding) {
      const auto column = [&](auto granule) {
        return static_cast<uint32_t>(granule - granules.begin()) * ir::kColumnGranule;
      };
      finding.message =
          fmt::format("{} ends, and has not released {}", launch_.block_name(block_.number),
                      columns_name(column(first), column(end) - column(first)));
      finding.fix = "Let a warp call tcgen05.dealloc for each allocation before the block ends.";
      finding.places.push_back(block_.facts().place(origin, "allocated"));
    });
  }
}

const Registration<TensorMemory> registration("tensor memory");

}  // namespace
}  // namespace softwarp::check
