// Judges a run by the JSON report of an earlier one.
#pragma once

#include <string>
#include <vector>

#include "profile/report/report.h"
#include "profile/report/saved.h"

namespace softwarp::profile {

struct Verdict {
  std::string text;
  bool passed = true;
};

// Throws std::runtime_error if none of a file's reports is for this GPU.
const SavedReport& baseline_for(const arch::Gpu& gpu, const std::vector<SavedReport>& reports);

// Fails if a gated metric's sum has grown by more than `threshold_percent` for a kernel, or for one
// of its configurations, or if work was left undone: a launch failed, a kernel is gone, or none
// ran. New kernels are compared through the estimated time of the whole. `report` must have counted
// every block. A sampled figure of the baseline is taken at the low end of its error.
Verdict judge(const Report& report, const SavedReport& baseline, double threshold_percent);

}  // namespace softwarp::profile
