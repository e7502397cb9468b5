// The part of a run that the program marks, with cudaProfilerStart or with NVTX ranges.
#pragma once

#include <string>
#include <vector>

#include "profile/report/report.h"

namespace softwarp::profile::nsight {

struct Capture {
  bool is_on_at_start = true;
  bool obeys_profiler_calls = false;
  // In ncu's syntax: "[DOMAIN@]NAME/" for a range of the same thread, and "OUTER/INNER" for two.
  std::vector<std::string> include;
  std::vector<std::string> exclude;
};

// Takes the other events off the timeline. Work on the device goes by when it was queued, so the
// run needs Settings::times_queueing. The report's sums stay as they were.
void keep_captured(Report& report, const Capture& capture);

}  // namespace softwarp::profile::nsight
