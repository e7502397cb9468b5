#include "check/region.h"

#include <fmt/core.h>

#include <mutex>

#include "check/kernel/code/facts.h"

namespace softwarp::check {
namespace {

// Null for a block that does not lie in `whole`.
RegionRef region_of(PoolBlock& block, const RegionRef& whole) {
  if (block.begin < whole->begin || block.end() > whole->end()) return nullptr;
  std::call_once(block.has_region, [&] {
    RegionFacts facts{block.begin, block.size, whole->kind};
    facts.made_at = block.made_at;
    facts.freed_at = block.freed_at;
    facts.whole = whole;
    // The host's writes are not followed into blocks.
    const bool is_written = block.is_freed || whole->kind == device::MemoryKind::Managed ||
                            whole->written.are_written(block.begin, block.size);
    block.region = std::make_shared<Region>(std::move(facts), is_written);
    block.region->is_freed = block.is_freed;
    block.region->written.copy(block.begin, whole->written, block.begin, block.size);
    const PoolBlockRef before = std::move(block.resized);
    if (const RegionRef old = before ? region_of(*before, whole) : nullptr)
      block.region->written.copy(old->begin, old->written, old->begin, old->size);
  });
  return block.region->whole == whole ? block.region : nullptr;
}

}  // namespace

std::string Region::describe() const {
  if (!name.empty()) {
    return fmt::format("the {}-byte variable '{}'", size, name);
  }
  if (whole) return fmt::format("the {}-byte block of a pool", size);
  if (kind == device::MemoryKind::Heap) {
    return fmt::format("the {}-byte block from malloc in a kernel", size);
  }
  return fmt::format("the {}-byte allocation from {}", size, made_by ? made_by : "the driver");
}

void Region::add_context(Finding& finding) const {
  if (kernel)
    finding.places.emplace_back(kernel->place(kernel_origin, "allocated")).is_context = true;
  if (made_at != nullptr) finding.places.push_back(host_place("allocated", made_at, true));
  if (freed_at != nullptr) finding.places.push_back(host_place("freed", freed_at, true));
}

void Regions::add(RegionFacts facts, bool is_written) {
  auto region = std::make_shared<Region>(std::move(facts), is_written);
  const std::scoped_lock lock(mutex_);
  erase(region->begin, region->size);
  by_begin_[region->begin] = region;
}

RegionRef Regions::mark_freed(uint64_t begin, const Stack* stack) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_begin_.find(begin);
  if (found == by_begin_.end() || found->second->is_freed) return nullptr;
  RegionRef region = found->second;
  region->is_freed = true;
  found->second = std::make_shared<Region>(RegionFacts(*region), true);
  found->second->freed_at = stack;
  found->second->is_freed = true;
  return region;
}

std::vector<RegionRef> Regions::forget(uint64_t begin, uint64_t size) {
  const std::scoped_lock lock(mutex_);
  return erase(begin, size);
}

std::vector<RegionRef> Regions::erase(uint64_t begin, uint64_t size) {
  auto entry = by_begin_.lower_bound(begin);
  if (entry != by_begin_.begin() && std::prev(entry)->second->end() > begin) --entry;
  std::vector<RegionRef> erased;
  while (entry != by_begin_.end() && entry->first < begin + size) {
    erased.push_back(std::move(entry->second));
    entry = by_begin_.erase(entry);
  }
  return erased;
}

RegionRef Regions::find(uint64_t address) const {
  const std::shared_lock lock(mutex_);
  const auto next = by_begin_.upper_bound(address);
  if (next == by_begin_.begin()) return nullptr;
  const RegionRef& region = std::prev(next)->second;
  return address <= region->end() ? region : nullptr;
}

RegionRef Regions::nearest(uint64_t address) const {
  constexpr uint64_t kFarthest = uint64_t{1} << 20;
  const std::shared_lock lock(mutex_);
  const auto next = by_begin_.upper_bound(address);
  RegionRef best;
  uint64_t distance = kFarthest;
  if (next != by_begin_.end() && next->first - address < distance) {
    best = next->second;
    distance = next->first - address;
  }
  if (next != by_begin_.begin() && address < std::prev(next)->second->end() + distance) {
    best = std::prev(next)->second;
  }
  return best && !best->is_freed ? best : nullptr;
}

std::vector<RegionRef> Regions::living() const {
  const std::shared_lock lock(mutex_);
  std::vector<RegionRef> regions;
  for (const auto& [begin, region] : by_begin_) {
    if (!region->is_freed) regions.push_back(region);
  }
  return regions;
}

bool RegionView::is_divided(const RegionRef& whole) const {
  if (!whole || whole->is_freed) return false;
  if (!pools_.is_for_graph) return !whole->is_undivided;
  for (const BlockTree* tree : {&pools_.pools, &pools_.blocks}) {
    const PoolBlockRef last = tree->before(whole->end() - 1);
    if (!last || last->begin < whole->begin || whole->is_undivided) continue;
    whole->written.mark(whole->begin, whole->size);
    whole->is_undivided = true;
  }
  for (PoolBlockRef block = pools_.blocks.before(whole->end() - 1);
       block && block->begin >= whole->begin; block = pools_.blocks.before(block->begin - 1)) {
    if (const RegionRef region = region_of(*block, whole)) region->is_undivided = true;
  }
  return false;
}

RegionRef RegionView::block_at(uint64_t address, const RegionRef& whole) const {
  // The blocks that are given out after a graph's use count again.
  if (!is_divided(whole) && (!whole || whole->is_freed || pools_.is_for_graph)) return nullptr;
  // The first work that comes after a pool's removal marks its memory.
  for (PoolBlockRef pool = pools_.pools.before(whole->end() - 1);
       pool && pool->begin >= whole->begin; pool = pools_.pools.before(pool->begin - 1)) {
    if (pool->is_freed)
      std::call_once(pool->has_region, [&] { whole->written.mark(pool->begin, pool->size); });
  }
  const PoolBlockRef block = pools_.blocks.before(address);
  RegionRef region = block && address <= block->end() ? region_of(*block, whole) : nullptr;
  return region && !region->is_undivided ? region : nullptr;
}

RegionRef RegionView::find(uint64_t address) const {
  RegionRef whole = regions_.find(address);
  if (RegionRef block = block_at(address, whole)) return block;
  const PoolBlockRef pool = pools_.pools.before(address);
  return pool && !pool->is_freed && address < pool->end() && is_divided(whole) ? nullptr : whole;
}

RegionRef RegionView::find_or_whole(uint64_t address) const {
  RegionRef whole = regions_.find(address);
  RegionRef block = block_at(address, whole);
  return block && address < block->end() ? block : whole;
}

RegionRef RegionView::nearest(uint64_t address) const {
  const RegionRef whole = regions_.find(address);
  const PoolBlockRef block = pools_.blocks.before(address);
  RegionRef region =
      is_divided(whole) && block && !block->is_freed ? region_of(*block, whole) : nullptr;
  return region ? region : regions_.nearest(address);
}

void RegionView::mark_all_written() const {
  const auto mark = [](Region& region) { region.written.mark(region.begin, region.size); };
  for (const RegionRef& region : regions_.living()) mark(*region);
  pools_.blocks.for_each([&](PoolBlock& block) {
    if (const RegionRef region = find(block.begin)) mark(*region);
  });
}

}  // namespace softwarp::check
