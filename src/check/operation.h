// Work in streams, and the order between it and the host.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "check/host/stack.h"
#include "check/pools/layout.h"
#include "check/vector_clock.h"
#include "device/stream/operation.h"

namespace softwarp::check {

class HostThreads;

// A stream, or the host. The accesses of all host threads share one: to order those is the host
// program's own business.
using Timeline = uint64_t;
inline constexpr Timeline kHost = 0;
constexpr Timeline timeline_of(uint64_t stream) { return stream + 1; }

// A launch, a copy, a fill, a library call, or what the host does between two CUDA calls.
//
// A clock has a time for each timeline. For an operation that it knows in part, through a signal or
// as a parent, it also has the number of a release under the operation's agent.
struct Operation {
  static constexpr uint32_t kWhole = UINT32_MAX;

  Timeline timeline = kHost;
  uint32_t time = 0;
  uint32_t previous = 0;  // the time of the program's last operation in the stream before it
  VectorClock after;
  const char* call = nullptr;
  const Stack* stack = nullptr;
  mutable PoolLayout pools;  // as they were when it was queued; dropped when it has run
  VectorClock after_any_thread;
  uint64_t agent = 0;
  bool is_child = false;   // started by a kernel, whose timeline and time it has
  bool is_staged = false;  // a copy that may still run when its call has returned

  bool is_known_to(const VectorClock& clock) const { return time < clock.time_of(timeline); }
  bool is_relative_of(const Operation& other) const {
    return timeline == other.timeline && time == other.time && agent != other.agent &&
           (is_child || other.is_child);
  }
  // Ask it only of an operation that has begun first.
  bool happens_before(const Operation& later) const {
    return (timeline == later.timeline && !is_relative_of(later)) || is_known_to(later.after) ||
           (agent != 0 && later.after.time_of(agent) == kWhole);
  }
  // What one knows who follows this release of it.
  VectorClock knowledge(uint32_t release) const;
  bool is_in_graph() const;
  // "in stream 3"
  std::string where() const;
};

using OperationRef = std::shared_ptr<const Operation>;

// May be used from many threads. "The host" is the calling one.
class StreamOrder {
 public:
  StreamOrder();
  ~StreamOrder();

  OperationRef enqueue(device::Position position, bool is_internal, PoolLayout pools = {},
                       bool is_staged = false);
  void order(device::Position earlier, uint64_t stream);
  // Whether the program has queued work up to here that no host thread has waited for.
  bool is_news(device::Position position);
  void host_saw(device::Position position);
  void host_learnt(const VectorClock& clock);
  void all_threads_saw(device::Position position);

  // The operation that `enqueue` made, about to begin. Earlier ones of its stream are forgotten.
  OperationRef take(device::Position position);
  // A child of `whole`, or a node in it, that follows `after` as well.
  OperationRef make_part(const Operation& whole, const VectorClock& after, bool is_child);
  // A signal has told the operation more than it was queued after.
  void learn(const Operation& operation, const VectorClock& clock);
  // All that has begun.
  VectorClock begun();

  OperationRef host_now();
  // What any host thread knows.
  VectorClock host_clock();

 private:
  // Growing clocks, each with the first time to which it applies.
  class Steps {
   public:
    void add(uint64_t from, const VectorClock& more);
    VectorClock at(uint64_t time) const;
    // Earlier times get the clock of this one.
    void forget_before(uint64_t time);

   private:
    std::deque<std::pair<uint64_t, VectorClock>> steps_;
  };
  struct Stream {
    Steps waits;
    std::deque<std::shared_ptr<Operation>> queued;
    uint64_t last = 0;
    uint32_t last_of_program = 0;
    uint32_t begun = 0;
  };

  VectorClock clock_at(device::Position position);
  VectorClock host_sight_of(device::Position position);
  void add_learnt(VectorClock& clock) const;
  void prepare(Operation& operation);

  std::mutex mutex_;
  std::unordered_map<uint64_t, Stream> streams_;
  std::unordered_map<Timeline, Steps> learnt_;
  const std::unique_ptr<HostThreads> threads_;
  uint32_t host_time_ = 0;
  uint64_t last_agent_;
  OperationRef host_operation_;
};

}  // namespace softwarp::check
