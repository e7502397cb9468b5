// What the device reports about work outside the order of a living stream: the copies that graphs
// keep, and what kernels start. A part of device/observer.h.
#pragma once

#include <cstdint>

#include "device/stream/branches.h"
#include "device/stream/transfer.h"

namespace softwarp::device {

class OrderObserver {
 public:
  using Piece = Branches::Piece;

  // A destroyed stream has ended here. No later wait for all streams will mention it.
  virtual void stream_forgotten(Position) {}
  // A graph keeps this copy for its launches.
  virtual void copy_kept(const Copy&) {}

  // The rest are about the descendants of the launch at a position. A piece stands for a moment,
  // and may be null. `parent` and `completion` are done once a grid and its descendants are.
  virtual void pieces_ordered(Position, const Piece& /*earlier*/, const Piece& /*later*/) {}
  // On the thread that runs the parent, which is null for the host's launch. Gives a number.
  virtual uint64_t child_queued(Position, const Piece& /*parent*/, const Piece& /*after*/,
                                const Piece& /*completion*/) {
    return 0;
  }
  // On the thread that runs the child, which is a grid, a copy or a fill.
  virtual void child_began(Position, uint64_t /*number*/) {}
  virtual void child_ended(Position, uint64_t /*number*/) {}

 protected:
  ~OrderObserver() = default;
};

inline OrderObserver* order_observer = nullptr;

}  // namespace softwarp::device
