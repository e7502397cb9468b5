// %clock64 and %globaltimer.
#include <algorithm>
#include <chrono>

#include "engine/warp_call.h"

namespace softwarp::engine::intrinsics {
namespace {

// About the clock rate of recent GPUs, so that a kernel that spins for a count of cycles takes
// about as long as it would there.
constexpr uint64_t kCyclesPerNanosecond = 2;

template <class Clock>
uint64_t nanoseconds() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

}  // namespace

void read_cycles(const WarpCall& call) {
  const uint64_t cycles = nanoseconds<std::chrono::steady_clock>() * kCyclesPerNanosecond;
  std::fill_n(call.out<uint64_t>(0), ir::kWarpSize, cycles);
}

void read_nanoseconds(const WarpCall& call) {
  std::fill_n(call.out<uint64_t>(0), ir::kWarpSize, nanoseconds<std::chrono::system_clock>());
}

}  // namespace softwarp::engine::intrinsics
