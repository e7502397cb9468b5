// Advice, prefetching and attachment for managed memory.
#include <algorithm>

#include "api/objects/objects.h"
#include "device/memory/advice.h"
#include "device/memory/memory.h"

namespace softwarp::api {

using device::Advice;

namespace {

std::shared_ptr<device::AdviceMap> advice_of(CUdeviceptr address, size_t size) {
  context();
  const auto allocation = device::memory::find(address);
  require(allocation && allocation->kind == device::MemoryKind::Managed);
  require(size != 0 && size <= allocation->address + allocation->size - address);
  return std::static_pointer_cast<device::AdviceMap>(allocation->owner);
}

// Only a GPU that pages on demand takes advice about places.
int place_of(CUmemLocation location) {
  if (location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
    require(location.type >= CU_MEM_LOCATION_TYPE_HOST &&
            location.type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
  }
  const bool is_device = location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  const device::Device& pager = is_device ? device::device_at(location.id) : current_device();
  require(pager.attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0,
          CUDA_ERROR_INVALID_DEVICE);
  if (is_device) return location.id;
  if (location.type == CU_MEM_LOCATION_TYPE_HOST) return CU_DEVICE_CPU;
  require(location.type != CU_MEM_LOCATION_TYPE_HOST_NUMA || location.id == 0);
  return device::kHostNode;
}

uint32_t accessor_bit(CUmemLocation location) {
  const int place = place_of(location);
  require(place != device::kHostNode);
  return 1U << (place + 1);
}

CUmemLocation location_of(int place) {
  if (place == CU_DEVICE_CPU) return {CU_MEM_LOCATION_TYPE_HOST, place};
  return {CU_MEM_LOCATION_TYPE_DEVICE, place};
}

int location_type(int place) {
  if (place == device::kHostNode) return CU_MEM_LOCATION_TYPE_HOST_NUMA;
  return place == CU_DEVICE_INVALID ? CU_MEM_LOCATION_TYPE_INVALID : location_of(place).type;
}

int ordinal_of(int place) { return place == device::kHostNode ? CU_DEVICE_CPU : place; }
int location_id(int place) { return place == device::kHostNode ? 0 : place; }

int read_attribute(const Advice& advice, CUmem_range_attribute attribute) {
  switch (attribute) {
    case CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY:
      return advice.is_read_mostly ? 1 : 0;
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION:
      return ordinal_of(advice.preferred_place);
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID:
      return location_id(advice.preferred_place);
    case CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE:
      return location_type(advice.preferred_place);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION:
      return ordinal_of(advice.last_prefetch);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID:
      return location_id(advice.last_prefetch);
    case CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE:
      return location_type(advice.last_prefetch);
    default:
      fail(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

SOFTWARP_DRIVER(cuMemAdvise_v2, CUdeviceptr address, size_t size, CUmem_advise what,
                CUmemLocation location) {
  advice_of(address, size)->change({address, size}, [&](Advice& advice) {
    switch (what) {
      case CU_MEM_ADVISE_SET_READ_MOSTLY:
        advice.is_read_mostly = true;
        return;
      case CU_MEM_ADVISE_UNSET_READ_MOSTLY:
        advice.is_read_mostly = false;
        return;
      case CU_MEM_ADVISE_SET_PREFERRED_LOCATION:
        advice.preferred_place = place_of(location);
        return;
      case CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION:
        advice.preferred_place = CU_DEVICE_INVALID;
        return;
      case CU_MEM_ADVISE_SET_ACCESSED_BY:
        advice.accessed_by |= accessor_bit(location);
        return;
      case CU_MEM_ADVISE_UNSET_ACCESSED_BY:
        advice.accessed_by &= ~accessor_bit(location);
        return;
    }
    fail(CUDA_ERROR_INVALID_VALUE);
  });
}
SOFTWARP_RUNTIME_ALIAS(cudaMemAdvise, cuMemAdvise_v2);
SOFTWARP_RUNTIME_ALIAS(cudaMemAdvise_v2, cuMemAdvise_v2);

SOFTWARP_DRIVER(cuMemAdvise, CUdeviceptr address, size_t size, CUmem_advise what, int place) {
  do_cuMemAdvise_v2(address, size, what, location_of(place));
}
SOFTWARP_RUNTIME_ALIAS(cudaMemAdvise_cuda12, cuMemAdvise);

SOFTWARP_DRIVER(cuMemPrefetchAsync_v2, CUdeviceptr address, size_t size, CUmemLocation location,
                unsigned flags, CUstream handle) {
  stream(handle);
  require(flags == 0);
  const int place = place_of(location);
  advice_of(address, size)->change({address, size}, [&](Advice& advice) {
    advice.last_prefetch = place;
  });
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPrefetchAsync, cuMemPrefetchAsync_v2);
SOFTWARP_RUNTIME_ALIAS(cudaMemPrefetchAsync_v2, cuMemPrefetchAsync_v2);

SOFTWARP_DRIVER(cuMemPrefetchAsync, CUdeviceptr address, size_t size, int place, CUstream handle) {
  do_cuMemPrefetchAsync_v2(address, size, location_of(place), 0, handle);
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPrefetchAsync_cuda12, cuMemPrefetchAsync);

// Location i applies from range starts[i] on.
SOFTWARP_DRIVER(cuMemPrefetchBatchAsync, const CUdeviceptr* addresses, const size_t* sizes,
                size_t count, const CUmemLocation* locations, const size_t* starts,
                size_t location_count, unsigned long long flags, CUstream handle) {
  require(addresses != nullptr && sizes != nullptr && locations != nullptr && flags == 0);
  require(location_count != 0 && location_count <= count && in(starts) == 0);
  for (size_t i = 0, location = 0; i < count; ++i) {
    if (location + 1 < location_count && starts[location + 1] == i) ++location;
    do_cuMemPrefetchAsync_v2(addresses[i], sizes[i], locations[location], 0, handle);
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaMemPrefetchBatchAsync, cuMemPrefetchBatchAsync);

// Discarded memory may hold anything, its old contents included.
SOFTWARP_DRIVER_ALIAS(cuMemDiscardAndPrefetchBatchAsync, cuMemPrefetchBatchAsync);
SOFTWARP_RUNTIME_ALIAS(cudaMemDiscardAndPrefetchBatchAsync, cuMemPrefetchBatchAsync);

SOFTWARP_DRIVER(cuMemDiscardBatchAsync, const CUdeviceptr* addresses, const size_t* sizes,
                size_t count, unsigned long long flags, CUstream handle) {
  stream(handle);
  require(addresses != nullptr && sizes != nullptr && count != 0 && flags == 0);
  for (size_t i = 0; i < count; ++i) advice_of(addresses[i], sizes[i]);
}
SOFTWARP_RUNTIME_ALIAS(cudaMemDiscardBatchAsync, cuMemDiscardBatchAsync);

SOFTWARP_DRIVER(cuMemRangeGetAttribute, void* data, size_t data_size,
                CUmem_range_attribute attribute, CUdeviceptr address, size_t size) {
  require(data != nullptr && data_size != 0 && data_size % sizeof(int) == 0);
  const std::span values(static_cast<int*>(data), data_size / sizeof(int));
  const Advice advice = advice_of(address, size)->common({address, size});
  if (attribute != CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY) {
    require(values.size() == 1);
    values[0] = read_attribute(advice, attribute);
    return;
  }
  std::ranges::fill(values, CU_DEVICE_INVALID);
  auto next = values.begin();
  for (int place = CU_DEVICE_CPU; place < device::device_count() && next != values.end(); ++place) {
    if ((advice.accessed_by >> (place + 1) & 1) != 0) *next++ = place;
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaMemRangeGetAttribute, cuMemRangeGetAttribute);

SOFTWARP_DRIVER(cuMemRangeGetAttributes, void** data, const size_t* data_sizes,
                const CUmem_range_attribute* attributes, size_t count, CUdeviceptr address,
                size_t size) {
  require(data != nullptr && data_sizes != nullptr && attributes != nullptr);
  for (size_t i = 0; i < count; ++i) {
    do_cuMemRangeGetAttribute(data[i], data_sizes[i], attributes[i], address, size);
  }
}
SOFTWARP_RUNTIME_ALIAS(cudaMemRangeGetAttributes, cuMemRangeGetAttributes);

// Attachment is a promise about who will touch the memory. Everyone still can.
SOFTWARP_DRIVER(cuStreamAttachMemAsync, CUstream handle, CUdeviceptr address, size_t size,
                unsigned flags) {
  const bool is_legacy = stream(handle)->kind() == device::Stream::Kind::Legacy;
  require(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST ||
          (flags == CU_MEM_ATTACH_SINGLE && !is_legacy));
  const auto allocation = device::memory::find(address);
  require(allocation && allocation->kind == device::MemoryKind::Managed);
  require(allocation->address == address && (size == 0 || size == allocation->size));
}
SOFTWARP_RUNTIME_ALIAS(cudaStreamAttachMemAsync, cuStreamAttachMemAsync);

}  // namespace softwarp::api
