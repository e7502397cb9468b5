#pragma once

#include "device/observer.h"

namespace softwarp::api {

// The observer for SOFTWARP_CHECK or SOFTWARP_PROFILE, or null. Called once, before the first call.
device::Observer* make_observer();

}  // namespace softwarp::api
