// The places that pools, graphs and virtual memory management put memory in, and open it to.
#pragma once

#include "device/device.h"
#include "device/error.h"
#include "device/memory.h"

namespace softwarp::device {

// The device's ordinal, or nothing for the host, which has one NUMA node as far as we tell.
inline std::optional<int> device_of(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return device_at(location.id).ordinal();
  require(location.type == CU_MEM_LOCATION_TYPE_HOST ||
          (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA && location.id == 0));
  return std::nullopt;
}

inline Access to_access(CUmemAccess_flags flags) {
  if (flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) return Access::None;
  if (flags == CU_MEM_ACCESS_FLAGS_PROT_READ) return Access::Read;
  require(flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  return Access::ReadWrite;
}

inline CUmemAccess_flags to_flags(Access access) {
  if (access == Access::None) return CU_MEM_ACCESS_FLAGS_PROT_NONE;
  return access == Access::Read ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                : CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

// The device that is to see memory of `owner`. Fails if it cannot.
inline int accessor_of(const CUmemLocation& location, int owner) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  const Device& device = device_at(location.id);
  require(location.id == owner || device.can_access(device_at(owner)), CUDA_ERROR_INVALID_DEVICE);
  return location.id;
}

}  // namespace softwarp::device
