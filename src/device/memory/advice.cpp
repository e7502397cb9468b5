#include "device/memory/advice.h"

#include <optional>

#include "device/memory/memory.h"

namespace softwarp::device {

AdviceMap::Runs::iterator AdviceMap::split_at(uint64_t address) {
  const auto holder = std::prev(runs_.upper_bound(address));
  return runs_.try_emplace(address, holder->second).first;
}

void AdviceMap::change(Range range, const std::function<void(Advice&)>& edit) {
  constexpr uint64_t kHostPage = 4096;
  const std::lock_guard lock(mutex_);
  const auto end = split_at(round_up(range.end(), kHostPage));
  for (auto run = split_at(range.address / kHostPage * kHostPage); run != end; ++run) {
    edit(run->second);
  }
}

Advice AdviceMap::common(Range range) {
  std::optional<Advice> shared;
  change(range, [&](const Advice& part) {
    if (!shared) shared = part;
    shared->is_read_mostly = shared->is_read_mostly && part.is_read_mostly;
    shared->accessed_by &= part.accessed_by;
    if (shared->preferred_place != part.preferred_place)
      shared->preferred_place = CU_DEVICE_INVALID;
    if (shared->last_prefetch != part.last_prefetch) shared->last_prefetch = CU_DEVICE_INVALID;
  });
  return shared.value_or(Advice{});
}

}  // namespace softwarp::device
