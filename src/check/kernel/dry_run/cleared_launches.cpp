#include "check/kernel/dry_run/cleared_launches.h"

#include <algorithm>
#include <span>
#include <utility>

namespace softwarp::check {
namespace {

// A kernel keeps at most so much, or else its last few launches.
constexpr size_t kMostBytes = 32 << 20, kFewLaunches = 4;

size_t size_of(const Clearance& clearance) {
  size_t size = sizeof clearance;
  for (const Imprint& imprint : clearance.imprints) {
    for (const Imprint::Pages& pages : imprint.runs()) {
      size += sizeof pages;
      for (const Imprint::Part& part : pages.parts)
        size += sizeof part + part.bytes.bytes_on_heap();
    }
  }
  return size;
}

// The earlier launch has left written all that it touched.
bool still_holds(const Imprint& imprint, LaunchState& launch) {
  const RegionRef region = imprint.region.lock();
  const Object* object = region ? launch.objects.global_at(region->begin) : nullptr;
  return object != nullptr && object->region == region && !region->is_undivided &&
         can_screen(*region, imprint.has(ir::AccessKind::Atomic)) &&
         imprint.is_all_written(*region);
}

}  // namespace

std::string ClearedLaunches::key_of(const LaunchState& launch, const Slice& slice) {
  const engine::Launch& numbers = launch.launch;
  std::string key;
  const auto add = [&](const auto&... values) {
    (key.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  };
  const auto add_object = [&](const Object* object) {
    add(object != nullptr ? object->begin : 0, object != nullptr ? object->size : 0);
  };
  add(numbers.grid, numbers.block, numbers.is_explicit_cluster, numbers.dynamic_shared_size,
      numbers.stack_size, numbers.sm_count, numbers.warps_per_sm, numbers.parameters.size(),
      numbers.constants.size());
  for (size_t at = 0; at < std::min(numbers.parameters.size(), slice.parameter_bytes.size()); ++at)
    if (slice.parameter_bytes[at]) add(numbers.parameters[at]);
  for (const Object* object : launch.parameters) add_object(object);
  for (uint32_t symbol = 0; symbol < launch.facts->symbols.size(); ++symbol)
    add_object(launch.objects.of_symbol(symbol));
  if (slice.reads_constants)
    key.append(reinterpret_cast<const char*>(numbers.constants.data()), numbers.constants.size());
  return key;
}

std::shared_ptr<const Clearance> ClearedLaunches::find(const std::string& key,
                                                       LaunchState& launch) {
  const std::scoped_lock lock(mutex_);
  const auto found = all_.find(key);
  const auto holds = [&](const Imprint& imprint) { return still_holds(imprint, launch); };
  return found != all_.end() && std::ranges::all_of(found->second->imprints, holds) ? found->second
                                                                                    : nullptr;
}

void ClearedLaunches::add(std::string key, std::shared_ptr<const Clearance> clearance) {
  const std::scoped_lock lock(mutex_);
  if (bytes_ > kMostBytes && all_.size() >= kFewLaunches) {
    all_.clear();
    bytes_ = 0;
  }
  bytes_ += key.size() + size_of(*clearance);
  all_[std::move(key)] = std::move(clearance);
}

}  // namespace softwarp::check
