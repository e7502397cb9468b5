// The metrics that `ncu` can be asked for: the profiler's own, and those that follow from them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profile/model/machine.h"
#include "profile/model/time_model.h"

namespace softwarp::profile::nsight {

struct Value {
  double number = 0;
  bool is_estimate = false;
};

using Values = std::map<std::string, Value, std::less<>>;

Values values_of(const Measurement& measurement, const Machine& machine, const Estimate& estimate);

// Also gives means and rates, such as "dram__bytes.sum.per_second".
std::optional<Value> find_value(const Values& values, std::string_view name);

// All names, in order.
std::vector<std::string> metric_names();

// A name stands for itself, for its usual suffixes, or after "regex:" for those that match. Throws
// std::runtime_error for one that stands for none.
std::vector<std::string> expand_metrics(const std::vector<std::string>& names);

// The base unit: "byte/s", "ns", "%".
std::string unit_of(std::string_view name);

}  // namespace softwarp::profile::nsight
