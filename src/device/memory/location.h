// The places that pools, graphs and virtual memory management put memory in, and open it to.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "device/base/device.h"
#include "device/base/error.h"
#include "device/memory/memory.h"

namespace softwarp::device {

// The device's ordinal, or nothing for the host, which has one NUMA node as far as we tell.
std::optional<int> device_of(const CUmemLocation& location);
// The device that is to see memory of `owner`. Fails if it cannot.
int accessor_of(const CUmemLocation& location, int owner);

Access to_access(CUmemAccess_flags flags);
CUmemAccess_flags to_flags(Access access);

// The label of a shared file tells importers its kind, and where its memory is.
std::string label_with_location(std::string_view kind, const CUmemLocation& location);
// Fails for a label of another kind. A device that this process lacks becomes its first.
CUmemLocation location_in_label(const std::string& label, std::string_view kind);

}  // namespace softwarp::device
