// Loops on the threads that also run kernels.
#pragma once

#include <algorithm>
#include <cstdint>

#include "api/libraries/services.h"

namespace softwarp::libraries {

// Less work than this, in simple operations on one element, is not worth another thread.
inline constexpr double kWorkPerPart = 1 << 17;

// Calls `body(begin, end)` for ranges that make up [0, count), perhaps at once, and passes on the
// first exception. An item costs about `work_per_item` operations. The ranges do not depend on the
// number of threads, so neither need the results. A loop inside another runs on its own thread.
template <class Body>
void parallel_for(int64_t count, double work_per_item, const Body& body) {
  if (count <= 0) return;
  const double items = kWorkPerPart / std::max(work_per_item, 1.0);
  const int64_t step = std::max<int64_t>(1, static_cast<int64_t>(items));
  if (step >= count) return body(int64_t{0}, count);
  api::services::share((count - 1) / step + 1, [&](int64_t part) {
    body(part * step, std::min(count, (part + 1) * step));
  });
}

}  // namespace softwarp::libraries
