#include "device/memory/location.h"

#include <fmt/core.h>

#include <sstream>

namespace softwarp::device {

std::optional<int> device_of(const CUmemLocation& location) {
  if (location.type == CU_MEM_LOCATION_TYPE_DEVICE) return device_at(location.id).ordinal();
  require(location.type == CU_MEM_LOCATION_TYPE_HOST ||
          (location.type == CU_MEM_LOCATION_TYPE_HOST_NUMA && location.id == 0));
  return std::nullopt;
}

Access to_access(CUmemAccess_flags flags) {
  if (flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) return Access::None;
  if (flags == CU_MEM_ACCESS_FLAGS_PROT_READ) return Access::Read;
  require(flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  return Access::ReadWrite;
}

CUmemAccess_flags to_flags(Access access) {
  if (access == Access::None) return CU_MEM_ACCESS_FLAGS_PROT_NONE;
  return access == Access::Read ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                : CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

int accessor_of(const CUmemLocation& location, int owner) {
  require(location.type == CU_MEM_LOCATION_TYPE_DEVICE);
  const Device& device = device_at(location.id);
  require(location.id == owner || device.can_access(device_at(owner)), CUDA_ERROR_INVALID_DEVICE);
  return location.id;
}

std::string label_with_location(std::string_view kind, const CUmemLocation& location) {
  return fmt::format("{}-{}-{}", kind, location.id, static_cast<int>(location.type));
}

CUmemLocation location_in_label(const std::string& label, std::string_view kind) {
  require(label.starts_with(kind));
  char dash = 0;
  int id = 0;
  int type = 0;
  require(static_cast<bool>(std::istringstream(label.substr(kind.size())) >> dash >> id >> dash >>
                            type));
  return {static_cast<CUmemLocationType>(type), id < device_count() ? id : 0};
}

}  // namespace softwarp::device
