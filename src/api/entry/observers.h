#pragma once

#include "device/observer.h"

namespace softwarp::api {

// The observer for SOFTWARP_CHECK or SOFTWARP_PROFILE, or null. Called once, before the first call,
// when it also starts the debugger's agent.
device::Observer* make_observer();

}  // namespace softwarp::api
