// The calls between ncclGroupStart and ncclGroupEnd. Outside them, each call is a group of its own.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "libraries/nccl/communicator.h"

namespace softwarp::libraries::nccl {

// A rank that has yet to come. Nothing: done.
using Awaited = std::optional<int>;

class Group {
 public:
  // Lets `add` put a call into this thread's group. If it fails, so does the group.
  static void with(const std::function<void(Group&)>& add);

  void add(const std::shared_ptr<Communicator>& owner, const Call& call, cudaStream_t stream);
  // Work of the host that needs other ranks. It is called in turn with the rest until it is done.
  using Task = std::function<Awaited()>;
  void add(Task task) { tasks_.push_back(std::move(task)); }

  void start() { ++depth_; }
  void end();

 private:
  struct Batch {
    std::shared_ptr<Communicator> owner;
    std::vector<Call> calls;
    std::vector<cudaStream_t> streams;
  };

  int depth_ = 0;
  int failure_ = kSuccess;
  std::vector<Batch> batches_;
  std::list<Task> tasks_;
};

}  // namespace softwarp::libraries::nccl
