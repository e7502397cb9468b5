// Names and figures as reports show them.
#pragma once

#include <string>
#include <string_view>

#include "profile/measurement.h"
#include "profile/spool.h"

namespace softwarp::profile {

std::string_view name_of(Memory memory);
std::string_view name_of(Operation operation);
std::string_view name_of(EventKind kind);

// "12.3 us"
std::string format_time(double ns);
// "4.19M"
std::string format_count(double count);
// "4.19 T", for the name of a unit to follow
std::string format_rate(double per_second);
// "4.19 MB"
std::string format_bytes(double bytes);

}  // namespace softwarp::profile
