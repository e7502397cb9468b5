// The tables of `nsys stats`, from a trace of `softwarp profile`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profile/nsight/text.h"

namespace softwarp::profile::nsight {

struct TraceEvent {
  std::string category;
  std::string name;
  double start = 0;     // in ns, on the CPU's clock
  double duration = 0;  // the same, but estimated for work on the GPU
  double bytes = 0;
  std::string device, stream;
  Row launch;  // a kernel's grid, block, registers and shared memory
};

// Throws std::runtime_error unless the file is such a trace.
std::vector<TraceEvent> read_trace(const std::string& path);

struct Statistic {
  std::string_view name;      // "cuda_gpu_kern_sum"
  std::string_view old_name;  // "gpukernsum"
  std::string_view title;
  std::string_view caveat;
  // The headings and then the rows. Numbers have commas if `is_grouped`.
  std::vector<Row> (*rows)(const std::vector<TraceEvent>& events, bool is_grouped);
  size_t text_columns = 1;  // at the end
  bool is_default = true;
};

const std::vector<Statistic>& statistics();
// Throws std::runtime_error if there is none.
const Statistic& find_statistic(std::string_view name);

std::string in_columns(std::vector<Row> rows, size_t text_columns);

}  // namespace softwarp::profile::nsight
