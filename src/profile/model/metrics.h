// Counts and estimates under Nsight Compute's names. Those that it has no name for start with
// "softwarp__".
#pragma once

#include <string_view>
#include <vector>

#include "profile/measurement.h"
#include "profile/model/machine.h"
#include "profile/model/time_model.h"

namespace softwarp::profile {

inline constexpr std::string_view kDuration = "gpu__time_duration.sum";

enum MetricFlags : uint8_t {
  kExact = 0,
  kEstimate = 1,
  kBrief = 2,  // listed even for the launches that a long report abridges
  kGated = 4,  // a sum that --baseline does not allow to grow
};

struct Metric {
  std::string_view name;
  double value = 0;
  uint8_t flags = kExact;
};

// Those that make sense for a single line as well.
std::vector<Metric> count_metrics(const Measurement& measurement);

std::vector<Metric> launch_metrics(const Measurement& measurement, const Machine& machine,
                                   const Estimate& estimate);

// What bulk and tensor copies move between an SM and L2.
struct BulkBytes {
  uint64_t loaded = 0;
  uint64_t stored = 0;
  uint64_t reduced = 0;
};

BulkBytes bulk_bytes(const Measurement& measurement);

// Where a launch stands on the roofline of the kind of arithmetic that keeps it busiest.
struct Roofline {
  std::string_view precision;
  double operations = 0;
  double peak_per_second = 0;
};

Roofline roofline_of(const Counts& totals, const Machine& machine);

}  // namespace softwarp::profile
