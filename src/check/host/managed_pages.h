// What the host has written of managed memory.
#pragma once

#include "check/region.h"

namespace softwarp::check {

// Marks as written the pages that the host has touched. The device has a mapping of its own, so
// those are the ones that Linux has entered in the host's.
void take_in_host_writes(Region& region);

}  // namespace softwarp::check
