#include "device/memory/heap.h"

#include <algorithm>

#include "device/base/context_state.h"
#include "device/base/device.h"
#include "device/memory/memory.h"
#include "device/memory/observer.h"

namespace softwarp::device {

Heap::Heap(ContextState& context, uint64_t size)
    : base_(memory::allocate({.size = size,
                              .kind = MemoryKind::Heap,
                              .device = context.device().ordinal(),
                              .context = &context})) {
  free_.add({base_, size});
}

Heap::~Heap() { memory::release(base_); }

uint64_t Heap::allocate(uint64_t size, uint64_t alignment) {
  constexpr uint64_t kGranule = 16;
  constexpr uint64_t kAbsurd = uint64_t{1} << 48;
  if (size == 0 || size >= kAbsurd || alignment >= kAbsurd) return 0;
  const uint64_t padded = round_up(size, kGranule);
  const std::lock_guard lock(mutex_);
  const uint64_t address = free_.take(padded, std::max(alignment, kGranule));
  if (address == 0) return 0;
  block_sizes_.emplace(address, padded);
  if (memory_observer != nullptr) memory_observer->heap_allocated(address, size);
  return address;
}

bool Heap::release(uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto block = block_sizes_.extract(address);
  if (block.empty()) return false;
  if (memory_observer != nullptr) memory_observer->heap_freed(address);
  free_.add({address, block.mapped()});
  return true;
}

}  // namespace softwarp::device
