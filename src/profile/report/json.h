// What the JSON report, the trace and the page share.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "profile/report/report.h"

namespace softwarp::profile {

using Json = nlohmann::ordered_json;

// Bytes that are not UTF-8 become U+FFFD.
std::string dump(const Json& json);

// Without its braces.
std::string members_of(const Json& object);

Json describe_gpu(const Report& report);
Json describe_total(const Total& total);
Json describe_launch(const Report& report, const Outcome& outcome);

}  // namespace softwarp::profile
