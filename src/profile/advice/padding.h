// How to end a bank conflict without breaking another access to the same tile.
#pragma once

#include <string>

#include "profile/measurement.h"

namespace softwarp::profile {

// `site` is a load, store or copy in shared memory, and one of the measurement's.
std::string remedy_for_conflict(const Measurement& measurement, const Site& site);

}  // namespace softwarp::profile
