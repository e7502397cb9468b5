// One rank's progress through the calls of a group. Collectives go in their order, and so do the
// messages to or from each peer; otherwise all move at once.
#pragma once

#include <vector>

#include "libraries/nccl/clique.h"

namespace softwarp::libraries::nccl {

class Exchange {
 public:
  // The calls' pointers are the host's views.
  Exchange(const Clique& clique, int rank, const std::vector<Call>& calls);

  // Does what needs no waiting, and says whether there was any. If ranks disagree, the clique
  // fails.
  bool advance();
  bool is_done() const;

  // After advance() has found nothing to do.
  struct Wait {
    int rank;
    const Signature* call;
  };
  const std::vector<Wait>& waits() const { return waits_; }

 private:
  // Calls that take turns.
  struct Queue {
    std::vector<const Call*> calls;
    size_t next = 0;
    int64_t done = 0;  // bytes of the next call, or of each of its pieces
    bool is_announced = false;
  };

  bool advance_collective(Queue& queue);
  void read_stages(const Call& call, uint64_t step, int64_t done, int64_t bytes) const;
  bool advance_send(Queue& queue);
  bool advance_receive(Queue& queue);
  void disagree(const Signature& own, int other, const Signature& theirs) const;

  const Clique& clique_;
  const int rank_;
  std::vector<Queue> queues_;
  std::vector<Wait> waits_;
};

}  // namespace softwarp::libraries::nccl
