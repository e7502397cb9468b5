// What the program's own allocators tell `softwarp check`: NVTX's memory annotations, and two plain
// functions for the allocators of Python's libraries.
#define NVTX_NO_IMPL
#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExtMemCudaRt.h>

#include <cstddef>
#include <cstdint>

#include "api/entry/entry.h"
#include "check/pools/pools.h"

namespace softwarp::api {
namespace {

using check::capture_stack;
using check::Pools;

uint64_t number_of(const void* pointer) { return reinterpret_cast<uint64_t>(pointer); }

// An annotation cannot fail. One that finds no memory is lost.
template <class Use>
void with_pools(Use use) noexcept try {
  if (Pools* pools = check::checked_pools()) use(*pools);
} catch (const std::bad_alloc&) {
  return;
}

// The elements of a batch grow with NVTX's versions.
template <class T>
const T& element(const void* first, size_t size, size_t index) {
  return *reinterpret_cast<const T*>(static_cast<const std::byte*>(first) + index * size);
}

template <class Batch, class Use>
void for_each_range(const Batch* batch, Use use) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  with_pools([&](Pools& pools) {
    for (size_t i = 0; i < batch->regionDescCount; ++i) {
      const auto& range = element<nvtxMemVirtualRangeDesc_t>(batch->regionDescElements,
                                                             batch->regionDescElementSize, i);
      use(pools, number_of(range.ptr), range.size);
    }
  });
}

// A heap's handle is its pool's number. Heaps of other uses restrict nothing.
nvtxMemHeapHandle_t register_heap(nvtxDomainHandle_t, const nvtxMemHeapDesc_t* heap) {
  uint64_t number = UINT64_MAX;
  if (heap != nullptr && heap->usage == NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR &&
      heap->type == NVTX_MEM_TYPE_VIRTUAL_ADDRESS && heap->typeSpecificDesc != nullptr) {
    const auto& range = *static_cast<const nvtxMemVirtualRangeDesc_t*>(heap->typeSpecificDesc);
    with_pools([&](Pools& pools) { number = pools.add_pool(number_of(range.ptr), range.size); });
  }
  return reinterpret_cast<nvtxMemHeapHandle_t>(number);  // NOLINT(performance-no-int-to-ptr)
}

void unregister_heap(nvtxDomainHandle_t, nvtxMemHeapHandle_t heap) {
  with_pools([&](Pools& pools) { pools.remove_pool(number_of(heap)); });
}

void reset_heap(nvtxDomainHandle_t, nvtxMemHeapHandle_t heap) {
  with_pools([&](Pools& pools) { pools.reset_pool(number_of(heap)); });
}

// A region's handle is its address.
void register_regions(nvtxDomainHandle_t, const nvtxMemRegionsRegisterBatch_t* batch) {
  if (batch == nullptr || batch->regionType != NVTX_MEM_TYPE_VIRTUAL_ADDRESS) return;
  const void* caller = __builtin_return_address(0);
  with_pools([&](Pools& pools) {
    const check::Stack* stack = capture_stack(caller);
    for (size_t i = 0; i < batch->regionCount; ++i) {
      const auto& range = element<nvtxMemVirtualRangeDesc_t>(batch->regionDescElements,
                                                             batch->regionDescElementSize, i);
      if (pools.has_pool(number_of(batch->heap)))
        pools.take(number_of(range.ptr), range.size, stack);
      if (batch->regionHandleElementsOut != nullptr) {
        batch->regionHandleElementsOut[i] =
            static_cast<nvtxMemRegionHandle_t>(const_cast<void*>(range.ptr));
      }
    }
  });
}

void resize_regions(nvtxDomainHandle_t, const nvtxMemRegionsResizeBatch_t* batch) {
  for_each_range(batch, std::mem_fn(&Pools::resize));
}

void unregister_regions(nvtxDomainHandle_t, const nvtxMemRegionsUnregisterBatch_t* batch) {
  if (batch == nullptr) return;
  const void* caller = __builtin_return_address(0);
  with_pools([&](Pools& pools) {
    const check::Stack* stack = capture_stack(caller);
    for (size_t i = 0; i < batch->refCount; ++i) {
      const auto& region =
          element<nvtxMemRegionRef_t>(batch->refElements, batch->refElementSize, i);
      pools.give_back(number_of(region.pointer), stack);
    }
  });
}

void mark_initialized(nvtxDomainHandle_t, cudaStream_t, uint8_t /*is_per_thread*/,
                      const nvtxMemMarkInitializedBatch_t* batch) {
  for_each_range(batch, std::mem_fn(&Pools::mark_written));
}

}  // namespace

// For exports/nvtx.cpp.
SOFTWARP_EXPORT int softwarp_attach_to_nvtx(const nvtxExtModuleInfo_t* extension) {
  if (extension->moduleId != NVTX_EXT_MODULEID_MEM || extension->segmentsCount == 0) return 0;
  const nvtxExtModuleSegment_t& segment = extension->segments[0];
  const auto set = [&](size_t slot, auto* function) {
    if (slot < segment.slotCount)
      segment.functionSlots[slot] = reinterpret_cast<intptr_t>(function);
  };
  set(NVTX3EXT_CBID_nvtxMemHeapRegister, register_heap);
  set(NVTX3EXT_CBID_nvtxMemHeapUnregister, unregister_heap);
  set(NVTX3EXT_CBID_nvtxMemHeapReset, reset_heap);
  set(NVTX3EXT_CBID_nvtxMemRegionsRegister, register_regions);
  set(NVTX3EXT_CBID_nvtxMemRegionsResize, resize_regions);
  set(NVTX3EXT_CBID_nvtxMemRegionsUnregister, unregister_regions);
  set(NVTX3EXT_CBID_nvtxMemCudaMarkInitialized, mark_initialized);
  return 1;
}

// `size` is what was asked for, not rounded up. These two do nothing outside `softwarp check`.
SOFTWARP_EXPORT void softwarp_pool_take(const void* block, size_t size) {
  const void* caller = __builtin_return_address(0);
  with_pools([&](Pools& pools) { pools.take(number_of(block), size, capture_stack(caller)); });
}

SOFTWARP_EXPORT void softwarp_pool_give_back(const void* block) {
  const void* caller = __builtin_return_address(0);
  with_pools([&](Pools& pools) { pools.give_back(number_of(block), capture_stack(caller)); });
}

}  // namespace softwarp::api
