// What a program has said about parts of a managed allocation. The host and the virtual GPUs share
// one copy of the memory, so advice moves nothing; it is kept for the program to read back.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>

#include "device/memory/free_ranges.h"

namespace softwarp::device {

// A place is a device's ordinal, CU_DEVICE_CPU, CU_DEVICE_INVALID for none, or the host's one NUMA
// node.
inline constexpr int kHostNode = -3;

struct Advice {
  bool is_read_mostly = false;
  int preferred_place = CU_DEVICE_INVALID;
  int last_prefetch = CU_DEVICE_INVALID;
  uint32_t accessed_by = 0;  // bit (place + 1)
};

// Ranges are widened to whole pages of the host.
class AdviceMap {
 public:
  void change(Range range, const std::function<void(Advice&)>& edit);
  // What holds for all of the range.
  Advice common(Range range);

 private:
  using Runs = std::map<uint64_t, Advice>;  // each lasts until the next begins
  Runs::iterator split_at(uint64_t address);

  std::mutex mutex_;
  Runs runs_{{0, {}}};
};

}  // namespace softwarp::device
