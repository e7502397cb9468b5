// Work in streams, and the order between it and the host.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "check/host/stack.h"
#include "check/vector_clock.h"
#include "device/stream/operation.h"

namespace softwarp::check {

// A stream, or the host. All host threads share one, because their own locks are hidden from us.
using Timeline = uint64_t;
inline constexpr Timeline kHost = 0;
constexpr Timeline timeline_of(uint64_t stream) { return stream + 1; }

// A launch, a copy, a fill, a library call, or what the host does between two CUDA calls.
struct Operation {
  Timeline timeline = kHost;
  uint32_t time = 0;
  uint32_t previous = 0;  // the time of the program's last operation in the stream before it
  VectorClock after;      // by timeline
  const char* call = nullptr;
  const Stack* stack = nullptr;

  bool is_known_to(const VectorClock& clock) const { return time < clock.time_of(timeline); }
  // Ask it only of an operation that was performed first.
  bool happens_before(const Operation& later) const {
    return timeline == later.timeline || is_known_to(later.after);
  }
  bool is_in_graph() const;
  // "in stream 3"
  std::string where() const;
};

using OperationRef = std::shared_ptr<const Operation>;

// May be used from many threads.
class StreamOrder {
 public:
  OperationRef enqueue(device::Position position, bool is_internal);
  void order(device::Position earlier, uint64_t stream);
  void host_saw(device::Position position);

  // The operation that `enqueue` made. Earlier ones of its stream are forgotten.
  OperationRef take(device::Position position);
  OperationRef host_now();
  VectorClock host_clock();

 private:
  struct Stream {
    // What it has waited for, and the first sequence number to which that applies.
    std::deque<std::pair<uint64_t, VectorClock>> waits;
    std::deque<OperationRef> queued;
    uint64_t last = 0;
    uint32_t last_of_program = 0;
  };

  VectorClock clock_at(device::Position position);

  std::mutex mutex_;
  std::unordered_map<uint64_t, Stream> streams_;
  VectorClock host_clock_;
  uint32_t host_time_ = 0;
  OperationRef host_operation_;
};

}  // namespace softwarp::check
