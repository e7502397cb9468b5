// Names and figures as reports show them.
#pragma once

#include <string>
#include <string_view>

#include "profile/measurement.h"

namespace softwarp::profile {

// "reduce<float, 256>" for a mangled name: no return type and no parameters.
std::string short_name(const std::string& mangled);

std::string_view name_of(Memory memory);
std::string_view name_of(Operation operation);

// "12.3 us"
std::string format_time(double ns);
// "4.19 MB"
std::string format_bytes(double bytes);

// Without the control characters that a terminal would obey.
std::string printable(std::string_view text);

}  // namespace softwarp::profile
