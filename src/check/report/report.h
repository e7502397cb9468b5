// What a run of `softwarp check` comes to. It has no findings only if the work ran and was
// examined.
#pragma once

#include <vector>

#include "check/report/filter.h"
#include "check/report/gather.h"

namespace softwarp::check {

struct Report {
  std::vector<Finding> findings;
  size_t hidden = 0;     // by filters and suppressions
  size_t processes = 0;  // that used the virtual GPU
  int exit_status = 0;   // the program's
  size_t kernels = 0;    // that ran, of those that the filter asks for
  size_t skipped = 0;    // kernels that --only or --skip left unwatched
  size_t operators = 0;  // different ones of PyTorch, whose own kernels do not run
};

Report make_report(const Gathered& gathered, const Filter& filter, int exit_status);

}  // namespace softwarp::check
