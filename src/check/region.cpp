#include "check/region.h"

#include <fmt/core.h>

#include <mutex>

#include "check/kernel/code/facts.h"

namespace softwarp::check {

std::string Region::describe() const {
  if (!name.empty()) {
    return fmt::format("the {}-byte variable '{}'", size, name);
  }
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

}  // namespace softwarp::check
