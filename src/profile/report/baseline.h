// Compares a run with the JSON report of an earlier one.
#pragma once

#include <map>
#include <string>

#include "profile/report/report.h"

namespace softwarp::profile {

struct Comparison {
  std::string text;
  bool passed = true;
};

class Baseline {
 public:
  // Throws std::runtime_error unless the file is a report for this GPU.
  Baseline(const std::string& path, const arch::Gpu& gpu);

  // Fails if a kernel's sum of a gated metric has grown by more than `threshold_percent`, or if
  // work was left undone: a launch failed, a kernel is gone, or none ran. New kernels are compared
  // through the estimated time of the whole.
  [[nodiscard]] Comparison compare(const Report& report, double threshold_percent) const;

 private:
  using Sums = std::map<std::string, double, std::less<>>;

  std::string path_;
  uint64_t refused_launches_ = 0;
  std::map<std::string, Sums> kernels_;  // by name, so that a new parameter is no new kernel
};

}  // namespace softwarp::profile
