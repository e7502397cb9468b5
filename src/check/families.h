// The order among a launch from the host and all that its kernels start.
//
// A child follows what the thread that launched it had done and knew, and the earlier work of its
// stream with all descendants. A tail launch follows its whole parent and the parent's children.
#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "check/operation.h"
#include "device/stream/order_observer.h"

namespace softwarp::check {

// While a kernel's thread calls the device runtime on this host thread: what it has released.
// Empty for a tail launch, and in a kernel that is not watched.
void set_launchers_knowledge(const VectorClock* clock);

// May be used from many threads.
class Families {
 public:
  using Piece = device::OrderObserver::Piece;
  using Position = device::Position;

  explicit Families(StreamOrder& order) : order_(order) {}

  void order(Position position, const Piece& earlier, const Piece& later);
  uint64_t queue(Position position, const Piece& parent, const Piece& after,
                 const Piece& completion);
  OperationRef begin(Position position, uint64_t child);
  void end(Position position, uint64_t child);
  // The launch from the host has ended.
  void forget(Position position);

 private:
  struct Moment {
    Piece piece;  // keeps its address from being used again
    std::vector<Moment*> earlier;
    VectorClock clock;
    OperationRef running;  // the grid whose completion it is
  };
  struct Child {
    VectorClock launcher;
    Moment* after;
    Moment* completion;
    OperationRef operation;
  };
  struct Family {
    std::unordered_map<const void*, Moment> moments;
    std::unordered_map<uint64_t, Child> children;
    uint64_t last_child = 0;

    Moment* moment_of(const Piece& piece);
  };

  static VectorClock settle(Moment& moment);

  StreamOrder& order_;
  std::mutex mutex_;
  std::unordered_map<uint64_t, Family> families_;  // by stream
};

}  // namespace softwarp::check
