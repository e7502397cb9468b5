// The part of `softwarp profile` that lives in the profiled program.
#pragma once

#include "device/observer.h"

namespace softwarp::profile {

// An observer that is never destroyed, or null unless the process runs under `softwarp profile`.
device::Observer* observer_from_environment();

}  // namespace softwarp::profile
