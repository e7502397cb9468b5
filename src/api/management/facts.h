// How NVML and nvidia-smi name the virtual GPUs.
#pragma once

#include <fmt/core.h>
#include <strings.h>

#include <optional>
#include <string>

#include "device/base/settings.h"

namespace softwarp::api {

inline std::string bus_id_of(int index) { return fmt::format("00000000:{:02X}:00.0", index + 1); }

// By UUID, or by PCI address with a domain of eight digits, four or none.
inline std::optional<int> find_gpu_index(const std::string& name) {
  for (int index = 0; index < device::settings().gpu_count; ++index) {
    const std::string bus = bus_id_of(index);
    for (const std::string& known : {device::uuid_text(index), bus, bus.substr(4), bus.substr(9)}) {
      if (strcasecmp(name.c_str(), known.c_str()) == 0) return index;
    }
  }
  return std::nullopt;
}

}  // namespace softwarp::api
