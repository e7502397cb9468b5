// What NVML, which is a library of its own, asks the core.
#include "api/entry/entry.h"
#include "device/base/device.h"
#include "device/memory/memory.h"

SOFTWARP_EXPORT uint64_t softwarp_memory_in_use(int physical_index) {
  namespace device = softwarp::device;
  for (int ordinal = 0; device::is_initialized() && ordinal < device::device_count(); ++ordinal) {
    if (device::device_at(ordinal).physical_index() == physical_index) {
      return device::memory::bytes_in_use(ordinal);
    }
  }
  return 0;
}
