// A JSON report, read back: as much of it as a baseline and a comparison need.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "profile/settings.h"

namespace softwarp::profile {

using Sums = std::map<std::string, double, std::less<>>;  // by metric

// The launches of one kernel in one configuration.
struct SavedLaunches {
  uint64_t launches = 0;
  Sums sums;
  double error = 0;  // the largest of those that were sampled
  bool is_sampled = false;
  bool has_failed = false;
  // Of the longest that the report has in full.
  double longest_ns = 0;
  std::string bound;
  std::vector<std::string> advice;  // its kinds
};

struct SavedKernel {
  Sums sums;                                            // those that a baseline compares
  std::map<std::string, SavedLaunches> configurations;  // by Configuration::text()
};

struct SavedReport {
  std::string path;
  std::string command;
  std::string gpu_id;
  std::string product;
  SampleMode sample = SampleMode::Never;
  uint64_t refused_launches = 0;
  // By name, so that a new parameter is no new kernel. A library's function counts as a kernel.
  std::map<std::string, SavedKernel> kernels;
};

// One for each GPU in the file. Throws std::runtime_error unless it is a report.
std::vector<SavedReport> read_reports(const std::string& path);

}  // namespace softwarp::profile
